// Controlling a fleet, the heartbeat by which each member keeps up with it, and the workers' status reports.

import { RowScript, URLS_PER_CALL } from './rows.ts';
import type { Parking, StreamEntry } from './script.ts';
import { type Caller, EVENTS_PER_CALL, FLEET_LUA, FleetScript, LEASE_MS, Script } from './script.ts';

export const HEARTBEAT_EVERY_MS = 200;
const KEPT_DECISIONS = 5000;
export const COUNTED_STATES = ['queued', 'waiting', 'retrying', 'done', 'failed', 'skipped'] as const;

export interface FleetControl {
  config?: string;
  given?: string;
  isPaused?: boolean;
  /** Ends the workers that have joined so far. */
  stops?: boolean;
  event?: Parking;
  /** Nothing is done unless this is still the fleet's config. */
  replaces?: string;
}

export const controlScript = new FleetScript<FleetControl, { isStale: boolean }>(`
if input.replaces and redis.call('HGET', key('meta'), 'config') ~= input.replaces then return { isStale = true } end
if input.config then
  redis.call('HSET', key('meta'), 'config', input.config)
  redis.call('HINCRBY', key('meta'), 'configVersion', 1)
end
if input.given then redis.call('HSET', key('meta'), 'given', input.given) end
if input.isPaused ~= nil then redis.call('HSET', key('meta'), 'paused', input.isPaused and 1 or 0) end
if input.stops then redis.call('HSET', key('meta'), 'stoppedAtMs', now, 'paused', 0) end
if input.event then publish(input.event) end
return { isStale = false }
`);

export interface Heartbeat {
  events: StreamEntry[];
  /** Each target whose queues have changed since `changes`, with its count for each of COUNTED_STATES. */
  targets: { name: string; counts: number[] }[];
  totals: number[];
  changes: number;
  /** There is more to read at once. */
  hasMore: boolean;
  leases: number;
  /** Part of a list of seeds has yet to be queued. */
  isSeeding: boolean;
  pagesTried: number;
  configVersion: number;
  /** Only when it is not the version that the caller has. */
  config?: string;
  isPaused: boolean;
  stoppedAtMs: number;
  spend: number;
}

/** Also renews the caller's leases and takes back those that have expired. */
export const heartbeatScript = new RowScript<{ changes: number; configVersion: number; heldIds: number[] }, Heartbeat>(`
local STATES = { '${COUNTED_STATES.join("', '")}' }
for _, id in ipairs(input.heldIds) do
  local row = load(id)
  if row and row.owner == input.process then redis.call('ZADD', key('leases'), now + ${LEASE_MS}, id) end
end
for _, id in ipairs(redis.call('ZRANGEBYSCORE', key('leases'), '-inf', now, 'LIMIT', 0, ${URLS_PER_CALL})) do
  local old, json = load(id)
  local row = cjson.decode(json)
  row.owner = nil
  replace(old, row)
end
local heartbeat = { targets = {}, totals = {}, changes = input.changes, spend = 0, hasMore = continueReleases() }
heartbeat.events = readEvents()
local found = redis.call('ZRANGEBYSCORE', key('changed'), '(' .. input.changes, '+inf', 'WITHSCORES', 'LIMIT', 0, 1000)
for index = 1, #found, 2 do
  local fields, counts = {}, {}
  for at, state in ipairs(STATES) do fields[at] = state .. ' ' .. found[index] end
  for at, count in ipairs(redis.call('HMGET', key('counts'), unpack(fields))) do counts[at] = tonumber(count or 0) end
  table.insert(heartbeat.targets, { name = found[index], counts = counts })
  heartbeat.changes = tonumber(found[index + 1])
end
for at, state in ipairs(STATES) do heartbeat.totals[at] = redis.call('ZCARD', key('list', state)) end
for _, spend in ipairs(redis.call('HVALS', key('spend'))) do heartbeat.spend = heartbeat.spend + spend end
local meta = redis.call('HMGET', key('meta'), 'configVersion', 'paused', 'stoppedAtMs')
heartbeat.configVersion, heartbeat.isPaused, heartbeat.stoppedAtMs = tonumber(meta[1] or 0), meta[2] == '1', tonumber(meta[3] or 0)
if heartbeat.configVersion ~= input.configVersion then heartbeat.config = redis.call('HGET', key('meta'), 'config') end
heartbeat.hasMore = heartbeat.hasMore or #found == 2000 or #heartbeat.events == ${EVENTS_PER_CALL}
heartbeat.leases = redis.call('ZCARD', key('leases'))
heartbeat.isSeeding = redis.call('EXISTS', key('seeding')) == 1
heartbeat.pagesTried = tonumber(redis.call('HGET', key('spent'), 'pages') or 0)
return heartbeat
`);

