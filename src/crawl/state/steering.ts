import { ruleProblem } from '../../inspect/rules.ts';
import { UsageError } from '../../protocol/errors.ts';
import { applyPatch } from '../../protocol/patch.ts';
import type { Input } from '../../protocol/requests.ts';
import type { Config, TargetOverride } from '../../protocol/settings.ts';
import { headerProblem } from '../../settings/check-access.ts';
import { checkConfig } from '../../settings/check-config.ts';
import { readCookiesFile } from '../../settings/cookies-file.ts';
import { environmentProxies } from '../../settings/proxy-environment.ts';
import { mergeConfig, overrideOf } from '../../settings/resolve.ts';
import type { Secrets } from '../../settings/secrets.ts';
import { parseSeedUrl } from '../../settings/seed-url.ts';
import { isRedisUrl } from '../../settings/server-urls.ts';
import { systemClock } from '../../system/clock.ts';
import { trustContext } from '../../transport/connector.ts';
import { describeChange } from './describe-change.ts';
import type { RunState } from './run-state.ts';
import { vantagePoints } from './warcinfo.ts';

/** Checks what the schema cannot. Takes out the seeds, which the frontier keeps. Secrets are still written out. */
export async function vetConfig(input: unknown): Promise<{ config: Config; seeds: string[] }> {
  const { seeds = [], ...config } = checkConfig(input);
  trustContext(config.caFile ?? null);
  const rules = [config, ...Object.values(config.targets ?? {})].flatMap((holder) => holder.rules ?? []);
  for (const rule of rules) {
    const problem = await ruleProblem(rule);
    if (problem) throw new UsageError(`rules: ${problem}`);
  }
  const urls = seeds.map((seed, index) => {
    const parsed = parseSeedUrl(seed);
    if ('problem' in parsed) throw new UsageError(`Seed ${index + 1}: ${parsed.problem}`);
    return parsed.url;
  });
  return { config, seeds: urls };
}

/** The config of a new run, with what the environment adds to it. */
export function withEnvironment(config: Config, seeds: string[], secrets: Secrets): Config {
  const proxies = config.proxies ? [] : environmentProxies(secrets.environment, seeds);
  return proxies.length > 0 ? secrets.extract({ ...config, proxies }, config) : config;
}

/** Throws unless all that a run needs from outside its collection is at hand. */
export function requireMeans(config: Config, secrets: Secrets): void {
  secrets.require(config);
  const { redis, proxies = [], pricePerGb = null, maxSpend, targets = {} } = config;
  if (redis && !isRedisUrl(secrets.reveal(redis))) throw new UsageError('redis must be a redis:// or rediss:// URL.');
  if (maxSpend && pricePerGb === null && proxies.some((proxy) => proxy.pricePerGb === undefined)) {
    throw new UsageError('A spending cap needs a price for every proxy. Set pricePerGb (--price-per-gb).');
  }
  for (const [target, { headers = {}, cookiesFile }] of Object.entries(targets)) {
    if (cookiesFile) readCookiesFile(cookiesFile, target);
    for (const [name, text] of Object.entries(headers)) {
      const problem = headerProblem(name, secrets.fill(text).trim());
      if (problem) throw new UsageError(`The headers of ${target}: ${problem}`);
    }
  }
}

/** A client that saw another proxy left did not mean to go direct, so that needs its word. */
export function withPatch(config: Config, { patch, mayGoDirect }: Input<'edit'>): Config {
  const patched = applyPatch(config, patch);
  if (config.proxies?.length && !patched.proxies?.length && !mayGoDirect) {
    throw new UsageError(
      'Nothing was changed: no proxy would be left, and requests would go direct. If you mean that, remove the last one on the Exits screen.',
    );
  }
  return patched;
}

/** The config with `override` laid over the named targets, or with null, over what all targets share. */
export function withTuning(config: Config, targets: string[] | null, override: TargetOverride): Config {
  if (targets !== null) {
    const named = { ...config.targets };
    for (const name of targets) named[name] = mergeConfig(named[name] ?? {}, override);
    return { ...config, targets: named };
  }
  // "For all" means all, so the targets' own values for these keys give way.
  const others = Object.entries(config.targets ?? {}).map(([name, own]) => [
    name,
    Object.fromEntries(Object.entries(own).filter(([key]) => !(key in override))),
  ]);
  return { ...mergeConfig(config, override), targets: Object.fromEntries(others) };
}

/** Applies and logs new settings. Returns the targets whose own overrides changed. */
export async function applyConfig(state: RunState, config: Config): Promise<string[]> {
  const [before, beforeSettings] = [state.record.config, state.settings];
  state.reconfigure(config);
  const text = describeChange(before, config);
  if (text) state.note('user', text);
  if (before.proxies?.length && !config.proxies?.length) {
    state.note('warning', "You removed the last proxy. Requests now go direct, from this machine's own address.");
  }
  const changed: string[] = [];
  for (const target of new Set([...Object.keys(before.targets ?? {}), ...Object.keys(config.targets ?? {})])) {
    const [old, now] = [overrideOf(beforeSettings, target), overrideOf(state.settings, target)];
    const targetText = describeChange(old, now);
    if (!targetText) continue;
    changed.push(target);
    state.note('user', targetText, target);
    if (Boolean(old.ignoreRobots) === Boolean(now.ignoreRobots)) continue;
    const seconds = now.ignoreRobots ? 0 : state.robots.crawlDelaySeconds(target);
    await state.limiter.report([{ type: 'crawl-delay', target, seconds }], systemClock.nowMs());
  }
  return changed;
}

/** What a `warcinfo` record states and a change of settings can make untrue. */
export function warcinfoClaims({ targets = {}, proxies = [] }: Config): string {
  const ignoring = Object.keys(targets).filter((name) => targets[name]?.ignoreRobots);
  return JSON.stringify([ignoring.sort(), vantagePoints(proxies)]);
}
