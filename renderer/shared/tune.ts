import type { Config, TargetOverride } from '../../src/protocol/settings.ts';
import { ask } from './bridge.ts';
import { attempt, notify, useApp } from './store.ts';

/** Applies a whole config, and offers to go back. */
export async function configure(config: Config, done: string): Promise<void> {
  const before = useApp.getState().config;
  await applyConfig(config);
  notify(done, () => applyConfig(before));
}

/** The engine's copy is the one to keep, since it has names in place of the secrets. */
async function applyConfig(config: Config): Promise<void> {
  await ask('configure', { config });
  useApp.setState({ config: (await ask('snapshot', {})).config });
}

/** Retunes some targets, or all (null), and offers to go back to the settings of `before`. */
export function tune(
  targets: string[] | null,
  override: TargetOverride,
  done: string,
  before: Config = useApp.getState().config,
): void {
  attempt(async () => {
    await ask('tune', { targets, override });
    notify(done, () => ask('configure', { config: before }));
  });
}
