import { messageOf } from '../../src/protocol/errors.ts';
import { applyPatch, type Patch } from '../../src/protocol/patch.ts';
import type { Output } from '../../src/protocol/requests.ts';
import type { Config, TargetOverride } from '../../src/protocol/settings.ts';
import { callEngine } from './bridge.ts';
import { mayLiftCeilings, requireFixedCeilings } from './ceilings.ts';
import { askUser, notify, runAction, useApp } from './store.ts';

const isDirect = ({ proxies }: Config): boolean => !proxies?.length;

/** The engine's copy is the one to keep, since it has names in place of the secrets. */
async function send(patch: Patch, mayGoDirect: boolean): Promise<Output<'edit'>> {
  const edited = await callEngine('edit', { patch, mayGoDirect });
  useApp.setState({ config: (await callEngine('snapshot', {})).config });
  return edited;
}

/** Going back to an adaptive pace with no ceiling is what the user had, and needs no question. */
async function takeBack(undo: Patch, mayGoDirect: boolean): Promise<void> {
  const { config } = useApp.getState();
  if (await mayLiftCeilings(config, applyPatch(config, undo), { onlyFixed: true })) await send(undo, mayGoDirect);
}

/** Changes what the patch names, and offers to take just that back. False if the user thinks better of it. */
export async function edit(patch: Patch, done: string): Promise<boolean> {
  const { config } = useApp.getState();
  const after = applyPatch(config, patch);
  if (!(await mayLiftCeilings(config, after))) return false;
  const { undo, note } = await send(patch, isDirect(after));
  notify(note ? `${done} ${note}` : done, () => takeBack(undo, isDirect(config)));
  return true;
}

/**
 * Retunes some targets. Calls that share `undoAll` add to it, and are taken back together. An error calls the setting
 * by its `label`, and not by its key.
 */
export function tune(
  targets: string[],
  override: TargetOverride,
  done: string,
  { undoAll = [], label = 'The ceiling' }: { undoAll?: Patch; label?: string } = {},
): void {
  runAction(async () => {
    const { config } = useApp.getState();
    const caution =
      'Pages that the site has asked crawlers to leave will be fetched. Do this only with its permission; it is recorded in the WARC files.';
    if (override.ignoreRobots && !(await askUser('Ignore robots.txt?', caution, 'Ignore it'))) return;
    const tuned = targets.map((name) => [name, { ...config.targets?.[name], ...override }]);
    const after = { ...config, targets: { ...config.targets, ...Object.fromEntries(tuned) } };
    if (override.maxRate === null) requireFixedCeilings(config, after);
    if (!(await mayLiftCeilings(config, after))) return;
    const { undo } = await callEngine('tune', { targets, override }).catch((error: unknown) => {
      throw new Error(messageOf(error).replace(/^\w+(?= must )/, label));
    });
    undoAll.unshift(...undo);
    notify(done, () => takeBack(undoAll, false));
  });
}
