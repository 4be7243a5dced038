import { createHash } from 'node:crypto';
import type { NewUrl } from '../../frontier/frontier.ts';

/** How long a slot or a lease outlives the last sign of life from the process that holds it. */
export const LEASE_MS = 10_000;
export const RENEW_EVERY_MS = LEASE_MS / 4;

const PRELUDE = `
local input = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
`;

/** What every script on a fleet's keys is told. */
export interface Caller {
  fleet: string;
  fleetId: string;
  process: string;
  /** The last fleet event that the caller has read. */
  cursor: string;
}

/** Targets that are parked without a reason were parked by the user. */
export type Parking = { type: 'park' | 'unpark'; targets: string[]; reason?: string };

/** An origin's robots.txt has been read, or given up on. */
export interface RobotsEvent {
  type: 'robots';
  origin: string;
  target: string;
  /** By the server's clock. */
  atMs: number;
  state: 'queued' | 'failed' | 'skipped';
  reason?: string;
  file?: { status?: number; base64: string };
}

/** What every member of a fleet has to learn, also one that joins later. They are kept in a stream, in order. */
export type FleetEvent = { type: 'seeds'; seeds: Pick<NewUrl, 'url' | 'hops'>[] } | Parking | RobotsEvent;

export interface StreamEntry {
  id: string;
  json: string;
}

export const EVENTS_PER_CALL = 50;

/** Names a fleet's keys, which docs/fleet.md lists, and writes and reads its events. */
export const FLEET_LUA = `
local prefix = 'andante:fleet:' .. input.fleet .. ':'
local function key(...) return prefix .. table.concat({ ... }, ':') end
local function publish(event)
  event.by, event.atMs = input.process, now
  return redis.call('XADD', key('facts'), '*', 'fact', cjson.encode(event))
end
local function readEvents()
  local events = {}
  for at, entry in ipairs(redis.call('XRANGE', key('facts'), '(' .. input.cursor, '+', 'COUNT', ${EVENTS_PER_CALL})) do
    events[at] = { id = entry[1], json = entry[2][2] }
  end
  return events
end
`;

/** Lua that Redis runs atomically. It sees its argument as `input` and the server's time in ms as `now`. */
export class Script<Input extends object, Reply> {
  readonly source: string;
  readonly digest: string;

  constructor(lua: string) {
    this.source = `${PRELUDE}return cjson.encode((function()\n${lua}\nend)() or {})`;
    this.digest = createHash('sha1').update(this.source).digest('hex');
  }

  /** Lua's JSON reader takes null for a value, and refuses half of a surrogate pair. */
  encode(input: Input): string {
    const json = JSON.stringify(input, (_key, value: unknown) => value ?? undefined);
    return json.replace(/\\(?:\\|ud[89a-f][\da-f]{2})/g, (found) => (found === '\\\\' ? found : '\ufffd'));
  }

  decode(json: string): Reply {
    return withEmptyLists(JSON.parse(json)) as Reply;
  }
}

/** A script on one fleet's keys. It fails if that fleet has been deleted, or founded anew. */
export class FleetScript<Input extends object, Reply = unknown> extends Script<Caller & Input, Reply> {
  constructor(lua: string) {
    super(`${FLEET_LUA}if redis.call('HGET', key('meta'), 'id') ~= input.fleetId then error('NOFLEET') end\n${lua}`);
  }
}

/** Lua writes an empty list as an empty object. No reply has a use for one of those. */
function withEmptyLists(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  const [fields, keys] = [value as Record<string, unknown>, Object.keys(value)];
  for (const key of keys) fields[key] = withEmptyLists(fields[key]);
  return keys.length > 0 ? value : [];
}
