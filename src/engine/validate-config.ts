import { setTimeout as sleep } from 'node:timers/promises';
import { findBrowser } from '../browser/find-browser.ts';
import { applyConfig } from '../crawl/apply-config.ts';
import type { Crawler } from '../crawl/crawler.ts';
import { reviewEndedRun, targetsWithNewRules } from '../crawl/rule-review.ts';
import type { Run } from '../crawl/run.ts';
import { ruleProblem } from '../inspect/rules.ts';
import { UsageError } from '../protocol/errors.ts';
import type { Config } from '../protocol/settings.ts';
import { checkConfig, headerProblem } from '../settings/check-config.ts';
import { readCookiesFile } from '../settings/cookies-file.ts';
import { environmentProxies } from '../settings/proxy-environment.ts';
import { rendersAny } from '../settings/resolve.ts';
import type { Secrets } from '../settings/secrets.ts';
import { parseSeedUrl } from '../settings/seed-url.ts';
import { isRedisUrl } from '../settings/server-urls.ts';
import { readCaFile } from '../transport/trust.ts';

/** How long an edit waits to answer with what its rules made of the saved pages. */
const REVIEW_WAIT_MS = 2000;

/** Checks what the schema cannot. Takes out the seeds, which the frontier keeps. Secrets are still written out. */
export async function validateConfig(input: unknown): Promise<{ config: Config; seeds: string[] }> {
  const { seeds = [], ...config } = checkConfig(input);
  readCaFile(config.caFile ?? null);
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
export function requireUsable(config: Config, secrets: Secrets): void {
  secrets.require(config);
  if (rendersAny(config)) findBrowser(config.browser ?? null);
  const { redis, proxies = [], pricePerGb = null, maxSpend, targets = {} } = config;
  if (redis && !isRedisUrl(secrets.reveal(redis))) throw new UsageError('redis must be a redis:// or rediss:// URL.');
  if (maxSpend && pricePerGb === null && proxies.some((proxy) => proxy.pricePerGb === undefined)) {
    throw new UsageError('A spending cap needs a price for every proxy. Set pricePerGb (--price-per-gb).');
  }
  for (const [target, { headers = {}, cookiesFile, loginUrl, loginUser }] of Object.entries(targets)) {
    if (loginUser && !loginUrl)
      throw new UsageError(`Signing in to ${target} needs the URL of its login page. Set loginUrl (--login-url).`);
    if (cookiesFile) readCookiesFile(cookiesFile, target);
    for (const [name, text] of Object.entries(headers)) {
      const problem = headerProblem(name, secrets.fill(text).trim());
      if (problem) throw new UsageError(`The headers of ${target}: ${problem}`);
    }
  }
}

/**
 * Gives a run validated settings, whether it is crawling or has ended. `changed` are the targets whose own overrides
 * changed, and `note` tells what new rules made of the saved pages.
 */
export async function reconfigure(
  run: Run,
  crawler: Crawler | null,
  config: Config,
): Promise<{ changed: string[]; note?: string }> {
  if (crawler) requireUsable(config, run.secrets);
  if (crawler && (config.redis ?? null) !== run.settings.current.redis)
    throw new UsageError('Redis cannot be changed during a crawl. Stop it, change the setting, and resume.');
  const before = run.settings.current;
  const changed = applyConfig(run, config);
  const hasNewRules = !run.queues.membership && targetsWithNewRules(before, run.settings.current)?.length !== 0;
  const review = hasNewRules ? crawler?.reviewRules() : undefined;
  await crawler?.refresh();
  if (!hasNewRules) return { changed };
  if (!review) return { changed, note: await reviewEndedRun(run) };
  const note = await Promise.race([review, sleep(REVIEW_WAIT_MS, null, { ref: false })]);
  return {
    changed,
    note: note ?? 'The saved pages are being tried against the rules. The log will say how many fail.',
  };
}
