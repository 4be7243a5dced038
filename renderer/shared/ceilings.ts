// The engine takes any pace that a program asks for. These checks keep a person from lifting a ceiling by mistake.
import { plural } from '../../src/protocol/format.ts';
import { type Config, defaultSettings, type Tuning } from '../../src/protocol/settings.ts';
import { askUser } from './store.ts';

interface LiftedCeiling {
  /** Null for the targets that have no settings of their own. */
  target: string | null;
  isFixed: boolean;
}

function paceOf(config: Config, target: string | null): Pick<Tuning, 'mode' | 'maxRate'> {
  return { ...defaultSettings(config.preset), ...config, ...(target !== null && config.targets?.[target]) };
}

/** Where a change of settings takes the ceiling away, or makes a pace fixed that has none. */
function liftedCeilings(before: Config, after: Config): LiftedCeiling[] {
  return [null, ...new Set(Object.keys({ ...before.targets, ...after.targets }))].flatMap((target) => {
    const [old, now] = [paceOf(before, target), paceOf(after, target)];
    const isFixed = now.mode === 'fixed';
    return now.maxRate === null && (old.maxRate !== null || (isFixed && old.mode !== 'fixed'))
      ? { target, isFixed }
      : [];
  });
}

/** For a ceiling's field that was emptied. A fixed pace would then send requests as fast as the site answers. */
export function requireFixedCeilings(before: Config, after: Config): void {
  const lifted = liftedCeilings(before, after).find(({ isFixed }) => isFixed);
  if (!lifted) return;
  throw new Error(
    `Nothing was changed: ${lifted.target ?? 'the crawl'} has a fixed pace, which needs a ceiling to run at. Give a rate, or switch to adaptive first.`,
  );
}

/** Asks before a site is left without a ceiling. With `onlyFixed`, an adaptive pace needs no question. */
export async function mayLiftCeilings(before: Config, after: Config, { onlyFixed = false } = {}): Promise<boolean> {
  const lifted = liftedCeilings(before, after).filter(({ isFixed }) => isFixed || !onlyFixed);
  const [first] = lifted;
  if (!first) return true;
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
