import { formatRate } from '../../protocol/format.ts';

const RATE_NAMES: Record<string, string> = { maxRate: 'the ceiling', minRate: 'the floor', rate: 'the starting rate' };

function phrase(key: string, value: unknown): string {
  if (key === 'paused') return value ? 'paused it' : 'resumed it';
  if (key === 'mode') return `switched to ${value} pace`;
  if (key === 'concurrency') return `set the in-flight cap to ${value}`;
  if (key in RATE_NAMES && value !== undefined)
    return `set ${RATE_NAMES[key]} to ${formatRate(value as number | null)}`;
  if (key === 'proxies' && Array.isArray(value)) return `changed the proxies (now ${value.length})`;
  if (key === 'redis' && value) return 'set redis';
  if (value === undefined) return `reset ${key}`;
  return typeof value === 'object' && value !== null ? `changed ${key}` : `set ${key} to ${value ?? 'none'}`;
}

/** A sentence for the decision log, or null when nothing differs. */
export function describeChange(before: object, after: object): string | null {
  const [old, now] = [before as Record<string, unknown>, after as Record<string, unknown>];
  const keys = [...new Set([...Object.keys(old), ...Object.keys(now)])];
  const changed = keys.filter((key) => key !== 'targets' && JSON.stringify(old[key]) !== JSON.stringify(now[key]));
  return changed.length > 0 ? `You ${changed.map((key) => phrase(key, now[key])).join(' and ')}.` : null;
}
