// The scripts that read, write and lease a fleet's rows.

import type { NewUrl, Release } from '../../frontier/frontier.ts';
import type { UrlState } from '../../protocol/url.ts';
import { type ReadRow, RowScript, type StoredRow } from './rows.ts';
import { EVENTS_PER_CALL, LEASE_MS, type StreamEntry } from './script.ts';

/** It finds its row by URL and not by id: a restarted Redis may have lost the row, and given its id to another. */
export interface RowWrite {
  row: StoredRow;
  /** Of the row that it replaces. Without one, the URL is taken to be new. */
  version?: string;
  /** For a new URL: if it turns out to be known, that is `never` a conflict, or `always`, or if the row is `worse`. */
  conflicts?: 'never' | 'worse' | 'always';
  /** It ends a visit. A retry's position is then a delay, to be counted from the server's time. */
  endsVisit?: boolean;
}

export interface Commit {
  writes: RowWrite[];
  seeds?: Pick<NewUrl, 'url' | 'hops'>[];
  releases?: (Omit<Release, 'file'> & { file?: { status: number | null; base64: string } })[];
  robotsRequests?: { origin: string; target: string }[];
  spent?: { target: string; isPage: boolean; bytes: number }[];
}

/**
 * Changes to known rows stand alone, and each is stored unless it conflicts. The rest is stored only if nothing
 * conflicts, so that a page is never finished without its links. Returns the conflicting rows as they now are.
 */
export const commitScript = new RowScript<
  Commit,
  { changed: string[]; conflicts: { key: string; current?: ReadRow }[] }
>(`
local function keyOf(row) return row.errand .. ' ' .. row.url end

local function insert(row)
  row.id = redis.call('HINCRBY', key('meta'), 'lastId', 1)
  redis.call('HSET', key('seen'), keyOf(row), row.id)
  index(row, 1)
  store(row)
end

local function isLater(eventId, cursor)
  local ms, serial = eventId:match('(%d+)-(%d+)')
  local cursorMs, cursorSerial = cursor:match('(%d+)-(%d+)')
  if ms ~= cursorMs then return tonumber(ms) > tonumber(cursorMs) end
  return tonumber(serial) > tonumber(cursorSerial)
end

-- False if the origin's robots.txt has been read, unknown to the caller. This has to be atomic with storing a waiting
-- URL, which would otherwise miss its release, and so that only one worker asks for the file.
local toRequest = {}
local function needsRobots(origin, target)
  local status = redis.call('HGET', key('origins'), origin)
  if status == 'asked' then return true end
  if status and isLater(status, input.cursor) then return false end
  redis.call('HSET', key('origins'), origin, 'asked')
  redis.call('HDEL', key('releases'), origin)
  table.insert(toRequest, { url = origin .. '/robots.txt', errand = origin, target = target, kind = 'robots',
    state = 'queued', depth = 0, hops = 0, isSeed = false, attempts = 0, refusals = 0, position = 0 })
  return true
end

local function queueRobots(row)
  local old = find(keyOf(row))
  if not old then return insert(row) end
  row.id = old.id
  if old.state ~= 'queued' and old.state ~= 'retrying' then replace(old, row) end
end

local function release(event)
  local previous = redis.call('HGET', key('robots'), event.origin)
  event.type = 'robots'
  local eventId = publish(event)
  if event.file then
    if previous then redis.call('XDEL', key('facts'), previous) end
    redis.call('HSET', key('robots'), event.origin, eventId)
  end
  redis.call('HSET', key('origins'), event.origin, eventId)
  redis.call('HSET', key('releases'), event.origin, cjson.encode({ state = event.state, reason = event.reason, target = event.target }))
  markChanged(event.target)
end

local function apply(write)
  local old, row = write.old, write.row
  local beginsToWait = row.state == 'waiting' and not (old and old.state == 'waiting')
  if beginsToWait and not needsRobots(originOf(row.url), row.target) then row.state, row.reason = 'queued', nil end
  if old then replace(old, row) else insert(row) end
end

-- The short cut that afterFoundAgain allows. Without it, nearly every page would cost a second round trip.
local function isWorse(old, row)
  return old.state == 'skipped' or (old.kind == 'link' and row.kind ~= 'link')
    or old.depth > row.depth or rankOf(old) > rankOf(row) or (row.isSeed and not old.isSeed)
end

local conflicts, changes, additions, visits = {}, {}, {}, {}
for _, write in ipairs(input.writes) do
  local old, json = find(keyOf(write.row))
  write.old = old
  if old and write.version and write.version == redis.sha1hex(json) then
    table.insert(write.endsVisit and visits or changes, write)
  elseif write.version or (old and (write.conflicts == 'always' or (write.conflicts == 'worse' and isWorse(old, write.row)))) then
    table.insert(conflicts, { key = keyOf(write.row), current = old and readRow(old, json) or nil })
  elseif not old then table.insert(additions, write) end
end

for _, write in ipairs(changes) do apply(write) end
if #conflicts == 0 then
  if input.seeds then publish({ type = 'seeds', seeds = input.seeds }) end
  for _, event in ipairs(input.releases or {}) do release(event) end
  for _, request in ipairs(input.robotsRequests or {}) do needsRobots(request.origin, request.target) end
  local firstLinkIds, lastLinkIds = {}, {}
  for _, write in ipairs(additions) do
    apply(write)
    local from = write.row.referrerId or 0
    firstLinkIds[from], lastLinkIds[from] = firstLinkIds[from] or write.row.id, write.row.id
  end
  for _, write in ipairs(visits) do
    local row = write.row
    if firstLinkIds[row.id] then row.firstLinkId, row.lastLinkId = firstLinkIds[row.id], lastLinkIds[row.id] end
    if row.state == 'retrying' then row.position = now + row.position end
    apply(write)
  end
  for _, spent in ipairs(input.spent or {}) do
    if spent.isPage then countPages(spent.target, 1) end
    redis.call('HINCRBY', key('spent'), 'bytes ' .. spent.target, spent.bytes)
  end
end
for _, row in ipairs(toRequest) do queueRobots(row) end
continueReleases()
return { changed = changed, conflicts = conflicts }
`);

