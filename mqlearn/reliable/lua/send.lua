-- Send: a new job becomes ready, or scheduled. An id that already exists is left alone.
-- Keys:      tasks, job:<id>, task:<id>, dead:<task>, bell:<task>, and those of enqueue
-- Arguments: the task, the delay, and a line "<id> <message>" for each job
-- Reply:     an id that belongs to a job of another task, or nil

local task, delay, lines = ARGV[1], tonumber(ARGV[2]), ARGV[3]

local function is_of_another_task(id, record, message)
  if record:match('^dead') then return not redis.call('ZSCORE', key('dead', task), id) end
  if record:match('^done') then  -- its task is in a key, or ends its id, or was never stored
    local owner = redis.call('GET', key('task', id))
    if owner or not id:find('~') then return owner and owner ~= task end
    return id:sub(-#task - 1) ~= '~' .. task
  end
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
