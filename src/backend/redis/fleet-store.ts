import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { UsageError } from '../../protocol/errors.ts';
import type { Config, Settings } from '../../protocol/settings.ts';
import type { RedisConnection } from './connection.ts';
import { type FleetEvent, FleetEventReader } from './fleet-events.ts';
import { deleteScript, listFleetsScript, type Meta, openScript } from './fleet-scripts.ts';
import type { Caller, Script } from './script.ts';

/** Of the keys in Redis. A fleet in a newer one is refused untouched. */
const FORMAT = 1;
const LOOK_AGAIN_MS = 250;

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
  return (await connection.run(listFleetsScript, {})).sort();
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
  readonly events: FleetEventReader;

  constructor(
    readonly connection: RedisConnection,
    readonly fleet: Fleet,
    readonly settings: () => Settings,
    learn: (event: FleetEvent) => void,
  ) {
    this.events = new FleetEventReader(this.process, learn);
  }

  run<Input extends Caller, Reply>(
    script: Script<Input, Reply>,
    input: Omit<Input, keyof Caller> & Partial<Caller>,
  ): Promise<Reply> {
    const caller: Caller = {
      fleet: this.fleet.name,
      fleetId: this.fleet.id,
      process: this.process,
      cursor: this.events.cursor,
    };
    return this.connection.run(script, { ...caller, ...input } as Input);
  }
}