/** A worker's report of its status. The figures are JSON that only a monitor reads. */
interface WorkerStatus {
  worker: string;
  view: string;
  details: string | null;
  spend: number | null;
  targets: { name: string; view: string }[];
  /** Several workers make the same decision from the same events. Those with one `dedupKey` are kept once. */
  decisions: { dedupKey: string; json: string }[];
}

export const reportStatusScript = new FleetScript<WorkerStatus>(`
redis.call('HSET', key('workers'), input.worker, now .. ' ' .. input.view)
if input.details then redis.call('HSET', key('details'), input.worker, input.details) end
if input.spend then redis.call('HSET', key('spend'), input.worker, input.spend) end
for _, target in ipairs(input.targets) do
  local field = input.worker .. ' ' .. target.name
  redis.call('HSET', key('views'), field, target.view)
  redis.call('ZADD', key('viewed'), redis.call('HINCRBY', key('meta'), 'views', 1), field)
end
for _, decision in ipairs(input.decisions) do
  local firstWorkerKey = key('said', redis.sha1hex(decision.dedupKey))
  if (redis.call('GET', firstWorkerKey) or input.worker) == input.worker then
    redis.call('SET', firstWorkerKey, input.worker, 'PX', 5000)
    redis.call('XADD', key('decisions'), 'MAXLEN', '~', ${KEPT_DECISIONS}, '*', 'decision', decision.json)
  end
end
`);

interface WorkerStatuses {
  nowMs: number;
  workers: { id: string; seenAtMs: number; view: string }[];
  targets: { worker: string; view: string }[];
  views: number;
  decisions: StreamEntry[];
  hasMore: boolean;
}

export const readStatusesScript = new FleetScript<{ views: number; decisionId: string }, WorkerStatuses>(`
local reply = { nowMs = now, workers = {}, targets = {}, decisions = {}, views = input.views }
local workers = redis.call('HGETALL', key('workers'))
for index = 1, #workers, 2 do
  local seenAtMs, view = workers[index + 1]:match('^(%d+) (.*)')
  table.insert(reply.workers, { id = workers[index], seenAtMs = tonumber(seenAtMs), view = view })
end
local found = redis.call('ZRANGEBYSCORE', key('viewed'), '(' .. input.views, '+inf', 'WITHSCORES', 'LIMIT', 0, 1000)
for index = 1, #found, 2 do
  table.insert(reply.targets, { worker = found[index]:match('^%S+'), view = redis.call('HGET', key('views'), found[index]) })
  reply.views = tonumber(found[index + 1])
end
for index, entry in ipairs(redis.call('XRANGE', key('decisions'), '(' .. input.decisionId, '+')) do
  reply.decisions[index] = { id = entry[1], json = entry[2][2] }
end
reply.hasMore = #found == 2000
return reply
`);

export const otherWorkersScript = new FleetScript<{ worker: string }, { hasOthers?: boolean }>(`
local workers = redis.call('HGETALL', key('workers'))
for index = 1, #workers, 2 do
  local seenAtMs, view = workers[index + 1]:match('^(%d+) (.*)')
  local isAtWork = now - seenAtMs <= ${LEASE_MS} and cjson.decode(view).state ~= 'left'
  if isAtWork and workers[index] ~= input.worker then return { hasOthers = true } end
end
`);

export const detailsScript = new Script<Caller, string[]>(`${FLEET_LUA}return redis.call('HVALS', key('details'))`);
