-- Claim: jobs at the front of a queue become running. They move to a new lease's own list.
-- Keys:      the queue, leases, lease:<receipt>, job:<id>
-- Arguments: the task, its queue, the most jobs to take, a new token, how long the lease lasts
-- Reply:     lines: the receipt, then "<id> <record>" for each job; or nil if the queue is empty

local MOST_BYTES = 1024 * 1024  -- a larger reply might time out on a slow network

local function claim(task, queue, most, token, lease_time)
  local receipt = task .. ':' .. token
  local lease, lines, bytes = key('lease', receipt), {receipt}, 0
  local front = redis.call('LRANGE', queue, '-' .. most, '-1')
  if #front == 0 then return nil end

  add_in_order(LEASES, now + lease_time, receipt)
  for i = #front, 1, -1 do
    local id = front[i]
    if not string.find(id, '^[!-~]+$') then  -- junk: give it an id, to make it a dead letter
      id = 'corrupt-' .. token .. '-' .. i
      redis.call('LSET', queue, '-1', id)
    end
    local job = id .. ' ' .. (record_of(id) or '')
    if string.find(job, '\n', 1, true) then job = string.gsub(job, '\n', ' ') end
    bytes = bytes + #job
    if bytes > MOST_BYTES and #lines > 1 then break end
    redis.call('LMOVE', queue, lease, 'RIGHT', 'RIGHT')
    lines[#lines + 1] = job
  end
  return table.concat(lines, '\n')
end
