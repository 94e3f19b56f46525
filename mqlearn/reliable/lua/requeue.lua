-- Requeue: a dead job becomes ready with a clean slate. Given no message, it is deleted instead.
-- Keys:      tasks, dead:<task>, job:<id>, bell:<task>, once:<token>, and those of enqueue
-- Arguments: the id; a token if this call may be repeated; and the job's message or nothing
-- Reply:     1, or 0 if the job is not dead

local id, token, message = ARGV[1], ARGV[2], ARGV[3]
local AN_HOUR = '3600'
-- If the reply was lost, this is a repeat. EXPIRE also gives WAIT a write to wait for.
if token ~= '' and redis.call('EXPIRE', key('once', token), AN_HOUR) == 1 then return 1 end

for _, task in ipairs(redis.call('SMEMBERS', TASKS)) do
  if redis.call('ZSCORE', key('dead', task), id) then
    check_allowed('ZREM', key('dead', task), '')
    if message then
      enqueue(task, id, 0, 0, message)
    else
      redis.call('DEL', key('job', id))
    end
    redis.call('ZREM', key('dead', task), id)
    if token ~= '' then redis.call('SET', key('once', token), '', 'EX', AN_HOUR) end
    ring(task)
    return 1
  end
end
return 0
