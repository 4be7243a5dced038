import { tmpdir } from 'node:os';
import { CapturePipeline } from '../capture/capture.ts';
import { newSessionId, Permits } from '../capture/permits.ts';
import { parseRobots, type RobotsRules } from '../frontier/robots-rules.ts';
import { inspect } from '../inspect/inspect.ts';
import { ExitLimiter } from '../pacing/exits/exit-limiter.ts';
import { LocalLimiter } from '../pacing/local-limiter.ts';
import { messageOf } from '../protocol/errors.ts';
import type { Output } from '../protocol/requests.ts';
import type { Config, Settings } from '../protocol/settings.ts';
import { isRefusal } from '../protocol/verdicts.ts';
import { overrideOf, resolveSettings, targetSettings } from '../settings/resolve.ts';
import type { Secrets } from '../settings/secrets.ts';
import { systemClock } from '../system/clock.ts';
import { PRODUCT_TOKEN } from '../system/process.ts';
import { Http1Transport } from '../transport/http1.ts';
import { Resolver } from '../transport/resolver.ts';
import type { EngineOptions } from './events.ts';
import { requireUsable } from './validate-config.ts';

const MAX_REDIRECTS = 5;
const TIME_LIMIT_MS = 12_000;

/** Reads the seeds' robots.txt files before there is a collection, through the pipeline like any request. */
export async function previewSeeds(
  urls: string[],
  config: Config,
  secrets: Secrets,
  { lookup, clock = systemClock }: EngineOptions,
): Promise<Output<'previewSeeds'>> {
  requireUsable({ ...config, redis: null }, secrets);
  const current = { ...resolveSettings(config), maxBodyBytes: 1024 * 1024 };
  const settings = (): Settings => current;
  const hosts = new Set(urls.map((url) => new URL(url).hostname));
  const seedHosts = { isSeedHost: (host: string) => hosts.has(host), wasPrivate: () => true };
  const transport = new Http1Transport({ settings, secrets, seedHosts, resolver: new Resolver(lookup) });
  const limiter = new LocalLimiter({
    tuningFor: (target) => targetSettings(current, target),
    memoryOf: () => ({}),
    random: Math.random,
  });
  const permits = new Permits(
    new ExitLimiter({ targetLimiter: () => limiter, settings, park() {}, newSessionId }),
    clock,
  );
  const signal = AbortSignal.timeout(TIME_LIMIT_MS);
  const pipeline = new CapturePipeline({
    clock,
    settings,
    permits,
    transport,
    inspector: { inspect },
    spoolDir: tmpdir(),
    signal,
  });

  const read = async (url: string, hops: number): Promise<RobotsRules | null> => {
    const request = { url, target: new URL(url).hostname, purpose: 'robots' } as const;
    // A proxy's refusal of this site is an answer, and the user is waiting for one.
    const result = await pipeline.capture(request, ({ failure }) => failure?.kind !== 'tunnel');
    if (result.type === 'forbidden') throw new Error(result.reason);
    if (result.type === 'unsent' || !result.inspection) throw result.failure;
    const { verdict, reason, redirectTo, robotsBody } = result.inspection;
    if (verdict === 'redirect' && redirectTo && hops < MAX_REDIRECTS) return read(redirectTo, hops + 1);
    if (isRefusal(verdict) || (result.status ?? 0) >= 500) throw new Error(reason ?? verdict);
    return verdict === 'ok' && robotsBody ? parseRobots(robotsBody, PRODUCT_TOKEN) : null;
  };

  const byOrigin = new Map<string, Promise<RobotsRules | null>>();
  const check = async (href: string): Promise<{ isAllowed: boolean | null; text: string }> => {
    const url = new URL(href);
    if (overrideOf(current, url.hostname).ignoreRobots)
      return { isAllowed: true, text: 'robots.txt is switched off for it' };
    if (!byOrigin.has(url.origin)) byOrigin.set(url.origin, read(`${url.origin}/robots.txt`, 0));
    try {
      const rules = await byOrigin.get(url.origin);
      const line = rules?.forbids(url);
      const delay = rules?.crawlDelaySeconds ? `Crawl-delay: ${rules.crawlDelaySeconds} s` : 'no Crawl-delay';
      if (line) return { isAllowed: false, text: `Will be skipped: robots.txt says "${line}"` };
      return { isAllowed: true, text: rules ? `Allowed; ${delay}` : 'Allowed; it has no robots.txt' };
    } catch (error) {
      return {
        isAllowed: null,
        text: `robots.txt cannot be read: ${signal.aborted ? 'No answer in time' : messageOf(error)}`,
      };
    }
  };
  return Promise.all(urls.map(async (url) => ({ url, ...(await check(url)) }))).finally(() => transport.close());
}
