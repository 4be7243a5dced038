import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { UsageError } from '../../protocol/errors.ts';
import type { Config, Settings } from '../../protocol/settings.ts';
import type { RedisConnection } from './connection.ts';
import { type Caller, FLEET_LUA, type FleetEvent, Script, type StreamEntry } from './script.ts';

/** Of the keys in Redis. A fleet in a newer one is refused untouched. */
const FORMAT = 1;
const FLEETS_KEY = 'andante:fleets';
const LOOK_AGAIN_MS = 250;

/** All text, as a Redis hash holds it. */
interface Meta {
  id: string;
  format: string;
  foundedAtMs: string;
  /** JSON. It names secrets, and holds none. */
  config: string;
  /** JSON: the settings as a command line last gave them. */
  given: string;
  paused: string;
}

const listScript = new Script<object, string[]>(`return redis.call('SMEMBERS', '${FLEETS_KEY}')`);

/** Returns the fleet, after founding it as `founding` says if there is none. */
const openScript = new Script<
  { fleet: string; founding: Omit<Meta, 'foundedAtMs'> | null },
  { meta?: Meta; nowMs: number }
>(`${FLEET_LUA}
if input.founding and redis.call('EXISTS', key('meta')) == 0 then
  for name, value in pairs(input.founding) do redis.call('HSET', key('meta'), name, value) end
  redis.call('HSET', key('meta'), 'foundedAtMs', now)
  redis.call('SADD', '${FLEETS_KEY}', input.fleet)
end
local fields, meta = redis.call('HGETALL', key('meta')), nil
for index = 1, #fields, 2 do
  meta = meta or {}
  meta[fields[index]] = fields[index + 1]
end
return { meta = meta, nowMs = now }
`);

/** Deletes a fleet's keys, some at each call. The first call takes it away from its members. */
const deleteScript = new Script<{ fleet: string; cursor: string }, { cursor: string }>(`${FLEET_LUA}
redis.call('DEL', key('meta'))
local found = redis.call('SCAN', input.cursor, 'MATCH', prefix .. '*', 'COUNT', 1000)
for _, name in ipairs(found[2]) do redis.call('UNLINK', name) end
if found[1] == '0' then redis.call('SREM', '${FLEETS_KEY}', input.fleet) end
return { cursor = found[1] }
`);

/** A fleet as it was found. */
export interface Fleet {
  name: string;
  id: string;
  foundedAtMs: number;
  config: Config;
  given: Config;
  /** By the server's clock. */
  openedAtMs: number;
}

export async function listFleets(connection: RedisConnection): Promise<string[]> {
  return (await connection.run(listScript, {})).sort();
}

/** Finds the fleet. If there is none, it founds one as `founding` says, or waits up to `patienceMs` for a founder. */
export async function openFleet(
  connection: RedisConnection,
  name: string,
  founding: { config: Config; given?: Config; id?: string; isPaused?: boolean } | null,
  patienceMs = 0,
): Promise<Fleet> {
  if (!/^[\w.-]{1,100}$/.test(name)) {
    throw new UsageError(`"${name}" cannot name a fleet. Use up to 100 letters, digits, dots, dashes and underscores.`);
  }
  const first: Omit<Meta, 'foundedAtMs'> | null = founding && {
    id: founding.id ?? randomUUID(),
    format: String(FORMAT),
    config: JSON.stringify(founding.config),
    given: JSON.stringify(founding.given ?? founding.config),
    paused: founding.isPaused ? '1' : '0',
  };
  const { meta, nowMs } = await connection.run(openScript, { fleet: name, founding: first });
  if (!meta && patienceMs > 0) {
    await sleep(LOOK_AGAIN_MS);
    return openFleet(connection, name, null, patienceMs - LOOK_AGAIN_MS);
  }
  if (!meta) {
    const names = await listFleets(connection);
    const known = names.length > 0 ? `It has ${names.join(', ')}.` : 'It has none.';
    throw new UsageError(
      `Redis at ${connection.address} has no fleet named "${name}". ${known} A worker that is given seeds founds one.`,
    );
  }
  if (Number(meta.format) > FORMAT) {
    throw new Error(
      `Fleet "${name}" has format ${meta.format}, newer than the ${FORMAT} that this Andante knows. Upgrade Andante.`,
    );
  }
  const [config, given] = [JSON.parse(meta.config) as Config, JSON.parse(meta.given) as Config];
  return { name, id: meta.id, foundedAtMs: Number(meta.foundedAtMs), config, given, openedAtMs: nowMs };
}

export async function deleteFleet(connection: RedisConnection, name: string): Promise<void> {
  let cursor = '0';
  do ({ cursor } = await connection.run(deleteScript, { fleet: name, cursor }));
  while (cursor !== '0');
}

/** One process's handle on one fleet's keys. */
export class FleetStore {
  readonly process = randomUUID();
  /** The last fleet event that this process has read. */
  cursor = '0-0';

  constructor(
    readonly connection: RedisConnection,
    readonly fleet: Fleet,
    readonly settings: () => Settings,
    private readonly learn: (event: FleetEvent) => void,
  ) {}

  run<Input extends object, Reply>(
    script: Script<Caller & Input, Reply>,
    input: Omit<Input, keyof Caller>,
    cursor = this.cursor,
  ): Promise<Reply> {
    const caller: Caller = { fleet: this.fleet.name, fleetId: this.fleet.id, process: this.process, cursor };
    return this.connection.run(script, { ...caller, ...input } as Caller & Input);
  }

  /** Hands on each event of the other processes once, whichever replies it arrives in. */
  readEvents(entries: StreamEntry[]): void {
    for (const { id, json } of entries) {
      if (id.localeCompare(this.cursor, 'en', { numeric: true }) <= 0) continue;
      this.cursor = id;
      const event = JSON.parse(json) as FleetEvent & { by: string };
      if (event.by !== this.process) this.learn(event);
    }
  }
}
