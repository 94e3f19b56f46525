-- Ack: running jobs leave their lease, and become done, dead, scheduled or ready again.
-- Keys:      lease:<receipt>, leases, counts, job:<id>, task:<id>, and wherever each job goes next
-- Arguments: a receipt; a line "<id> <due> <outcome> <detail>" for each job; a result's lifetime
-- Reply:     the ids that were refused, because they are no longer in that lease

local function ack(receipt, lines, result_ttl)
  local task, lease = split(receipt), key('lease', receipt)
  local ids, held, refused, done = redis.call('LRANGE', lease, '0', '-1'), {}, '', 0
  for _, id in ipairs(ids) do held[id] = true end
  local acked, ending = 0, '~' .. task
  check_allowed('LREM', lease, '1', '')  -- a removal, so it also allows writes when out of memory
  for id, due, outcome, detail in string.gmatch(lines, '(%S+) (%S+) (%S+) ([^\n]*)') do
    if not (held[id] or outcome == 'done' and late_result(task, id, due)) then
      refused = refused .. ' ' .. id
    elseif outcome == 'done' then
      redis.call('SET', JOB .. id, 'done ' .. detail, 'PX', result_ttl)
      if string.sub(id, -#ending) ~= ending then  -- the id does not say whose job it is
        redis.call('SET', key('task', id), task, 'PX', result_ttl)
      end
      done = done + 1
    elseif outcome == 'try-again' then
      local failures, message = string.match(record_of(id) or '', '^queued %d+ %d+ (%d+) (.*)$')
      enqueue(task, id, tonumber(detail), (failures or 0) + 1, message or '')
    elseif outcome == 'dead' then
      check_allowed('SET', KEYS[1], '', 'XX')  -- XX: no such key exists, so nothing is set
      add_in_order(key('dead', task), now, id)
      redis.call('SET', key('job', id), 'dead ' .. detail)
    elseif outcome == 'give-back' then
      redis.call('RPUSH', key('ready', task), id)  -- to the front of the queue
    elseif outcome == 'set-aside' then
      redis.call('LPUSH', key('suspects', task), id)
    end
    acked = acked + redis.call('LREM', lease, '1', id)
  end
  if acked == #ids then redis.call('ZREM', LEASES, receipt) end
  redis.call('HINCRBY', COUNTS, 'done:' .. task, done)
  if acked > done then ring(task) end  -- one that is not done may be waiting again
  return refused
end
