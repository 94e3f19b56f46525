-- Enqueue: a job joins the back of its line, or is scheduled. Send, retry and requeue all use it.
-- Keys:      job:<id>, ready:<task> or scheduled and counts, and those of promote
-- Arguments: the task, the id, how long to wait, how many attempts have failed, the message
-- Reply:     none

local caught_up = nil

local function enqueue(task, id, delay, failures, message)
  -- Jobs that are already due go first. If too many are, this one waits behind them.
  if caught_up == nil then caught_up = promote() end
  if delay == 0 and caught_up then
    redis.call('LPUSH', key('ready', task), id)
  else
    redis.call('HINCRBY', COUNTS, 'scheduled:' .. task, '1')
    add_in_order(SCHEDULED, now + delay, task .. ':' .. id)
  end
  -- The record: when it is due, leases lost, attempts failed. `..` alone would round the time.
  local start = string.format('queued %d 0 %d ', now + delay, failures)
  redis.call('SET', key('job', id), start .. message)
end