interface LeaseOrder {
  target: string;
  /** One for each lease wanted, from `RetryMix`. */
  retryTurns: boolean[];
  pages: number;
  maxPages: number | null;
  maxBytes: number | null;
}

interface Leased {
  rows: (ReadRow & { hasWaitingPages?: boolean })[];
  hasFresh: boolean;
  /** The first of each rank. */
  retries: StoredRow[];
}

/**
 * Taking from the head of a queue and counting against the page limits has to be one step. All workers want the same
 * first URL, so reading it and then claiming it would cost a second round trip, and fail whenever another was quicker.
 */
export const leaseScript = new RowScript<
  { requests: LeaseOrder[]; pages: number; maxPages: number | null },
  { events: StreamEntry[]; offers: Leased[]; nowMs: number }
>(`
local function left(limit, name) return limit and limit - (redis.call('HGET', key('spent'), name) or 0) or math.huge end
local pagesInAll = math.min(input.pages, left(input.maxPages, 'pages'))

local function heads(target, lastRank)
  local freshId = redis.call('ZRANGEBYSCORE', key('queued', target), '-inf', (lastRank + 0.5) * RANK_SPAN, 'LIMIT', 0, 1)[1]
  local retries, soonest = {}, nil
  for rank = ROBOTS, lastRank do
    local row = load(redis.call('ZRANGE', key('retrying', rank, target), 0, 0)[1])
    if row then table.insert(retries, row) end
    if row and (not soonest or row.position < soonest.position) then soonest = row end
  end
  return freshId, retries, soonest and soonest.position <= now and soonest
end

local function lend(row)
  redis.call('ZREM', (queueOf(row)), member(row.id))
  redis.call('ZADD', key('leases'), now + ${LEASE_MS}, row.id)
  row.owner = input.process
  if rankOf(row) == PAGE then
    row.countedFor = row.target
    countPages(row.target, 1)
  end
  local read = readRow(row, store(row))
  if row.kind == 'robots' then read.hasWaitingPages = redis.call('ZCOUNT', key('waiting', row.errand), 0, 0) > 0 end
  return read
end

local function offer(request)
  local target, rows = request.target, {}
  if left(request.maxBytes, 'bytes ' .. target) <= 0 then return { rows = rows, hasFresh = false, retries = {} } end
  local pages = math.min(request.pages, left(request.maxPages, 'pages ' .. target))
  while true do
    local freshId, retries, dueRetry = heads(target, math.min(pages, pagesInAll) > 0 and PAGE or COMPLETING)
    -- robots.txt goes first, and alone.
    if not (freshId or dueRetry) or #rows == #request.retryTurns or (rows[1] and rows[1].row.kind == 'robots') then
      return { rows = rows, hasFresh = freshId ~= nil, retries = retries }
    end
    local fresh = load(freshId)
    local isRetrysTurn = not fresh or (request.retryTurns[#rows + 1] and fresh.kind ~= 'robots')
    local row = isRetrysTurn and dueRetry or fresh
    table.insert(rows, lend(row))
    if row.countedFor then pages, pagesInAll = pages - 1, pagesInAll - 1 end
  end
end

-- A worker has to know each robots.txt and seed before it gets a URL that depends on them.
local events, offers = readEvents(), {}
for at, request in ipairs(input.requests) do
  if #events == ${EVENTS_PER_CALL} then request.retryTurns = {} end
  offers[at] = offer(request)
end
return { events = events, offers = offers, nowMs = now }
`);

