import { InvalidArgumentError } from 'commander';
import { TIME_HINT, timeRange } from '../analysis/time-range.ts';

/** One end of what a time names, since a date is a whole day. */
export function parseBound(text: string, end: 'firstMs' | 'lastMs'): number {
  const range = timeRange(text);
  if (!range) throw new InvalidArgumentError(TIME_HINT);
  return range[end];
}

export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];
