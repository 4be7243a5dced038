import { type Command, InvalidArgumentError, Option } from 'commander';
import { UsageError } from '../protocol/errors.ts';
import { type Config, PRESET_NAMES, SCOPES } from '../protocol/settings.ts';
import { checkConfig } from '../settings/check-config.ts';
import { readConfigFile } from '../settings/config-file.ts';
import { mergeConfig } from '../settings/resolve.ts';
import { parseSeedUrl } from '../settings/seed-url.ts';
import { readSeedFile } from './seeds.ts';

export interface CrawlFlags extends Omit<Config, 'seeds'> {
  seeds?: string;
  config?: string;
  json?: boolean;
}

const BYTES_PER_UNIT: Record<string, number> = { '': 1, k: 1e3, m: 1e6, g: 1e9, ki: 2 ** 10, mi: 2 ** 20, gi: 2 ** 30 };

function number(text: string): number {
  if (!/^-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text.trim()))
    throw new InvalidArgumentError('Give a number, such as 10 or 0.5.');
  return Number(text);
}

function limit(text: string): number | null {
  return text === 'none' ? null : number(text);
}

function bytes(text: string): number {
  const [, amount, unit = ''] = /^([\d.]+)\s*([kmg]i?)?b?$/i.exec(text.trim()) ?? [];
  if (amount === undefined) throw new InvalidArgumentError('Give a size, such as 500000 or 100MB.');
  return Math.round(number(amount) * (BYTES_PER_UNIT[unit.toLowerCase()] ?? 1));
}

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** The flags that `crawl` and `resume` share. Each is a config key in kebab case. */
export function addCrawlFlags(command: Command): Command {
  return command
    .option('--seeds <file>', 'read seeds from a text, CSV or TSV file; - for standard input')
    .option('--config <file>', 'read settings from a YAML or JSON file')
    .addOption(new Option('--preset <name>', 'the starting values for pace (default: standard)').choices(PRESET_NAMES))
    .option('--rate <r>', 'requests a second at which each target starts', number)
    .option('--max-rate <r>', 'the ceiling for each target, in requests a second', limit)
    .option('--concurrency <n>', 'requests in flight for each target', number)
    .option('--max-pages <n>', 'stop after trying this many pages; "none" lifts the limit', limit)
    .option('--max-depth <n>', 'follow links this many steps from a seed', limit)
    .option('--duration <seconds>', 'stop after this much crawling', limit)
    .addOption(new Option('--order <order>', 'breadth-first or depth-first (default: bfs)').choices(['bfs', 'dfs']))
    .addOption(new Option('--scope <scope>', 'which links to follow (default: host)').choices(SCOPES))
    .option('--include <re>', 'follow only links that match (repeatable)', repeated)
    .option('--exclude <re>', 'fetch nothing that matches (repeatable)', repeated)
    .option('--sitemaps', 'also read the sitemaps that robots.txt names')
    .option('--no-requisites', 'do not save images, styles, scripts and fonts')
    .option('--strip-tracking', 'drop tracking and session parameters from links')
    .option('--allow-private', 'follow links to private and loopback addresses')
    .option('--user-agent <ua>', 'replace the User-Agent header')
    .option('--contact <url>', "where sites' owners can reach you; sent in the User-Agent")
    .option('--warc-size <bytes>', 'start a new WARC file at this size (default: 1GB)', bytes)
    .option('--json', 'print the summary as JSON');
}

const asFlag = (key: string): string => `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

/** Flags override the config file. Seeds from every source are added together. */
export async function configFrom(urls: string[], flags: CrawlFlags): Promise<Config> {
  const { seeds: seedFile, config: configFile, json: _json, requisites, ...values } = flags;
  const given = checkConfig(requisites === false ? { ...values, requisites } : values, asFlag);
  const fromFile = configFile === undefined ? {} : await readConfigFile(configFile);
  const typed = urls.map((text) => {
    const parsed = parseSeedUrl(text);
    if ('url' in parsed) return parsed.url;
    throw new UsageError(`"${text.replace(/[^/\s]*@/, '')}" cannot be crawled. ${parsed.problem}`);
  });
  const listed = seedFile === undefined ? [] : await readSeedFile(seedFile);
  return { ...mergeConfig(fromFile, given), seeds: typed.concat(listed, fromFile.seeds ?? []) };
}
