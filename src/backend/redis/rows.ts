// A fleet's URLs as rows in Redis. TypeScript decides what a row becomes, by frontier/queue-rules.ts. The scripts store
// that if the row is still as it was read, and keep the queues, lists and counts in step with it.

import type { NewUrl } from '../../frontier/frontier.ts';
import { RANK, rankOf, type UrlEntry } from '../../frontier/queue-rules.ts';
import type { UrlKind } from '../../protocol/url.ts';
import { FleetScript } from './script.ts';

/** The most URLs that one script moves, since Redis serves nobody else meanwhile. */
export const URLS_PER_CALL = 500;

/** A retry's position is by the server's clock. */
export interface FleetEntry extends UrlEntry {
  /** The process that has leased it, and the target whose page limit the lease counts against. */
  owner?: string;
  countedFor?: string;
  /** The range of ids in which its new links are. */
  firstLinkId?: number;
  lastLinkId?: number;
}

/** An entry in the fleet's format 1, which has no nulls. */
export interface StoredRow extends Omit<FleetEntry, 'robotsOrigin' | 'referrerId' | 'reason' | 'reread'> {
  errand: string;
  referrerId?: number | null;
  reason?: string | null;
  reread?: boolean;
}

/** `version` is a digest of the row as it was read, and `referrer` the referrer's URL. */
export interface ReadRow {
  row: StoredRow;
  version: string;
  referrer?: string;
}

// These run for every link, where `Object.assign` measured faster than spreading.
export function toEntry(row: StoredRow): FleetEntry {
  const { errand: robotsOrigin, referrerId = null, reason = null, reread = false } = row;
  return Object.assign({}, row, { errand: undefined, robotsOrigin, referrerId, reason, reread });
}

export function toStoredRow(entry: FleetEntry): StoredRow {
  const { robotsOrigin: errand, reread } = entry;
  return Object.assign({}, entry, { robotsOrigin: undefined, errand, reread: reread || undefined });
}

/** The field of the hash `seen` that holds a URL's id. */
export function urlKey({ robotsOrigin, url }: Pick<NewUrl, 'robotsOrigin' | 'url'>): string {
  return `${robotsOrigin} ${url}`;
}

export function rowKey({ errand, url }: StoredRow): string {
  return urlKey({ robotsOrigin: errand, url });
}

/** Rows hold no rank, and an expired lease is requeued inside Redis. So Lua gets `rankOf` as a table. */
function ranksInLua(kind: UrlKind): string {
  const ranks = [0, 1, 2, 3, 4, 5, 6, 7].map((bits) => rankOf({ kind, hops: bits & 1 }, bits & 2, bits >= 4));
  return `${kind} = { ${ranks.join(', ')} }`;
}

const ROWS_LUA = `
local ROBOTS, COMPLETING, PAGE, RANK_SPAN = ${RANK.robots}, ${RANK.completing}, ${RANK.page}, 1e10
local RANKS = { ${(['page', 'robots', 'requisite'] as const).map(ranksInLua).join(', ')} }
local changed, isChanged = {}, {}

local function rankOf(row)
  local bits = (row.hops > 0 and 1 or 0) + (row.attempts > 0 and 2 or 0) + (row.reread and 4 or 0)
  return (RANKS[row.kind] or RANKS.requisite)[bits + 1]
end

local function markChanged(target)
  if isChanged[target] then return end
  isChanged[target] = true
  table.insert(changed, target)
  redis.call('ZADD', key('changed'), redis.call('HINCRBY', key('meta'), 'changes', 1), target)
end

local function originOf(url) return url:match('^%a+://[^/]+') end
local function member(id) return string.format('%012d', id) end

-- Returns the row and its JSON.
local function load(id)
  local json = id and redis.call('HGET', key('urls'), tonumber(id))
  return json and cjson.decode(json), json
end

local function find(urlKey) return load(redis.call('HGET', key('seen'), urlKey)) end

local function store(row)
  local json = cjson.encode(row)
  redis.call('HSET', key('urls'), row.id, json)
  return json
end

local function readRow(row, json)
  local referrer = load(row.referrerId)
  return { row = row, version = redis.sha1hex(json), referrer = referrer and referrer.url or nil }
end

local function queueOf(row)
  if row.owner then return nil end
  if row.state == 'queued' then return key('queued', row.target), rankOf(row) * RANK_SPAN + row.position end
  if row.state == 'retrying' then return key('retrying', rankOf(row), row.target), row.position end
  if row.state == 'waiting' then return key('waiting', originOf(row.url)), row.kind == 'page' and 0 or 1 end
end

-- Puts a row into its queue, list and count (change 1), or takes it out of them (change -1).
local function index(row, change)
  local queue, score = queueOf(row)
  local list = row.errand == '' and key('list', row.state) or row.state == 'retrying' and key('list', 'robots')
  local id = member(row.id)
  if queue and change > 0 then redis.call('ZADD', queue, score, id) elseif queue then redis.call('ZREM', queue, id) end
  local entry = row.target .. ' ' .. id
  if list and change > 0 then redis.call('ZADD', list, 0, entry) elseif list then redis.call('ZREM', list, entry) end
  if row.errand == '' then redis.call('HINCRBY', key('counts'), row.state .. ' ' .. row.target, change) end
  if row.state ~= 'skipped' then markChanged(row.target) end
end

local function countPages(target, change)
  redis.call('HINCRBY', key('spent'), 'pages', change)
  redis.call('HINCRBY', key('spent'), 'pages ' .. target, change)
end

local function replace(old, row)
  index(old, -1)
  if old.owner and not row.owner then
    redis.call('ZREM', key('leases'), old.id)
    if old.countedFor then countPages(old.countedFor, -1) end
    row.countedFor = nil
  end
  index(row, 1)
  store(row)
end

-- A long wait for robots.txt ends over several calls, by any member. True while there is more to do.
local function continueReleases()
  local room = ${URLS_PER_CALL}
  for _, origin in ipairs(redis.call('HKEYS', key('releases'))) do
    local release = cjson.decode(redis.call('HGET', key('releases'), origin))
    local ids = redis.call('ZRANGE', key('waiting', origin), 0, room - 1)
    for _, id in ipairs(ids) do
      local old, json = load(id)
      local row = cjson.decode(json)
      row.state, row.reason, row.target = release.state, release.reason, release.target
      replace(old, row)
    end
    room = room - #ids
    if room == 0 then return true end
    redis.call('HDEL', key('releases'), origin)
  end
  return false
end
`;

/** A script that may use the functions above. */
export class RowScript<Input extends object, Reply> extends FleetScript<Input, Reply> {
  constructor(lua: string) {
    super(ROWS_LUA + lua);
  }
}
