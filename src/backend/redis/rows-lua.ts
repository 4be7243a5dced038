import { REMOVED_BY_USER } from '../../frontier/frontier.ts';
import { RANK } from '../../frontier/url-rows.ts';
import { FRONT } from '../local/sqlite-urls.ts';

/** The most URLs that one script moves, since Redis serves nobody else meanwhile. */
export const URLS_PER_CALL = 500;

/** Names a fleet's keys. docs/fleet.md lists them. */
export const FLEET_LUA = `
local prefix = 'andante:fleet:' .. input.fleet .. ':'
local function key(...) return prefix .. table.concat({ ... }, ':') end
local function requireFleet()
  if redis.call('HGET', key('meta'), 'id') ~= input.fleetId then error('NOFLEET') end
end
local function tell(event)
  event.by, event.atMs = input.process, now
  return redis.call('XADD', key('facts'), '*', 'fact', cjson.encode(event))
end
`;

/** A URL's row, and its place in the queues, the counts and the lists. The rules are those of SqliteFrontier. */
export const ROWS_LUA = `${FLEET_LUA}
requireFleet()
local ROBOTS, COMPLETING, PAGE, RANK_SPAN, FRONT = ${RANK.robots}, ${RANK.completing}, ${RANK.page}, 1e10, ${FRONT}
local changed, isChanged = {}, {}

local function touch(target)
  if isChanged[target] then return end
  isChanged[target] = true
  table.insert(changed, target)
  redis.call('ZADD', key('changed'), redis.call('HINCRBY', key('meta'), 'changes', 1), target)
end

local function originOf(url) return url:match('^%a+://[^/]+') end
local function member(id) return string.format('%012d', id) end
local function positionOf(depth) return input.isDepthFirst and -depth or depth end
local function isPending(row) return row.state == 'queued' or row.state == 'waiting' or row.state == 'retrying' end

local function rankOf(row)
  if row.kind == 'robots' then return ROBOTS end
  return row.kind == 'page' and not row.reread and (row.hops == 0 or row.attempts > 0) and PAGE or COMPLETING
end

local function load(id)
  local json = id and redis.call('HGET', key('urls'), tonumber(id))
  return json and cjson.decode(json)
end

local function find(url, robotsOrigin) return load(redis.call('HGET', key('seen'), robotsOrigin .. ' ' .. url)) end
local function store(row) redis.call('HSET', key('urls'), row.id, cjson.encode(row)) end

local function queueOf(row)
  if row.owner then return nil end
  if row.state == 'queued' then return key('queued', row.target), rankOf(row) * RANK_SPAN + row.position end
  if row.state == 'retrying' then return key('retrying', rankOf(row), row.target), row.position end
  if row.state == 'waiting' then return key('waiting', originOf(row.url)), row.kind == 'page' and 0 or 1 end
end

local function listOf(row)
  if row.robotsOrigin == '' then return key('list', row.state) end
  return row.state == 'retrying' and key('list', 'robots')
end

local function account(row, change)
  local list, entry = listOf(row), row.target .. ' ' .. member(row.id)
  if list and change > 0 then redis.call('ZADD', list, 0, entry) elseif list then redis.call('ZREM', list, entry) end
  if row.robotsOrigin == '' then redis.call('HINCRBY', key('counts'), row.state .. ' ' .. row.target, change) end
end

local function enqueue(row)
  local queue, score = queueOf(row)
  if queue then redis.call('ZADD', queue, score, member(row.id)) end
  store(row)
end

local function dequeue(row)
  local queue = queueOf(row)
  if queue then redis.call('ZREM', queue, member(row.id)) end
end

local function enter(row)
  account(row, 1)
  enqueue(row)
end

-- Every change of a stored row goes through here, so that the queues and counts follow it.
local function update(row, change)
  dequeue(row)
  account(row, -1)
  if row.state ~= 'skipped' then touch(row.target) end
  change()
  enter(row)
  if row.state ~= 'skipped' then touch(row.target) end
end

local function setState(row, state, reason, position)
  update(row, function() row.state, row.reason, row.position = state, reason, position or positionOf(row.depth) end)
end

local function requeue(row, position)
  update(row, function() row.state, row.reason, row.position, row.attempts, row.refusals = 'queued', nil, position, 0, 0 end)
end

local function countPages(target, change)
  redis.call('HINCRBY', key('spent'), 'pages', change)
  redis.call('HINCRBY', key('spent'), 'pages ' .. target, change)
end

local function endLease(row)
  redis.call('ZREM', key('leases'), row.id)
  if row.countedFor then countPages(row.countedFor, -1) end
  row.owner, row.countedFor = nil, nil
end

local function meetAgain(row, link)
  if link.isSeed and not row.isSeed then
    row.isSeed, row.referrerId = true, link.referrerId
    store(row)
  end
  if (row.state == 'skipped' and row.reason ~= '${REMOVED_BY_USER}') or (link.again and not isPending(row)) then
    return update(row, function()
      if row.state == 'skipped' then row.referrerId = link.referrerId or row.referrerId end
      row.state, row.reason, row.kind, row.target = link.state, link.reason, link.kind, link.target
      row.depth, row.hops, row.position, row.attempts, row.refusals, row.reread = link.depth, link.hops, link.position, 0, 0, nil
    end)
  end
  local isQueued = row.state == 'queued' or row.state == 'waiting'
  if isQueued and rankOf(link) < rankOf(row) and (link.kind == 'page' or not row.isSeed) then
    update(row, function() row.kind, row.hops = link.kind, link.hops end)
  end
  if link.depth >= row.depth or link.kind ~= 'page' then return end
  update(row, function()
    row.depth, row.referrerId = link.depth, link.referrerId
    if row.state == 'done' and input.hasDepthLimit then row.state, row.reread = 'queued', true end
    if row.state ~= 'retrying' then row.position = link.position end
  end)
end

local function put(link)
  link.attempts, link.refusals, link.position = 0, 0, positionOf(link.depth)
  local known = find(link.url, link.robotsOrigin)
  if known then
    if isPending(link) then meetAgain(known, link) end
    return
  end
  link.id, link.again = redis.call('HINCRBY', key('meta'), 'lastId', 1), nil
  redis.call('HSET', key('seen'), link.robotsOrigin .. ' ' .. link.url, link.id)
  enter(link)
  if link.state ~= 'skipped' then touch(link.target) end
end

local function isLater(eventId, cursor)
  local ms, serial = eventId:match('(%d+)-(%d+)')
  local cursorMs, cursorSerial = cursor:match('(%d+)-(%d+)')
  if ms ~= cursorMs then return tonumber(ms) > tonumber(cursorMs) end
  return tonumber(serial) > tonumber(cursorSerial)
end

-- True if the origin's URLs have to wait. They need not when its robots.txt has been read, unknown to the caller.
local function askRobots(origin, target)
  local status = redis.call('HGET', key('origins'), origin)
  if status == 'asked' then return true end
  if status and isLater(status, input.cursor) then return false end
  redis.call('HSET', key('origins'), origin, 'asked')
  redis.call('HDEL', key('releases'), origin)
  put({ url = origin .. '/robots.txt', robotsOrigin = origin, target = target, kind = 'robots', depth = 0, hops = 0,
    isSeed = false, state = 'queued', again = true })
  return true
end

local function admit(link)
  if link.kind == 'robots' and link.hops == 0 then return askRobots(link.robotsOrigin, link.target) end
  if link.state == 'waiting' and not askRobots(originOf(link.url), link.target) then link.state, link.reason = 'queued', nil end
  put(link)
end

-- A long wait ends over several calls. True while there is more to do.
local function continueReleases()
  local room = ${URLS_PER_CALL}
  for _, origin in ipairs(redis.call('HKEYS', key('releases'))) do
    local release = cjson.decode(redis.call('HGET', key('releases'), origin))
    local ids = redis.call('ZRANGE', key('waiting', origin), 0, room - 1)
    for _, id in ipairs(ids) do
      local row = load(id)
      update(row, function() row.state, row.reason, row.target = release.state, release.reason, release.target end)
    end
    room = room - #ids
    if room == 0 then return true end
    redis.call('HDEL', key('releases'), origin)
  end
  return false
end

local function readEvents(count)
  local events = {}
  for index, entry in ipairs(redis.call('XRANGE', key('facts'), '(' .. input.cursor, '+', 'COUNT', count)) do
    events[index] = { id = entry[1], json = entry[2][2] }
  end
  return events
end
`;
