-- Claim: jobs at the front of a line become running. They move to a list that is their lease.
-- Keys:      the line, leases, lease:<receipt>, job:<id>
-- Arguments: the task, its line, the most jobs to take, a new token, how long the lease lasts
-- Reply:     lines: the receipt, then "<id> <record>" for each job; or nil if the line is empty

local MOST_BYTES = 1024 * 1024  -- so that the reply soon crosses even a slow network

local function claim(task, line, most, token, lease_time)
  local receipt = task .. ':' .. token
  local lease, lines, bytes = key('lease', receipt), {receipt}, 0
  local front = redis.call('LRANGE', line, '-' .. most, '-1')
  if #front == 0 then return nil end

  add_in_order(LEASES, now + lease_time, receipt)
  for i = #front, 1, -1 do
    local id = front[i]
    if not string.find(id, '^[!-~]+$') then  -- junk from another program: name it, to go dead
      id = 'corrupt-' .. token .. '-' .. i
      redis.call('LSET', line, '-1', id)
    end
    local job = id .. ' ' .. (record_of(id) or '')
    if string.find(job, '\n', 1, true) then job = string.gsub(job, '\n', ' ') end
    bytes = bytes + #job
    if bytes > MOST_BYTES and #lines > 1 then break end
    redis.call('LMOVE', line, lease, 'RIGHT', 'RIGHT')
    lines[#lines + 1] = job
  end
  return table.concat(lines, '\n')
end
