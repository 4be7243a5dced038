import { randomUUID } from 'node:crypto';
import type { RedisConnection } from '../../backend/redis/connection.ts';
import { otherWorkersScript } from '../../backend/redis/fleet-scripts.ts';
import { openFleet } from '../../backend/redis/fleet-store.ts';
import { writeMeta } from '../../collection/meta.ts';
import { applyConfig } from '../../crawl/apply-config.ts';
import type { Run } from '../../crawl/run.ts';
import type { Config } from '../../protocol/settings.ts';
import { mergeConfig } from '../../settings/resolve.ts';
import type { Secrets } from '../../settings/secrets.ts';
import { requireUsable, validateConfig, withEnvironment } from '../validate-config.ts';
import { FleetMember } from './member.ts';
import { fleetSettings, sortSettings } from './own-settings.ts';
import { FleetWorker } from './worker.ts';

/** Workers that are started together come up in any order. */
const WAIT_FOR_FOUNDER_MS = 5000;

export interface JoinRequest {
  name: string;
  given: Config;
  seeds: string[];
  secrets: Secrets;
  /** The collection's last run, which goes on if it was for this same fleet. */
  previous: Run | null;
  newRun(config: Config): Run;
}

/** The first worker back gives parked targets another try, as `resume` does. One that joins others leaves them parked. */
async function unparkIfAlone(member: FleetMember, worker: string): Promise<void> {
  const targets = [...member.parked.keys()];
  if (targets.length === 0 || (await member.store.run(otherWorkersScript, { worker })).hasOthers) return;
  await member.control({ event: { type: 'unpark', targets } });
  member.parked.clear();
}

/** Joins a fleet, after founding it if there are seeds and it is not there yet. */
export async function joinFleet(
  connection: RedisConnection,
  { name, given: typed, seeds, secrets, previous, newRun }: JoinRequest,
): Promise<{ run: Run; worker: FleetWorker }> {
  const named = secrets.extract(typed);
  requireUsable(named, secrets);
  const founding = seeds.length > 0 ? { config: fleetSettings(named) } : null;
  const fleet = await openFleet(connection, name, founding, WAIT_FOR_FOUNDER_MS);
  const given = secrets.extract(typed, fleet.given);
  const earlier = previous?.queues.membership?.fleetId === fleet.id ? previous.queues.membership : null;
  const sorted = sortSettings(given, fleet.given);
  const own = { ...earlier?.own, ...sorted.own };
  const { config: fleetConfig } = await validateConfig(mergeConfig(fleet.config, sorted.changes));
  const config = secrets.extract((await validateConfig({ ...fleet.config, ...own })).config);
  requireUsable({ ...fleetConfig, ...own }, secrets);

  const run = earlier && previous ? previous : newRun(config);
  const { collection, record, queues, settings, log } = run;
  const workerId = earlier?.workerId ?? randomUUID();
  const membership = { runId: record.id, name, fleetId: fleet.id, workerId, own, queued: 0 };
  queues.membership = membership;
  writeMeta(collection.db, 'enlistment', membership);
  applyConfig(run, config);
  const member = new FleetMember(connection, fleet, run);
  await member.heartbeat();

  const { proxies } = withEnvironment(config, [...seeds, ...queues.fleetSeeds.keys()], secrets);
  if (proxies !== config.proxies) own.proxies = proxies;
  const before = settings.current;
  applyConfig(run, secrets.extract({ ...fleetConfig, ...own }));
  if (Object.keys(sorted.changes).length > 0) {
    const nowGiven = mergeConfig(fleet.given, sorted.changes);
    await member.control({ config: JSON.stringify(fleetConfig), given: JSON.stringify(nowGiven) });
    await member.urls.applySettings(before, queues);
  }
  await member.seeder.add(seeds);
  await unparkIfAlone(member, workerId);
  await member.urls.retryRobots(null);
  log.note('run', `Joined fleet "${name}" in Redis at ${connection.address}.`);
  return { run, worker: new FleetWorker(run, member, membership, seeds, await member.heartbeat()) };
}
