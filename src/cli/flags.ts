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

export interface ListenFlags {
  host?: string;
  port?: number;
  token?: string;
  allowHost?: string[];
}

export interface ServeFlags extends OpeningFlags, ListenFlags {
  resume?: boolean;
}

export const DEFAULT_PORT = 7610;

export function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('It must be a whole number from 0 to 65535.');
}

export function addListenFlags(command: Command): Command {
  return command
    .option('--host <address>', 'the address to listen on (default: 127.0.0.1)')
    .option('--port <number>', `the port; 0 takes any (default: ${DEFAULT_PORT}, or any if that is taken)`, parsePort)
    .option('--token <token>', 'what clients must present (default: ANDANTE_TOKEN, or a random one)')
    .option(
      '--allow-host <name>',
      'a further name to answer to, such as that of a reverse proxy (repeatable)',
      repeated,
    );
}

export type MonitorFlags = ListenFlags & { serve?: boolean };

/** For the commands that crawl. */
export function addMonitorFlags(command: Command): Command {
  return addListenFlags(
    command
      .optionsGroup('Browser monitor:')
      .option('--serve', 'offer the monitor to browsers for as long as the crawl runs'),
  );
}

/** Parts the flags of `addMonitorFlags` from the others. They are undefined without --serve. */
export function splitMonitorFlags<Flags extends MonitorFlags>({
  serve,
  host,
  port,
  token,
  allowHost,
  ...others
}: Flags): [Omit<Flags, keyof MonitorFlags>, ListenFlags | undefined] {
  const listen = { host, port, token, allowHost };
  if (!serve && Object.values(listen).some((value) => value !== undefined))
    throw new UsageError('--host, --port, --token and --allow-host are for the browser monitor. Add --serve.');
  return [others, serve ? listen : undefined];
}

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
