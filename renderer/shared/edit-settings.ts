import { applyPatch, type Patch } from '../../src/protocol/patch.ts';
import type { Output } from '../../src/protocol/requests.ts';
import type { Config, TargetOverride } from '../../src/protocol/settings.ts';
import { callEngine } from './bridge.ts';
import { notify, runAction, useApp } from './store.ts';

const isDirect = ({ proxies }: Config): boolean => !proxies?.length;

/** The engine's copy is the one to keep, since it has names in place of the secrets. */
async function send(patch: Patch, mayGoDirect: boolean): Promise<Output<'edit'>> {
  const edited = await callEngine('edit', { patch, mayGoDirect });
  useApp.setState({ config: (await callEngine('snapshot', {})).config });
  return edited;
}

/** Changes what the patch names, and offers to take just that back. */
export async function edit(patch: Patch, done: string): Promise<void> {
  const { config } = useApp.getState();
  const { undo, note } = await send(patch, isDirect(applyPatch(config, patch)));
  notify(note ? `${done} ${note}` : done, () => send(undo, isDirect(config)));
}

/** Retunes some targets, or all (null). Calls that share `undoAll` add to it, and are taken back together. */
export function tune(targets: string[] | null, override: TargetOverride, done: string, undoAll: Patch = []): void {
  runAction(async () => {
    undoAll.unshift(...(await callEngine('tune', { targets, override })).undo);
    notify(done, () => send(undoAll, false));
  });
}
