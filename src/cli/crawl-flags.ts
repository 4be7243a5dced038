import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { Collection, isCollection } from '../collection/collection.ts';
import { lastRun } from '../collection/runs.ts';
import { seedOrigins } from '../collection/urls.ts';
import { Scope } from '../frontier/scope.ts';
import { UsageError } from '../protocol/errors.ts';
import { isSecretHeader, looksLikeCredential } from '../protocol/headers.ts';
import { type Config, PASSWORD_VARIABLE, thousandsDoubt } from '../protocol/settings.ts';
import { PRESET_NAMES, RENDER_MODES, SCOPES } from '../protocol/settings-schema.ts';
import { checkConfig, headerProblem, targetName } from '../settings/check-config.ts';
import { programPath, readConfigFile } from '../settings/config-file.ts';
import { isOfTarget } from '../settings/cookies-file.ts';
import { readProxies, readProxy } from '../settings/proxy-list.ts';
import { mergeConfig, resolveSettings } from '../settings/resolve.ts';
import { passwordOf } from '../settings/secrets.ts';
import { parseSeedUrl } from '../settings/seed-url.ts';
import { parseLoginUrl } from '../settings/site-sessions.ts';
import { readUserFile } from '../settings/text-file.ts';
import { repeated } from './flags.ts';
import { readSeedFile } from './seeds.ts';

/** The flags that may hold a secret. No error about them quotes what was typed. */
interface AccessFlags {
  proxy?: string[];
  proxies?: string;
  header?: string[];
  publicHeader?: string[];
  cookiesFile?: string[];
  loginUrl?: string[];
  loginUser?: string[];
}

