import { randomUUID } from 'node:crypto';
import type { RedisConnection } from '../../backend/redis/connection.ts';
import { otherWorkersScript } from '../../backend/redis/fleet-scripts.ts';
import { openFleet } from '../../backend/redis/fleet-store.ts';
import { writeMeta } from '../../collection/meta.ts';
import type { RunState } from '../../crawl/state/run-state.ts';
import { applyConfig, requireMeans, vetConfig, withEnvironment } from '../../crawl/state/steering.ts';
import type { Config } from '../../protocol/settings.ts';
import { mergeConfig } from '../../settings/resolve.ts';
import type { Secrets } from '../../settings/secrets.ts';
import { FleetMember } from './member.ts';
import { fleetSettings, sortSettings } from './own-settings.ts';
import { FleetWorker } from './worker.ts';

/** Workers that are started together come up in any order. */
const WAIT_FOR_FOUNDER_MS = 5000;

interface Enlistment {
  connection: RedisConnection;
  name: string;
  given: Config;
  seeds: string[];
  secrets: Secrets;
  /** The collection's last run, which goes on if it was for this same fleet. */
  previous: RunState | null;
  newRun(config: Config): RunState;
}

/** The first worker back gives parked targets another try, as `resume` does. One that joins others leaves them parked. */
async function unparkIfAlone(member: FleetMember, worker: string): Promise<void> {
  const targets = [...member.parked.keys()];
  if (targets.length === 0 || (await member.store.run(otherWorkersScript, { worker })).hasOthers) return;
  await member.control({ event: { type: 'unpark', targets } });
  member.parked.clear();
}

/** Joins a fleet, after founding it if there are seeds and it is not there yet. */
export async function enlist({
  connection,
  name,
  given: typed,
  seeds,
  secrets,
  previous,
  newRun,
}: Enlistment): Promise<FleetWorker> {
  const named = secrets.extract(typed);
  requireMeans(named, secrets);
  const founding = seeds.length > 0 ? { config: fleetSettings(named) } : null;
  const fleet = await openFleet(connection, name, founding, WAIT_FOR_FOUNDER_MS);
  const given = secrets.extract(typed, fleet.given);
  const earlier = previous?.enlistment?.fleetId === fleet.id ? previous.enlistment : null;
  const sorted = sortSettings(given, fleet.given);
  const own = { ...earlier?.own, ...sorted.own };
  const { config: fleetConfig } = await vetConfig(mergeConfig(fleet.config, sorted.changes));
  const config = secrets.extract((await vetConfig({ ...fleet.config, ...own })).config);
  requireMeans({ ...fleetConfig, ...own }, secrets);

  const state = earlier && previous ? previous : newRun(config);
  const workerId = earlier?.workerId ?? randomUUID();
  state.enlistment = { runId: state.record.id, name, fleetId: fleet.id, workerId, own, queued: 0 };
  writeMeta(state.db, 'enlistment', state.enlistment);
  await applyConfig(state, config);
  const member = new FleetMember(connection, fleet, state);
  await member.heartbeat();

  const { proxies } = withEnvironment(config, [...seeds, ...state.sharedSeeds.keys()], secrets);
  if (proxies !== config.proxies) own.proxies = proxies;
  const before = state.settings;
  await applyConfig(state, secrets.extract({ ...fleetConfig, ...own }));
  if (Object.keys(sorted.changes).length > 0) {
    const nowGiven = mergeConfig(fleet.given, sorted.changes);
    await member.control({ config: JSON.stringify(fleetConfig), given: JSON.stringify(nowGiven) });
    await member.urls.applySettings(before, state);
  }
  await member.seeder.add(seeds);
  await unparkIfAlone(member, workerId);
  await member.urls.retryRobots(null);
  state.note('run', `Joined fleet "${name}" in Redis at ${connection.address}.`);
  return new FleetWorker(member, state.enlistment, seeds, await member.heartbeat());
}
