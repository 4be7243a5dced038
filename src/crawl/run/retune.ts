import { UsageError } from '../../protocol/errors.ts';
import type { Config } from '../../protocol/settings.ts';
import type { RunState } from '../state/run-state.ts';
import { applyConfig, requireMeans, warcinfoClaims } from '../state/steering.ts';
import type { Run } from './run.ts';

/** Gives a run vetted settings, whether it is crawling or has ended. Returns the targets whose own overrides changed. */
export async function retuneRun(state: RunState, run: Run | null, config: Config): Promise<string[]> {
  const before = state.record.config;
  if (run) requireMeans(config, state.secrets);
  if (run && (config.redis ?? null) !== (before.redis ?? null)) {
    throw new UsageError('Redis cannot be changed during a crawl. Stop it, change the setting, and resume.');
  }
  const changed = await applyConfig(state, config);
  // `warcinfo` has to be true of the captures after it.
  if (warcinfoClaims(config) !== warcinfoClaims(before)) await run?.writer.closeFile();
  run?.refresh();
  return changed;
}