/** Those of the rows with these ids or keys that exist. */
export const readScript = new RowScript<{ ids?: number[]; keys?: string[] }, { rows: ReadRow[]; nowMs: number }>(`
local rows = {}
local function add(row, json) if row then table.insert(rows, readRow(row, json)) end end
for _, id in ipairs(input.ids or {}) do add(load(id)) end
for _, urlKey in ipairs(input.keys or {}) do add(find(urlKey)) end
return { rows = rows, nowMs = now }
`);

export interface Listing {
  /** `robots` lists the robots.txt requests that wait for a retry. */
  state: UrlState | 'robots';
  target: string | null;
  /** The `last` of the call before, for a walk that changes what it lists. */
  after: string | null;
  offset: number;
  limit: number;
}

/** By target, and within each in the order in which they were found. */
export const listScript = new RowScript<Listing, { total: number; rows: ReadRow[]; last?: string; nowMs: number }>(`
local list = input.state == 'in-flight' and key('leases') or key('list', input.state)
local first, total = 0, redis.call('ZCARD', list)
if input.target then
  first = redis.call('ZLEXCOUNT', list, '-', '(' .. input.target .. ' ')
  total = redis.call('ZLEXCOUNT', list, '[' .. input.target .. ' ', '(' .. input.target .. '!')
end
local from = input.after and redis.call('ZLEXCOUNT', list, '-', '[' .. input.after) or first + input.offset
local to = math.min(from + input.limit, first + total) - 1
local reply = { total = total, rows = {}, nowMs = now }
for at, entry in ipairs(to >= from and redis.call('ZRANGE', list, from, to) or {}) do
  reply.rows[at], reply.last = readRow(load(entry:match('%d+$'))), entry
end
return reply
`);

/** The URL's row, and the URLs of its referrers back to the seed. */
export const findScript = new RowScript<{ key: string }, { read?: ReadRow; referrers: string[]; nowMs: number }>(`
local row, json = find(input.key)
local reply = { read = row and readRow(row, json) or nil, referrers = {}, nowMs = now }
while row and #reply.referrers < 50 do
  row = load(row.referrerId)
  if row then table.insert(reply.referrers, row.url) end
end
return reply
`);
