-- Reap: the jobs of a lease that has run out become ready again, at the front of their queue.
-- Keys:      leases, lease:<receipt>, job:<id>, ready:<task>, bell:<task>
-- Arguments: none
-- Reply:     none

local function count_lost_lease(id)
  local start, losses, rest = string.match(record_of(id) or '', '^(queued %d+ )(%d+)( .*)$')
  if start then redis.call('SET', key('job', id), start .. (losses + 1) .. rest) end
end

local function reap()
  -- Newest lease first and last job first, so that the oldest job ends up at the very front.
  local expired = redis.call('ZREVRANGEBYSCORE', LEASES, now, '-inf', 'LIMIT', '0', '100')
  for _, receipt in ipairs(expired) do
    local task, lease = split(receipt), key('lease', receipt)
    for _ = 1, redis.call('LLEN', lease) do
      count_lost_lease(redis.call('LMOVE', lease, key('ready', task), 'RIGHT', 'RIGHT'))
    end
    redis.call('ZREM', LEASES, receipt)
    ring(task)
  end
end
