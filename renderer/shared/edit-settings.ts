import { liftedCeilings } from '../../src/protocol/ceilings.ts';
import { messageOf } from '../../src/protocol/errors.ts';
import { plural } from '../../src/protocol/format.ts';
import { applyPatch, type Patch } from '../../src/protocol/patch.ts';
import type { Output } from '../../src/protocol/requests.ts';
import type { Config, TargetOverride } from '../../src/protocol/settings.ts';
import { callEngine } from './bridge.ts';
import { askUser, notify, runAction, useApp } from './store.ts';

const isDirect = ({ proxies }: Config): boolean => !proxies?.length;

/** The engine's copy is the one to keep, since it has names in place of the secrets. */
async function send(patch: Patch, mayGoDirect: boolean): Promise<Output<'edit'>> {
  const edited = await callEngine('edit', { patch, mayGoDirect });
  useApp.setState({ config: (await callEngine('snapshot', {})).config });
  return edited;
}

/** Asks before a site is left without a ceiling. To take one from a fixed pace needs no question: the engine refuses. */
async function mayLiftCeilings(before: Config, after: Config): Promise<boolean> {
  const lifted = liftedCeilings(before, after);
  const [first] = lifted;
  if (!first || lifted.some(({ wasFixed, isFixed }) => wasFixed && isFixed)) return true;
  const subject =
    first.target === null ? 'Each target' : lifted.length > 1 ? plural(lifted.length, 'target') : first.target;
  const text = lifted.some(({ isFixed }) => isFixed)
    ? `${subject} would get requests as fast as they are answered, with no slowing down: a fixed pace runs at the ceiling, and there would be none.`
    : `${subject} would get ever more requests until there is an objection, which can be hundreds a second.`;
  return askUser(
    'Run without a ceiling?',
    `${text} Do this only with servers that you operate.`,
    'Run without a ceiling',
  );
}

/** Changes what the patch names, and offers to take just that back. False if the user thinks better of it. */
export async function edit(patch: Patch, done: string): Promise<boolean> {
  const { config } = useApp.getState();
  const after = applyPatch(config, patch);
  if (!(await mayLiftCeilings(config, after))) return false;
  const { undo, note } = await send(patch, isDirect(after));
  notify(note ? `${done} ${note}` : done, () => send(undo, isDirect(config)));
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
    if (!(await mayLiftCeilings(config, { ...config, targets: { ...config.targets, ...Object.fromEntries(tuned) } })))
      return;
    const { undo } = await callEngine('tune', { targets, override }).catch((error: unknown) => {
      throw new Error(messageOf(error).replace(/^\w+(?= must )/, label));
    });
    undoAll.unshift(...undo);
    notify(done, () => send(undoAll, false));
  });
}
