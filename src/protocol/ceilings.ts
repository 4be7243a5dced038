import { type Config, defaultSettings, type Tuning } from './settings.ts';

interface LiftedCeiling {
  /** Null for the targets that have no settings of their own. */
  target: string | null;
  wasFixed: boolean;
  isFixed: boolean;
}

function paceOf(config: Config, target: string | null): Pick<Tuning, 'mode' | 'maxRate'> {
  return { ...defaultSettings(config.preset), ...config, ...(target !== null && config.targets?.[target]) };
}

/** Where a change of settings takes the ceiling away, or makes a pace fixed that has none. */
export function liftedCeilings(before: Config, after: Config): LiftedCeiling[] {
  return [null, ...new Set(Object.keys({ ...before.targets, ...after.targets }))].flatMap((target) => {
    const [old, now] = [paceOf(before, target), paceOf(after, target)];
    const [wasFixed, isFixed] = [old.mode === 'fixed', now.mode === 'fixed'];
    return now.maxRate === null && (old.maxRate !== null || (isFixed && !wasFixed))
      ? { target, wasFixed, isFixed }
      : [];
  });
}