export interface CrawlFlags extends Omit<Config, 'seeds' | 'proxies'>, AccessFlags {
  seeds?: string;
  config?: string;
  json?: boolean;
  holdFamily?: string[];
  releaseFamily?: string[];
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

/** The flags that `crawl` and `resume` share. Most are a config key in kebab case. The caller's own join the first group. */
export function addCrawlFlags(command: Command): Command {
  return command
    .option('--seeds <file>', 'read seeds from a text, CSV or TSV file or a sitemap; - for standard input')
    .option('--config <file>', 'read settings from a YAML or JSON file')
    .option('--json', 'print the summary as JSON')
    .optionsGroup('Pace:')
    .addOption(new Option('--preset <name>', 'the starting values for pace (default: standard)').choices(PRESET_NAMES))
    .option('--rate <r>', 'requests a second at which each target starts', decimal)
    .option('--max-rate <r>', 'the ceiling for each target, in requests a second', orNone(decimal))
    .option('--concurrency <n>', 'requests in flight for each target', amount)
    .option('--refusal-budget <n>', 'the most refusals from a target in any 10 minutes, or "none"', orNone(amount))
    .option('--redis <url>', "share each target's budget with all processes that use this Redis")
    .optionsGroup('Limits:')
    .option('--max-pages <n>', 'stop after trying this many pages; "none" lifts the limit', orNone(amount))
    .option('--max-depth <n>', 'follow links this many steps from a seed', orNone(amount))
    .option('--duration <seconds>', 'stop after this much crawling', orNone(amount))
    .optionsGroup('What to fetch:')
    .addOption(new Option('--scope <scope>', 'which links to follow (default: host)').choices(SCOPES))
    .option('--include <re>', 'follow only links that match (repeatable)', repeated)
    .option('--exclude <re>', 'fetch nothing that matches, but for seeds (repeatable)', repeated)
    .addOption(new Option('--order <order>', 'breadth-first or depth-first (default: bfs)').choices(['bfs', 'dfs']))
    .option('--sitemaps', 'also read the sitemaps that robots.txt names')
    .option('--check-links', 'ask once for each link that leads out of scope, to see whether it works')
    .option('--no-check-links', 'stop doing so')
    .option('--no-requisites', 'do not save images, styles, scripts and fonts')
    .option('--strip-tracking', 'drop tracking and session parameters from links (the default)')
    .option('--no-strip-tracking', 'keep them')
    .option('--everything', 'fetch every family of URLs, also those that bring nothing new')
    .option('--hold-family <pattern>', 'fetch no more of a family that "andante audit" lists (repeatable)', repeated)
    .option('--release-family <pattern>', 'fetch a family whatever it brings (repeatable)', repeated)
    .option('--obey-nofollow', 'follow no links from a page that says nofollow')
    .option('--allow-private', 'follow links to private and loopback addresses')
    .optionsGroup('Rendering:')
    .addOption(new Option('--render <when>', 'run pages in a browser (default: never)').choices(RENDER_MODES))
    .option('--browser <path>', 'the Chrome, Edge or Chromium to render with, or "auto" to find one', (text) =>
      text === 'auto' ? NO_LIMIT : programPath(text),
    )
    .optionsGroup('Identity and login:')
    .option('--user-agent <ua>', 'replace the User-Agent header')
    .option('--contact <url>', "where sites' owners can reach you; sent in the User-Agent")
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
    .option(
      '--login-url <[target=]url>',
      "the login page of the seeds' target, or the named one (repeatable)",
      repeated,
    )
    .option(
      '--login-user <[target=]name>',
      `sign in there as this user, with the password in ${PASSWORD_VARIABLE}`,
      repeated,
    )
    .optionsGroup('Proxies:')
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
    .optionsGroup('Archive:')
    .option('--warc-size <bytes>', 'start a new WARC file at this size (default: 1GB)', bytes)
    .optionsGroup('Options:');
}

export const asFlag = (key: string): string => `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

/** Flags override the config file. Seeds from every source are added together. `lastRunIn` holds the run that is continued or repeated. */
export async function configFrom(
  urls: string[],
  flags: CrawlFlags,
  lastRunIn?: string,
  isResuming = false,
): Promise<{ config: Config; moreSeeds: AsyncIterable<string[]> | string[][] }> {
  const { seeds: seedFile, config: configFile, json: _json, requisites, ...rest } = flags;
  const {
    proxy: _proxy,
    proxies: _proxies,
    header: _header,
    publicHeader: _publicHeader,
    cookiesFile: _cookiesFile,
    loginUrl: _loginUrl,
    loginUser: _loginUser,
    holdFamily: _holdFamily,
    releaseFamily: _releaseFamily,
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
  if (moreSeeds && (flags.header || flags.publicHeader || flags.cookiesFile || flags.loginUrl || flags.loginUser))
    for await (const batch of moreSeeds) listed.push(batch);
  const seeds = typed.concat(listed.flat(), fromFile.seeds ?? []);
  const config = withTargetFlags({ ...mergeConfig(fromFile, given), seeds }, flags, lastRunIn);
  const continuedIn = isResuming || seeds.length === 0 ? lastRunIn : undefined;
  return { config: withFamilyFlags(config, flags, continuedIn), moreSeeds: moreSeeds ?? [] };
}

/** Lays --hold-family and --release-family over the choices in `config` and, under those, in the last run of `dir`. */
function withFamilyFlags(config: Config, { holdFamily = [], releaseFamily = [] }: CrawlFlags, dir?: string): Config {
  if (holdFamily.length + releaseFamily.length === 0) return config;
  const both = holdFamily.find((pattern) => releaseFamily.includes(pattern));
  if (both) throw new UsageError(`${both} cannot be both held and released. Leave out one of the flags.`);
  const odd = [...holdFamily, ...releaseFamily].find((pattern) => !/^[^/\s]+\/(?!\/)/.test(pattern));
  if (odd !== undefined)
    throw new UsageError(
      `"${odd}" is no family's pattern. Give one as "andante audit" lists it, such as 'example.org/tag/*'.`,
    );
  const families = { ...inFull({}, dir).families, ...config.families };
  for (const pattern of holdFamily) families[pattern] = 'hold';
  for (const pattern of releaseFamily) families[pattern] = 'release';
  return { ...config, families };
}

const LISTED_PROBLEMS = 10;

/** A list with a bad line is refused whole, since that line may be the one for the country that matters. */
async function readProxyFile(path: string): Promise<NonNullable<Config['proxies']>> {
  if (/:\/\/|@.*:\d|:\d+:/.test(path))
    throw new UsageError('--proxies takes a file. Give a single proxy with --proxy.');
  const { proxies, problems } = readProxies(await readUserFile(path));
  const lines = problems.slice(0, LISTED_PROBLEMS).map(({ line, reason }) => `${path}, line ${line}: ${reason}`);
  if (lines.length > 0) throw new UsageError(lines.join('\n'));
  if (proxies.length === 0) throw new UsageError(`${path} holds no proxy. Give one on each line.`);
  return proxies;
}

async function proxiesFrom({ proxy = [], proxies: file }: AccessFlags): Promise<Pick<Config, 'proxies'>> {
  if (proxy.length === 0 && file === undefined) return {};
  if (proxy.join() === 'none' && file === undefined) return { proxies: [] };
  const typed = proxy.map((text, index) => {
    const read = readProxy(text);
    if ('problem' in read)
      throw new UsageError(`--proxy${proxy.length > 1 ? `, number ${index + 1}` : ''}: ${read.problem}`);
    return read;
  });
  return { proxies: typed.concat(file === undefined ? [] : await readProxyFile(file)) };
}

/** The config as the run will have it. Without seeds of its own, it continues or repeats the collection's last run. */
function inFull(config: Config, dir: string | undefined): Config {
  if (config.seeds?.length || dir === undefined || !isCollection(dir)) return config;
  using collection = Collection.openForReading(dir);
  const run = lastRun(collection.db);
  return run ? { ...mergeConfig(run.config, config), seeds: seedOrigins(collection.db, run.id, true) } : config;
}

function seedTargets(config: Config): string[] {
  const scope = new Scope(resolveSettings(config));
  const urls = (config.seeds ?? []).map(parseSeedUrl).flatMap((seed) => ('url' in seed ? [new URL(seed.url)] : []));
  for (const url of urls) scope.addSeed(url, true);
  return [...new Set(urls.map((url) => scope.targetOf(url)))];
}

/** Lays --header, --public-header, --cookies-file and the login flags over the targets that they name, or else over those of the seeds. */
export function withTargetFlags(
  config: Config,
  { header = [], publicHeader = [], cookiesFile = [], loginUrl = [], loginUser = [] }: AccessFlags,
  dir?: string,
): Config {
  if ([header, publicHeader, cookiesFile, loginUrl, loginUser].flat().length === 0) return config;
  const full = inFull(config, dir);
  const ofSeeds = seedTargets(full);
  const targets = { ...config.targets };
  const split = (text: string): [target: string | null, rest: string] => {
    const [, name = '', rest = ''] = /^([^=\s/\\:]+|\[[\da-f:]+\])=(.*)$/is.exec(text) ?? [];
    const target = targetName(name);
    return target === null ? [null, text] : [target, rest];
  };
  const chosen = (flag: string, target: string | null, isSecret: boolean): string[] => {
    if (target !== null) return [target];
    if (ofSeeds.length === 1 || (ofSeeds.length > 1 && !isSecret)) return ofSeeds;
    throw new UsageError(`Say which target ${flag} is for, as in ${flag} '${ofSeeds[0] ?? 'example.org'}=…'.`);
  };
  for (const [index, [named, text]] of [...header, ...publicHeader].map(split).entries()) {
    const isPublic = index >= header.length;
    const flag = isPublic ? '--public-header' : '--header';
    const [, name, value = ''] = /^\s*([^:]+?)\s*:\s*(.*?)\s*$/s.exec(text) ?? [];
    if (!name) throw new UsageError(`${flag} needs a name and a value, as in ${flag} 'Accept-Language: de'.`);
    const problem = headerProblem(name, value);
    if (problem) throw new UsageError(`${flag}: ${problem}`);
    if (isPublic && isSecretHeader(name, value, [name]))
      throw new UsageError(`--public-header: this ${name} is a credential. Give it with --header.`);
    const isOther = (other: string): boolean => other.toLowerCase() !== name.toLowerCase();
    for (const target of chosen(flag, named, !isPublic && looksLikeCredential(name, value))) {
      const earlier = { ...full.targets?.[target], ...targets[target] };
      const others = Object.entries(earlier.headers ?? {}).filter(([other]) => isOther(other));
      const own = { ...targets[target], headers: Object.fromEntries([...others, [name, value]]) };
      const marked = (earlier.publicHeaders ?? []).filter(isOther).concat(isPublic ? [name] : []);
      targets[target] = isPublic || earlier.publicHeaders ? { ...own, publicHeaders: marked } : own;
    }
  }
  for (const [named, path] of cookiesFile.map(split)) {
    // name=value is a cookie itself, whose value an error about a missing file would print.
    if (!existsSync(path) && path !== 'none' && (/=/.test(path) || (named !== null && !ofSeeds.includes(named)))) {
      throw new UsageError("--cookies-file names no file. Check the path, or give cookies with --header 'Cookie: …'.");
    }
    for (const target of chosen('--cookies-file', named, true)) {
      targets[target] = { ...targets[target], cookiesFile: path === 'none' ? null : resolve(path) };
    }
  }
  const withLogin: string[] = [];
  for (const [named, text] of loginUrl.map(split)) {
    const url = text === 'none' ? null : parseLoginUrl(text, '--login-url');
    // Of several seeds' targets, the one that the login page is on.
    const own = ofSeeds.find((target) => url && isOfTarget(new URL(url).hostname, target)) ?? null;
    for (const target of chosen('--login-url', named ?? own, true)) {
      targets[target] = { ...targets[target], loginUrl: url, ...(url === null && { loginUser: null }) };
      if (url) withLogin.push(target);
    }
  }
  for (const [named, name] of loginUser.map(split)) {
    if (name === '') throw new UsageError('--login-user needs a name.');
    for (const target of named === null && withLogin.length === 1 ? withLogin : chosen('--login-user', named, true))
      targets[target] = { ...targets[target], loginUser: name, loginPassword: passwordOf({}) };
  }
  if (withLogin.some((target) => !{ ...full.targets?.[target], ...targets[target] }.loginUser))
    throw new UsageError('--login-url needs --login-user. To sign in yourself, in a browser, use "andante login".');
  return { ...config, targets };
}
