import type { Config, TargetOverride } from '../../src/protocol/settings.ts';
import { ask } from './bridge.ts';
import { attempt, notify, useApp } from './store.ts';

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
