-- Late result: a job succeeded after its lease ran out. After one lost lease that is refused. From
-- the second on it counts, or a job that always outlasts its lease would run until it was dead.
-- Keys:      job:<id>, leases, lease:<receipt>, and the task's ready, suspects and dead
-- Arguments: the task, the id, and when the job was due, which a retry or a requeue changes
-- Reply:     whether the result counts

local function take_out(task, id)
  for _, receipt in ipairs(redis.call('ZRANGE', LEASES, '0', '-1')) do
    if redis.call('LREM', key('lease', receipt), '1', id) > 0 then return end
  end
  if redis.call('ZREM', key('dead', task), id) > 0 then return end
  if redis.call('LREM', key('suspects', task), '1', id) > 0 then return end
  redis.call('LREM', key('ready', task), '-1', id)
end

local function late_result(task, id, due)
  local record = record_of(id) or ''
  local stored = record:match('^queued (%d+) [2-9]') or record:match('^dead {"due": "(%d+)')
  if stored ~= due then return false end
  check_allowed('SET', KEYS[1], '', 'XX')  -- XX: no such key exists, so nothing is set
  take_out(task, id)
  return true
end
