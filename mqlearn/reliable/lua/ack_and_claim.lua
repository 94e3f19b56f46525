-- Ack and claim: a worker acks its last jobs and claims the next, in one trip to Redis.
-- Keys:      those of ack, reap, promote and claim, and suspects:<task>
-- Arguments: "<result ttl> <lease time> <most> <token> <empty-handed> <has waited> <tasks>";
--            then a receipt and its lines, for each lease that has jobs to ack
-- Reply:     "<how long to wait> <suspects waiting> <refused ids>", then the lines from claim.
--            Python reads and writes one string much faster than a list of them.

local LONGEST_WAIT = 2000000
local result_ttl, lease_time, most, token, empty_handed, has_waited, tasks =
  string.match(ARGV[1], '(%d+) (%d+) (%d+) (%S+) (%d) (%d) (.*)')

local refused = ''
if #ARGV == 1 then rehearse('ZREM', LEASES, '') end  -- in case Redis is out of memory
for i = 2, #ARGV, 2 do refused = refused .. ack(ARGV[i], ARGV[i + 1], result_ttl) end

local function time_to_first(set)
  return (redis.call('ZRANGE', set, '0', '0', 'WITHSCORES')[2] or math.huge) - now
end
local wait = math.min(time_to_first(LEASES), time_to_first(SCHEDULED), LONGEST_WAIT)
if wait <= 0 then reap(); promote() end

local jobs, suspects = nil, 0
for task in string.gmatch(tasks, '%S+') do
  local waiting = redis.call('LLEN', key('suspects', task))
  if not jobs and waiting > 0 and empty_handed == '1' then
    jobs, waiting = claim(task, key('suspects', task), '1', token, lease_time), waiting - 1
  elseif not jobs and most ~= '0' then
    jobs = claim(task, key('ready', task), most, token, lease_time)
  end
  suspects = suspects + waiting
end

-- This worker is now busy. Wake an idle one if jobs remain and we used up the ring, or if a lease
-- or a delay ends so soon that it would sleep through that.
local runs_out_soon = math.min(wait, tonumber(lease_time)) < LONGEST_WAIT
if jobs and (has_waited == '1' or runs_out_soon) then
  for task in string.gmatch(tasks, '%S+') do
    -- pcall ignores an error, which here would keep the worker from hearing of its jobs.
    if runs_out_soon or redis.pcall('EXISTS', key('ready', task)) == 1 then pcall(ring, task) end
  end
end
if jobs or wait < 0 or most == '0' then wait = 0 end
return string.format('%d %d', wait, suspects) .. refused .. (jobs and '\n' .. jobs or '')
