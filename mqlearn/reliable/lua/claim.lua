-- Claim: jobs at the front of a line become running. They move to a list that is their lease.
-- Keys:      the line, leases, lease:<receipt>, job:<id>
-- Arguments: the task, its line, the most jobs to take, a new token, how long the lease lasts
-- Reply:     lines: the receipt, then "<id> <record>" for each job; or nil if the line is empty

local MOST_BYTES = 1024 * 1024  -- so that the reply soon crosses even a slow network

local function claim(task, line, most, token, lease_time)
  local front = redis.call('LRANGE', line, '-' .. most, '-1')
  if #front == 0 then return nil end

  local receipt, ids, jobs, bytes = task .. ':' .. token, {}, {}, 0
  for i = #front, 1, -1 do
    -- Junk that another program pushed gets an id with no record, and so will go dead.
    local id = string.match(front[i], '^[!-~]+$') or 'corrupt-' .. token .. '-' .. i
    local job = id .. ' ' .. (record_of(id) or '')
    if string.find(job, '\n', 1, true) then job = string.gsub(job, '\n', ' ') end
    bytes = bytes + #job
    if bytes > MOST_BYTES and #ids > 0 then break end
    ids[#ids + 1], jobs[#jobs + 1] = id, job
  end

  rehearse('RPOP', line, '0')
  add_in_order(LEASES, now + lease_time, receipt)
  redis.call('RPUSH', key('lease', receipt), unpack(ids))
  redis.call('RPOP', line, digits(#ids))
  return receipt .. '\n' .. table.concat(jobs, '\n')
end
