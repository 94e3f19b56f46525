-- Stats: count each task's jobs by state, all at one instant.
-- Keys:      tasks, counts, leases, lease:<receipt>, and each task's ready, suspects and dead
-- Arguments: none
-- Reply:     {task, scheduled, ready, running, done, dead, age of the first ready job} for each
--            task; or nil, to be asked again, while promote has not caught up

if not promote() then return nil end

local running = {}
for _, receipt in ipairs(redis.call('ZRANGE', LEASES, 0, -1)) do
  local task = split(receipt)
  running[task] = (running[task] or 0) + redis.call('LLEN', key('lease', receipt))
end

local function age_of_first(queue)
  local id = redis.call('LINDEX', queue, -1)
  return now - (string.match(id and record_of(id) or '', '^queued (%d+)') or now)
end

local rows = {}
for i, task in ipairs(redis.call('SMEMBERS', TASKS)) do
  local ready, suspects = key('ready', task), key('suspects', task)
  rows[i] = {
    task,
    tonumber(redis.call('HGET', COUNTS, 'scheduled:' .. task) or 0),
    redis.call('LLEN', ready) + redis.call('LLEN', suspects),
    running[task] or 0,
    tonumber(redis.call('HGET', COUNTS, 'done:' .. task) or 0),
    redis.call('ZCARD', key('dead', task)),
    math.max(age_of_first(ready), age_of_first(suspects), 0),
  }
end
return rows
