-- Send: a new job becomes ready, or scheduled. An id that already exists is left alone.
-- Keys:      tasks, job:<id>, bell:<task>, and those of enqueue
-- Arguments: the task, the delay, and a line "<id> <message>" for each job
-- Reply:     none

local task, delay, lines = ARGV[1], tonumber(ARGV[2]), ARGV[3]

redis.call('SADD', TASKS, task)
for id, message in string.gmatch(lines, '(%S+) ([^\n]+)') do
  if redis.call('EXISTS', key('job', id)) == 0 then
    enqueue(task, id, delay, 0, message)
  else
    -- A write that changes nothing, so that WAIT (chapter 15) has something to wait for.
    redis.call('APPEND', key('job', id), '')
  end
end
ring(task)  -- for a delayed job too, so that an idle worker learns when to wake
