import type { TargetOverride } from '../../src/protocol/settings.ts';
import { ask } from './bridge.ts';
import { attempt, notify, useApp } from './store.ts';

/** Retunes some targets, or all (null), and offers to take it back. */
export function tune(targets: string[] | null, override: TargetOverride, done: string): void {
  const { config } = useApp.getState();
  attempt(async () => {
    await ask('tune', { targets, override });
    notify(done, () => ask('configure', { config }));
  });
}
