import type { HiddenLimit, LimitAnswer } from '../../src/demo/limits.ts';
import type { PaceMemory } from '../../src/pacing/limiter.ts';
import type { Config } from '../../src/protocol/settings.ts';
import { Simulation } from '../support/simulation.ts';

export const reply = (status = 200, headers: Record<string, string> = {}, delayMs = 0): LimitAnswer => ({
  status,
  headers: Object.entries(headers),
  challenge: false,
  delayMs,
});

/** A host that answers 200 unless the script, given the time and the request's number, says otherwise. */
export function scripted(script: (seconds: number, count: number) => LimitAnswer | false = () => false): HiddenLimit {
  let count = 0;
  return { answer: (nowMs) => script(nowMs / 1000, ++count) || reply() };
}

export const oneSite = (limit: HiddenLimit, config: Config = {}, memory: PaceMemory = {}) =>
  new Simulation({ site: { limit } }, config, { memories: { site: memory } });

export const cuts = ({ decisions }: Simulation) => decisions.filter(({ kind }) => kind === 'cut');
export const refusals = ({ exchanges }: Simulation) => exchanges.filter(({ answer }) => answer.status !== 200);
export const gapsOf = (timesMs: number[]) => timesMs.slice(1).map((atMs, index) => atMs - (timesMs[index] as number));

/** What a new process would read back from the database. */
export const memoryOf = (simulation: Simulation): PaceMemory =>
  JSON.parse(JSON.stringify(simulation.limiter.memory('site', simulation.clock.now)));
