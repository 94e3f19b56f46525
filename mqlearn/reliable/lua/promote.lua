-- Promote: scheduled jobs whose time has come become ready, at the back of their line.
-- Keys:      scheduled, counts, ready:<task>, bell:<task>
-- Arguments: none
-- Reply:     true if it has caught up, and false if more jobs may be due

local function promote()
  local most = 1000  -- Redis serves nobody else while a script runs
  local due = redis.call('ZRANGEBYSCORE', SCHEDULED, '-inf', now, 'LIMIT', '0', most)
  if #due == 0 then return true end
  check_permissions()
  go_on_when_full()
  for _, name in ipairs(due) do
    local task, id = split(name)
    redis.call('LPUSH', key('ready', task), id)
    redis.call('ZREM', SCHEDULED, name)
    redis.call('HINCRBY', COUNTS, 'scheduled:' .. task, '-1')
    ring(task)
  end
  return #due < most
end
