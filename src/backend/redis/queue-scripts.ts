// The three operations of a frontier, as scripts.
import {
  type Lease,
  type NewUrl,
  type Outcome,
  type Release,
  ROBOTS_DORMANT_ATTEMPTS,
} from '../../frontier/frontier.ts';
import { RETRY_EVERY } from '../local/sqlite-frontier.ts';
import type { StreamEntry } from './fleet-events.ts';
import { ROWS_LUA } from './rows-lua.ts';
import { LEASE_MS, Script } from './script.ts';

export const EVENTS_PER_CALL = 50;

/** What every script on a fleet's rows is told. */
export interface Caller {
  fleet: string;
  fleetId: string;
  process: string;
  /** The last event that the caller had read when it judged these URLs. */
  cursor: string;
  isDepthFirst: boolean;
  hasDepthLimit: boolean;
}

/** A row as Lua returns it, without its nulls. */
export type StoredRow = Omit<Lease, 'referrerId'> & {
  referrerId?: number;
  state: Outcome['state'];
  reason?: string;
  /** The order in a queue, or for a retry the server's time at which it is due. */
  position: number;
  owner?: string;
};

export type Settled = Pick<Outcome, 'state' | 'reason' | 'attempts' | 'refusals' | 'spent' | 'dropsLinks' | 'links'> & {
  lease: Pick<Lease, 'url' | 'robotsOrigin' | 'depth'> | null;
  dueInMs: number;
  release?: Omit<Release, 'file'> & { file?: { status: number | null; base64: string } };
};

export const acknowledgeScript = new Script<
  Caller & { outcomes: Settled[]; seeds: Pick<NewUrl, 'url' | 'hops'>[] },
  string[]
>(
  ROWS_LUA,
  `
local function finish(row, outcome)
  -- A lease that has expired may still bring good news, unless the URL is with another worker by now.
  local isLate = not row.owner and (outcome.dropsLinks or (isPending(row) and outcome.state == 'done'))
  if row.owner ~= input.process and not isLate then return end
  update(row, function()
    endLease(row)
    if outcome.spent then
      if outcome.spent.isPage and not row.reread then countPages(row.target, 1) end
      redis.call('HINCRBY', key('spent'), 'bytes ' .. row.target, outcome.spent.bytes)
    end
    row.state, row.reason, row.attempts, row.refusals = outcome.state, outcome.reason, outcome.attempts, outcome.refusals
    if row.state == 'done' then
      row.reread = input.hasDepthLimit and row.depth < outcome.lease.depth or nil
      if row.reread then row.state = 'queued' end
    elseif row.state == 'waiting' and not askRobots(originOf(row.url), row.target) then
      row.state, row.reason = 'queued', nil
    end
    row.position = row.state == 'retrying' and now + outcome.dueInMs or positionOf(row.depth)
  end)
  return true
end

local function dropsLinks(row)
  for id = row.firstLinkId or 1, row.lastLinkId or 0 do
    local link = load(id)
    local isFresh = link.state == 'queued' or link.state == 'waiting'
    if isFresh and not link.owner and link.robotsOrigin == '' and link.referrerId == row.id then
      setState(link, 'skipped', 'Linked only from a suspect page')
    end
  end
end

local function release(event)
  local previous = redis.call('HGET', key('robots'), event.origin)
  event.type = 'robots'
  local eventId = tell(event)
  if event.file then
    if previous then redis.call('XDEL', key('facts'), previous) end
    redis.call('HSET', key('robots'), event.origin, eventId)
  end
  redis.call('HSET', key('origins'), event.origin, eventId)
  redis.call('HSET', key('releases'), event.origin, cjson.encode({ state = event.state, reason = event.reason, target = event.target }))
  touch(event.target)
end

if #input.seeds > 0 then tell({ type = 'seeds', seeds = input.seeds }) end
for _, outcome in ipairs(input.outcomes) do
  -- By URL and not by id: a restarted Redis may have lost the row, and given its id to another.
  local row = outcome.lease and find(outcome.lease.url, outcome.lease.robotsOrigin)
  local isFinished = row and finish(row, outcome)
  if isFinished and outcome.dropsLinks then dropsLinks(row) end
  if outcome.release then release(outcome.release) end
  local lastIdBefore = #outcome.links > 0 and redis.call('HINCRBY', key('meta'), 'lastId', 0)
  for _, link in ipairs(outcome.links) do admit(link) end
  local lastId = isFinished and lastIdBefore and redis.call('HINCRBY', key('meta'), 'lastId', 0)
  if lastId and lastId > lastIdBefore then
    row = load(row.id)
    row.firstLinkId, row.lastLinkId = lastIdBefore + 1, lastId
    store(row)
  end
end
continueReleases()
return changed
`,
);

