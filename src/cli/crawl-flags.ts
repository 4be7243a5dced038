import { type Command, InvalidArgumentError, Option } from 'commander';
import { UsageError } from '../protocol/errors.ts';
import { type Config, PRESET_NAMES, SCOPES, thousandsDoubt } from '../protocol/settings.ts';
import { checkConfig } from '../settings/check-config.ts';
import { readConfigFile } from '../settings/config-file.ts';
import { mergeConfig } from '../settings/resolve.ts';
import { parseSeedUrl } from '../settings/seed-url.ts';
import { type AccessFlags, proxiesFrom, withTargetFlags } from './access-flags.ts';
import { repeated } from './flags.ts';
import { readSeedFile } from './seeds.ts';

export interface CrawlFlags extends Omit<Config, 'seeds' | 'proxies'>, AccessFlags {
  seeds?: string;
  config?: string;
  json?: boolean;
}

const BYTES_PER_UNIT: Record<string, number> = { '': 1, k: 1e3, m: 1e6, g: 1e9, ki: 2 ** 10, mi: 2 ** 20, gi: 2 ** 30 };

function decimal(text: string): number {
  if (!/^-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text.trim()))
    throw new InvalidArgumentError('Give a number, such as 10 or 0.5.');
  return Number(text);
}

/** A count, a time or a sum, in which a point may be meant to mark thousands. */
function amount(text: string): number {
  const doubt = thousandsDoubt('', text.trim());
  if (doubt) throw new InvalidArgumentError(doubt);
  return decimal(text);
}

/** Stands for null, which commander would turn into an empty string. */
const NO_LIMIT = Symbol('none');

const orNone =
  (parse: (text: string) => number) =>
  (text: string): number | typeof NO_LIMIT =>
    text === 'none' ? NO_LIMIT : parse(text);

function bytes(text: string): number {
  const [, size, unit = ''] = /^([\d.]+)\s*([kmg]i?)?b?$/i.exec(text.trim()) ?? [];
  if (size === undefined) throw new InvalidArgumentError('Give a size, such as 500000 or 100MB.');
  return Math.round((unit ? decimal(size) : amount(size)) * (BYTES_PER_UNIT[unit.toLowerCase()] ?? 1));
}

/** The flags that `crawl` and `resume` share. Most are a config key in kebab case. */
export function addCrawlFlags(command: Command): Command {
  return command
    .option('--seeds <file>', 'read seeds from a text, CSV or TSV file or a sitemap; - for standard input')
    .option('--config <file>', 'read settings from a YAML or JSON file')
    .addOption(new Option('--preset <name>', 'the starting values for pace (default: standard)').choices(PRESET_NAMES))
    .option('--rate <r>', 'requests a second at which each target starts', decimal)
    .option('--max-rate <r>', 'the ceiling for each target, in requests a second', orNone(decimal))
    .option('--concurrency <n>', 'requests in flight for each target', amount)
    .option('--max-pages <n>', 'stop after trying this many pages; "none" lifts the limit', orNone(amount))
    .option('--max-depth <n>', 'follow links this many steps from a seed', orNone(amount))
    .option('--duration <seconds>', 'stop after this much crawling', orNone(amount))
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
    .option(
      '--proxy <url>',
      'go out by this proxy, such as "socks5://user:pass@host:1080 label=a country=de" (repeatable); "none" goes direct',
      repeated,
    )
    .option('--proxies <file>', 'read proxies from a list, one a line')
    .option('--exit-rate <r>', 'the ceiling from one exit to one target, in requests a second', orNone(decimal))
    .option('--sticky-seconds <n>', 'keep one exit and cookie jar for each target for this long', orNone(amount))
    .option('--sticky-requests <n>', 'keep one exit and cookie jar for this many requests', orNone(amount))
    .option('--price-per-gb <price>', 'what a gigabyte costs through the proxies', orNone(decimal))
    .option('--max-spend <sum>', 'stop once the proxies have cost this much', orNone(amount))
    .option(
      '--header <[target=]name: value>',
      "a request header for the seeds' target, or the named one (repeatable)",
      repeated,
    )
    .option(
      '--public-header <[target=]name: value>',
      'as --header, for one that is no secret and may be archived',
      repeated,
    )
    .option(
      '--cookies-file <[target=]file>',
      "a cookies.txt for the seeds' target, or the named one (repeatable)",
      repeated,
    )
    .option('--redis <url>', "share each target's budget with all processes that use this Redis")
    .option('--json', 'print the summary as JSON');
}

const asFlag = (key: string): string => `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

/** Flags override the config file. Seeds from every source are added together. `lastRunIn` holds the run that is continued or repeated. */
export async function configFrom(
  urls: string[],
  flags: CrawlFlags,
  lastRunIn?: string,
): Promise<{ config: Config; moreSeeds: AsyncIterable<string[]> | string[][] }> {
  const { seeds: seedFile, config: configFile, json: _json, requisites, ...rest } = flags;
  const {
    proxy: _proxy,
    proxies: _proxies,
    header: _header,
    publicHeader: _publicHeader,
    cookiesFile: _cookiesFile,
    ...plain
  } = rest;
  const lifted = Object.entries(plain).map(([key, value]: [string, unknown]) => [
    key,
    value === NO_LIMIT ? null : value,
  ]);
  const values = { ...Object.fromEntries(lifted), ...(await proxiesFrom(flags)) };
  const given = checkConfig(requisites === false ? { ...values, requisites } : values, asFlag);
  const fromFile = configFile === undefined ? {} : await readConfigFile(configFile);
  const typed = urls.map((text) => {
    const parsed = parseSeedUrl(text);
    if ('url' in parsed) return parsed.url;
    throw new UsageError(`"${text.replace(/^(\w+:\/\/)?.*@/s, '$1')}" cannot be crawled. ${parsed.problem}`);
  });
  const moreSeeds = seedFile === undefined ? null : readSeedFile(seedFile);
  const listed = [(await moreSeeds?.next())?.value ?? []];
  // These flags go to the seeds' targets, so they need to see them all.
  if (moreSeeds && (flags.header || flags.publicHeader || flags.cookiesFile))
    for await (const batch of moreSeeds) listed.push(batch);
  const seeds = typed.concat(listed.flat(), fromFile.seeds ?? []);
  const config = await withTargetFlags({ ...mergeConfig(fromFile, given), seeds }, flags, lastRunIn);
  return { config, moreSeeds: moreSeeds ?? [] };
}
