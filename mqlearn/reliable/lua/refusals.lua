-- Redis can refuse a command in the middle of a script, and it does not undo the ones before.
-- So a script that moves jobs asks first whether it may run all its commands. And for refusals
-- that it cannot foresee, it puts a job in its new place before it takes it from the old one.
-- COMMANDS: the name of each command in the script. Python writes this list in front.

local function check_permissions()
  if not redis.acl_check_cmd then return end  -- fakeredis and Redis 6.2 cannot be asked
  for _, command in ipairs(COMMANDS) do
    if not redis.acl_check_cmd(command, KEYS[1]) then
      error('NOPERM this user may not run ' .. command .. ', so no job was moved', 0)
    end
  end
end

-- A Redis that is out of memory refuses a script whose first write adds something. Workers must
-- go on, because they are what frees the memory. So first delete a key that does not exist.
local function go_on_when_full()
  redis.call('DEL', KEYS[1])
end
