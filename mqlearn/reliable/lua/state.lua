-- State: say where one job is. It changes nothing.
-- Keys:      job:<id>, leases, lease:<receipt>
-- Arguments: the id
-- Reply:     "scheduled", "ready", "running", "done" or "dead", or nil if there is no such job

local id = ARGV[1]
local record = record_of(id)
if not record then return nil end

local word, due = string.match(record, '^(%l+) (%d*)')
if word == 'done' or word == 'dead' then return word end
for _, receipt in ipairs(redis.call('ZRANGE', LEASES, 0, -1)) do
  if redis.call('LPOS', key('lease', receipt), id) then return 'running' end
end
return (tonumber(due) or 0) > now and 'scheduled' or 'ready'
