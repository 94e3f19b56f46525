-- Send: a new job becomes ready, or scheduled. An id that already exists is left alone.
-- Keys:      tasks, job:<id>, task:<id>, dead:<task>, bell:<task>, and those of enqueue
-- Arguments: the task, the delay, and a line "<id> <message>" for each job
-- Reply:     an id that belongs to a job of another task, or nil

local task, delay, lines = ARGV[1], tonumber(ARGV[2]), ARGV[3]

local function is_of_another_task(id, record, message)
  local word = string.match(record, '^%l+')
  if word == 'dead' then return not redis.call('ZSCORE', key('dead', task), id) end
  local owner = redis.call('GET', key('task', id)) or string.match(id, '^[%x-]+~(.*)') or task
  if word == 'done' then return owner ~= task end
  local names_the_task = '{"v":1,"task":".-","args":'
  return string.match(record, names_the_task) ~= string.match(message, names_the_task)
end

redis.call('SADD', TASKS, task)
for id, message in string.gmatch(lines, '(%S+) ([^\n]+)') do
  if redis.call('EXISTS', key('job', id)) == 0 then
    enqueue(task, id, delay, 0, message)
  elseif is_of_another_task(id, redis.call('GET', key('job', id)), message) then
    return id
  else
    -- A write that changes nothing, so that WAIT (chapter 15) has something to wait for.
    redis.call('APPEND', key('job', id), '')
  end
end
ring(task)  -- for a delayed job too, so that an idle worker learns when to wake
