import { type Command, InvalidArgumentError } from 'commander';
import { TIME_HINT, timeRange } from '../analysis/time-range.ts';
import { UsageError } from '../protocol/errors.ts';

/** One end of what a time names, since a date is a whole day. */
export function parseBound(text: string, end: 'firstMs' | 'lastMs'): number {
  const range = timeRange(text);
  if (!range) throw new InvalidArgumentError(TIME_HINT);
  return range[end];
}

export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** What the monitor opens on, in a window or served. */
export interface OpeningFlags {
  demo?: boolean;
  redis?: string;
  name?: string;
}

export interface ServeFlags extends OpeningFlags {
  host?: string;
  port?: number;
  token?: string;
  allowHost?: string[];
}

export const DEFAULT_PORT = 7610;

export function addOpeningFlags(command: Command): Command {
  return command
    .option('--demo', 'start crawling the practice web')
    .option('--redis <url>', 'with --name, watch a fleet in this Redis')
    .option('--name <name>', "the fleet's name")
    .hook('preAction', (own, acting) => {
      const { demo, redis, name } = own.opts<OpeningFlags>();
      if (own !== acting || (redis === undefined && name === undefined)) return;
      if (!redis || !name) throw new UsageError('To watch a fleet, give both --redis URL and --name NAME.');
      if (demo) throw new UsageError('The monitor shows a fleet or the demo. Leave out --demo or --redis.');
    });
}

export function runNumber(text: string): number {
  if (!/^\s*[1-9]\d{0,8}\s*$/.test(text)) throw new InvalidArgumentError('Give a run number, such as 2.');
  return Number(text);
}
