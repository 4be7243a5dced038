// The flags that may hold a secret. No error here quotes what was typed.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { Collection, isCollection } from '../collection/collection.ts';
import { lastRun } from '../collection/runs.ts';
import { seedOrigins } from '../collection/urls.ts';
import { Scope } from '../frontier/scope.ts';
import { UsageError } from '../protocol/errors.ts';
import { isSecretHeader, looksLikeCredential } from '../protocol/headers.ts';
import type { Config } from '../protocol/settings.ts';
import { headerProblem, targetName } from '../settings/check-config.ts';
import { readProxies, readProxy } from '../settings/proxy-list.ts';
import { mergeConfig, resolveSettings } from '../settings/resolve.ts';
import { parseSeedUrl } from '../settings/seed-url.ts';
import { readUserFile } from '../settings/text-file.ts';

export interface AccessFlags {
  proxy?: string[];
  proxies?: string;
  header?: string[];
  publicHeader?: string[];
  cookiesFile?: string[];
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

export async function proxiesFrom({ proxy = [], proxies: file }: AccessFlags): Promise<Pick<Config, 'proxies'>> {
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
  const collection = Collection.openForReading(dir);
  try {
    const run = lastRun(collection.db);
    return run ? { ...mergeConfig(run.config, config), seeds: seedOrigins(collection.db, run.id, true) } : config;
  } finally {
    collection.close();
  }
}

function seedTargets(config: Config): string[] {
  const scope = new Scope(resolveSettings(config));
  const urls = (config.seeds ?? []).map(parseSeedUrl).flatMap((seed) => ('url' in seed ? [new URL(seed.url)] : []));
  for (const url of urls) scope.addSeed(url, true);
  return [...new Set(urls.map((url) => scope.targetOf(url)))];
}

/** Lays --header, --public-header and --cookies-file over the targets that they name, or else over those of the seeds. */
export function withTargetFlags(
  config: Config,
  { header = [], publicHeader = [], cookiesFile = [] }: AccessFlags,
  dir?: string,
): Config {
  if (header.length + publicHeader.length + cookiesFile.length === 0) return config;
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
  return { ...config, targets };
}
