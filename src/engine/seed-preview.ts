import { setTimeout as sleep } from 'node:timers/promises';
import { requireMeans } from '../crawl/state/steering.ts';
import { newSessionId } from '../crawl/visit/run-exits.ts';
import { parseRobots, type RobotsRules } from '../frontier/robots-rules.ts';
import { inspect } from '../inspect/inspect.ts';
import { inspectJob } from '../inspect/job.ts';
import { ExitLimiter } from '../pacing/exits/exit-limiter.ts';
import type { Permit } from '../pacing/limiter.ts';
import { LocalLimiter } from '../pacing/local-limiter.ts';
import { messageOf } from '../protocol/errors.ts';
import type { Output } from '../protocol/requests.ts';
import type { Config } from '../protocol/settings.ts';
import { isRefusal } from '../protocol/verdicts.ts';
import { overrideOf, resolveSettings, targetSettings } from '../settings/resolve.ts';
import type { Secrets } from '../settings/secrets.ts';
import { systemClock } from '../system/clock.ts';
import { PRODUCT_TOKEN } from '../system/process.ts';
import { Fetcher } from '../transport/fetcher.ts';
import { type Lookup, Resolver } from '../transport/resolver.ts';

const MAX_REDIRECTS = 5;
const PATIENCE_MS = 12_000;

/** Reads the seeds' robots.txt files before there is a collection, with permits like any request. */
export async function previewSeeds(
  urls: string[],
  config: Config,
  secrets: Secrets,
  lookup: Lookup | undefined,
): Promise<Output<'previewSeeds'>> {
  requireMeans({ ...config, redis: null }, secrets);
  const settings = { ...resolveSettings(config), maxBodyBytes: 1024 * 1024 };
  const hosts = new Set(urls.map((url) => new URL(url).hostname));
  const fetcher = new Fetcher({
    settings: () => settings,
    secrets,
    resolver: new Resolver(lookup),
    seedHosts: { isSeedHost: (host) => hosts.has(host), wasPrivate: () => true },
  });
  const targetLimiter = new LocalLimiter({
    tuningFor: (target) => targetSettings(settings, target),
    memoryOf: () => ({}),
    random: Math.random,
  });
  const limiter = new ExitLimiter({
    targetLimiter: () => targetLimiter,
    settings: () => settings,
    park() {},
    newSessionId,
  });
  const signal = AbortSignal.timeout(PATIENCE_MS);

  const permitFor = async (target: string): Promise<Permit> => {
    for (;;) {
      const [grant] = await limiter.acquire([{ target, count: 1 }], systemClock.nowMs());
      if (grant?.permits[0]) return grant.permits[0];
      await sleep(Math.min(PATIENCE_MS, grant?.retryAtMs ? grant.retryAtMs - systemClock.nowMs() : 250), null, {
        signal,
      });
    }
  };
  const read = async (url: string, hops: number): Promise<RobotsRules | null> => {
    const permit = await permitFor(new URL(url).hostname);
    const chunks: Buffer[] = [];
    const sink = {
      write(bytes: Buffer): null {
        chunks.push(bytes);
        return null;
      },
    };
    const fetched = await fetcher.fetch(permit, {
      url,
      kind: 'robots',
      isRetry: false,
      signal,
      maySend: async () => true,
      onHead: () => sink,
    });
    const { kind, message = '' } = fetched?.failure ?? {};
    if (kind === 'exit') limiter.failed(permit, url, kind, message, systemClock.nowMs());
    const answered = fetched?.head ? [{ type: 'answered', permit, ...fetched.head } as const] : [];
    await limiter.report([...answered, { type: 'judged', permit, feedback: null }], systemClock.nowMs());
    if (kind === 'exit' && limiter.exits.some(({ failures }) => failures === 0)) return read(url, hops);
    if (!fetched?.head) throw new Error(signal.aborted ? 'No answer in time' : fetched?.failure?.message);
    const response = {
      url,
      kind: 'robots',
      ...fetched.head,
      body: Buffer.concat(chunks),
      partial: fetched.truncated !== null,
    } as const;
    const { verdict, reason, redirectTo, robotsBody } = await inspect(inspectJob(response, permit.target, settings));
    if (verdict === 'redirect' && redirectTo && hops < MAX_REDIRECTS) return read(redirectTo, hops + 1);
    if (isRefusal(verdict) || response.status >= 500) throw new Error(reason ?? verdict);
    return verdict === 'ok' && robotsBody ? parseRobots(robotsBody, PRODUCT_TOKEN) : null;
  };

  const byOrigin = new Map<string, Promise<RobotsRules | null>>();
  const judge = async (href: string): Promise<{ isAllowed: boolean | null; text: string }> => {
    const url = new URL(href);
    if (overrideOf(settings, url.hostname).ignoreRobots)
      return { isAllowed: true, text: 'robots.txt is switched off for it' };
    if (!byOrigin.has(url.origin)) byOrigin.set(url.origin, read(`${url.origin}/robots.txt`, 0));
    try {
      const rules = await byOrigin.get(url.origin);
      const line = rules?.forbids(url);
      const delay = rules?.crawlDelaySeconds ? `Crawl-delay: ${rules.crawlDelaySeconds} s` : 'no Crawl-delay';
      if (line) return { isAllowed: false, text: `Will be skipped: robots.txt says "${line}"` };
      return { isAllowed: true, text: rules ? `Allowed; ${delay}` : 'Allowed; it has no robots.txt' };
    } catch (error) {
      return { isAllowed: null, text: `robots.txt cannot be read: ${messageOf(error)}` };
    }
  };
  return Promise.all(urls.map(async (url) => ({ url, ...(await judge(url)) }))).finally(() => fetcher.close());
}
