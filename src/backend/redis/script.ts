import { createHash } from 'node:crypto';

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

export const EVENTS_PER_CALL = 50;

/** Names a fleet's keys, which docs/fleet.md lists, and writes and reads its events. */
export const FLEET_LUA = `
local prefix = 'andante:fleet:' .. input.fleet .. ':'
local function key(...) return prefix .. table.concat({ ... }, ':') end
local function requireFleet()
  if redis.call('HGET', key('meta'), 'id') ~= input.fleetId then error('NOFLEET') end
end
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

  constructor(...parts: string[]) {
    this.source = `${PRELUDE}return cjson.encode((function()\n${parts.join('\n')}\nend)() or {})`;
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

/** Lua writes an empty list as an empty object. No reply has a use for one of those. */
function withEmptyLists(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  const [fields, keys] = [value as Record<string, unknown>, Object.keys(value)];
  for (const key of keys) fields[key] = withEmptyLists(fields[key]);
  return keys.length > 0 ? value : [];
}
