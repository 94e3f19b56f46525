-- The start of every script. docs/storage-format.md has the key map.
-- KEYS[1]: the prefix of every key in this namespace.

local function key(kind, name) return KEYS[1] .. kind .. ':' .. name end
local LEASES, SCHEDULED = KEYS[1] .. 'leases', KEYS[1] .. 'scheduled'
local TASKS, COUNTS, JOB = KEYS[1] .. 'tasks', KEYS[1] .. 'counts', key('job', '')

-- Times are microseconds on the server's clock, so no two machines need to agree on the time.
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
-- A time as text. `..` would round it, and on Windows it is too large for a single %d.
local function time_as_text(t) return string.format('%d%09d', math.floor(t / 1e9), t % 1e9) end

-- Redis does not undo a script that fails half-way, say for lack of permission. So before a change
-- that takes several commands, we really call the later ones, with arguments that change nothing.
local check_allowed = redis.call

-- When Redis is out of memory, it lets a script write only if its first write removes something.
-- Workers must still be able to drain the queue then, so their scripts begin by removing nothing.
local function allow_when_out_of_memory() redis.call('ZREM', LEASES, '') end

-- Split "task:rest", which is how a receipt and a scheduled job are written.
local function split(name) return string.match(name, '^([^:]*):?(.*)$') end

-- A job's record, or false. Unlike GET, MGET does not fail on a key of the wrong type.
local function record_of(id) return redis.call('MGET', JOB .. id)[1] end

-- Wake one idle worker that knows this task. If none is idle, the ring waits on the list.
local function ring(task)
  if redis.call('EXISTS', key('bell', task)) == 0 then
    redis.call('LPUSH', key('bell', task), 'ring')
  end
end

-- A sorted set puts equal scores in alphabetical order, and a clock can give the same time twice.
-- So take the first microsecond from `time` on that no member has.
local next_free = {}
local function add_in_order(set, time, member)
  local score
  repeat
    score = time_as_text(next_free[time] or time)
    next_free[time] = (next_free[time] or time) + 1
  until redis.call('ZCOUNT', set, score, score) == 0
  redis.call('ZADD', set, score, member)
end