interface Wanted {
  target: string;
  count: number;
  pages: number;
  maxPages: number | null;
  maxBytes: number | null;
  /** Fresh URLs leased since the last retry. */
  sinceRetry: number;
}

interface Offered {
  rows: (StoredRow & { hasWaitingPages?: boolean })[];
  /** Absent when the target has no more. */
  dueInMs?: number;
  dormant: boolean;
  sinceRetry: number;
}

export const leaseScript = new Script<
  Caller & { requests: Wanted[]; pages: number; maxPages: number | null },
  { events: StreamEntry[]; offers: Offered[] }
>(
  ROWS_LUA,
  `
local function spent(name) return tonumber(redis.call('HGET', key('spent'), name) or 0) end
local function left(limit, name) return limit and limit - spent(name) or math.huge end
local pagesInAll = math.min(input.pages, left(input.maxPages, 'pages'))

local function firstFresh(target, lastRank)
  return load(redis.call('ZRANGEBYSCORE', key('queued', target), '-inf', (lastRank + 0.5) * RANK_SPAN, 'LIMIT', 0, 1)[1])
end

local function firstRetry(target, lastRank)
  local first, isDormant = nil, true
  for rank = ROBOTS, lastRank do
    local row = load(redis.call('ZRANGE', key('retrying', rank, target), 0, 0)[1])
    if row and (not first or row.position < first.position) then first = row end
    if row and (rank ~= ROBOTS or row.attempts < ${ROBOTS_DORMANT_ATTEMPTS}) then isDormant = false end
  end
  return first, isDormant
end

local function lend(row)
  dequeue(row)
  row.owner = input.process
  if rankOf(row) == PAGE then
    row.countedFor = row.target
    countPages(row.target, 1)
  end
  store(row)
  redis.call('ZADD', key('leases'), now + ${LEASE_MS}, row.id)
  local referrer = load(row.referrerId)
  row.referrer = referrer and referrer.url or nil
  if row.kind == 'robots' then row.hasWaitingPages = redis.call('ZCOUNT', key('waiting', row.robotsOrigin), 0, 0) > 0 end
  return row
end

local function offer(request)
  local target = request.target
  local result = { rows = {}, dormant = false, sinceRetry = request.sinceRetry }
  if left(request.maxBytes, 'bytes ' .. target) <= 0 then return result end
  local pages = math.min(request.pages, left(request.maxPages, 'pages ' .. target))
  while true do
    local lastRank = math.min(pages, pagesInAll) > 0 and PAGE or COMPLETING
    local fresh, retry, isDormant = firstFresh(target, lastRank), firstRetry(target, lastRank)
    local isRetrysTurn = not fresh or (result.sinceRetry >= ${RETRY_EVERY - 1} and fresh.kind ~= 'robots')
    local row = retry and retry.position <= now and isRetrysTurn and retry or fresh
    if not row or #result.rows >= request.count or (result.rows[1] and result.rows[1].kind == 'robots') then
      result.dueInMs = fresh and 0 or retry and math.max(0, retry.position - now) or nil
      result.dormant = isDormant and not fresh
      return result
    end
    result.sinceRetry = row == retry and 0 or result.sinceRetry + 1
    table.insert(result.rows, lend(row))
    if row.countedFor then pages, pagesInAll = pages - 1, pagesInAll - 1 end
  end
end

-- A worker has to know each robots.txt and seed before it gets a URL that depends on them.
local events, offers = readEvents(${EVENTS_PER_CALL}), {}
for index, request in ipairs(input.requests) do
  if #events == ${EVENTS_PER_CALL} then request.count = 0 end
  offers[index] = offer(request)
end
return { events = events, offers = offers }
`,
);
