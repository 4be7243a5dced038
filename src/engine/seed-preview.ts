import { parseRobots, type RobotsRules } from '../frontier/robots-rules.ts';
import { messageOf } from '../protocol/errors.ts';
import type { Output } from '../protocol/requests.ts';
import type { Config } from '../protocol/settings.ts';
import { isRefusal } from '../protocol/verdicts.ts';
import { overrideOf, resolveSettings } from '../settings/resolve.ts';
import type { Secrets } from '../settings/secrets.ts';
import { PRODUCT_TOKEN } from '../system/process.ts';
import type { EngineOptions } from './events.ts';
import { pipelineApart } from './pipeline-apart.ts';
import { requireUsable } from './validate-config.ts';

const MAX_REDIRECTS = 5;
const TIME_LIMIT_MS = 12_000;

/** Reads the seeds' robots.txt files before there is a collection, through the pipeline like any request. */
export async function previewSeeds(
  urls: string[],
  config: Config,
  secrets: Secrets,
  options: EngineOptions,
): Promise<Output<'previewSeeds'>> {
  requireUsable({ ...config, redis: null }, secrets);
  const current = { ...resolveSettings(config), maxBodyBytes: 1024 * 1024 };
  const signal = AbortSignal.timeout(TIME_LIMIT_MS);
  const { pipeline, close } = pipelineApart({ ...options, settings: current, secrets, urls, signal });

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
  return Promise.all(urls.map(async (url) => ({ url, ...(await check(url)) }))).finally(close);
}
