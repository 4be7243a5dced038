// What the limiter is told of each answer.
import QuickLRU from 'quick-lru';
import { ALWAYS_THROTTLED_TIMES } from '../pacing/doubts.ts';
import type { Feedback, Permit } from '../pacing/limiter.ts';
import type { HeaderList } from '../protocol/headers.ts';
import { portOf } from '../protocol/url.ts';
import type { Exchange } from '../transport/transport.ts';
import type { Attempt } from './request.ts';

const CDN_HEADER =
  /^(cf-ray|x-amz-cf-id|x-served-by|x-akamai-.*|akamai-.*|x-azure-ref|x-vercel-id|x-nf-request-id|cdn-.*|x-cdn.*|x-fastly-.*|x-github-request-id|x-sucuri-id|x-iinfo|fly-request-id)$/i;
const CDN_NAME = /cloudflare|cloudfront|akamai|fastly|cdn|netlify|vercel|google|\bgws\b|amazons3/i;

/** Behind a CDN's address are many sites that have nothing to do with each other. */
const isFromCdn = (headers: HeaderList): boolean =>
  headers.some(([name, value]) => CDN_HEADER.test(name) || (/^(server|via)$/i.test(name) && CDN_NAME.test(value)));

export class FeedbackWriter {
  private readonly failedWith = new QuickLRU<string, number>({ maxSize: 5000 });
  private readonly timesThrottled = new QuickLRU<string, number>({ maxSize: 5000 });
  /** Worked out once for each origin. Empty for a CDN. */
  private readonly servers = new QuickLRU<string, { address: string; server: string }>({ maxSize: 20_000 });

  /** Null for a connection that the server had already closed, which says nothing of its load. */
  of({ request, verdict, status, failure }: Attempt, exchange: Exchange, permit: Permit): Feedback | null {
    if (failure?.kind === 'stale') return null;
    const { url, purpose } = request;
    const previousStatus = purpose === 'probe' ? undefined : this.failedWith.get(url);
    if ((status ?? 0) >= 400 && purpose !== 'probe') this.failedWith.set(url, status as number);
    else if (previousStatus) this.failedWith.delete(url);
    const isOwn = verdict === 'throttled' && purpose !== 'probe' && permit.refusalsAreRare && !permit.targetWasFailing;
    const timesThrottled = isOwn ? (this.timesThrottled.get(url) ?? 0) + 1 : undefined;
    if (timesThrottled) this.timesThrottled.set(url, timesThrottled % ALWAYS_THROTTLED_TIMES);
    return {
      verdict,
      status,
      kind: purpose,
      // A 304 is cheap to serve, so its speed says nothing about the server's load.
      latencyMs: exchange.latencySpoiled || status === 304 ? null : exchange.latencyMs,
      roundTripMs: exchange.roundTripMs,
      repeated: request.isRetry ?? false,
      timedOut: failure?.kind === 'timeout',
      previousStatus,
      timesThrottled,
      server: this.serverOf(url, exchange),
    };
  }

  private serverOf(url: string, { address, head }: Exchange): string | undefined {
    if (!address || !head) return undefined;
    const origin = url.slice(0, url.indexOf('/', 'https://'.length));
    let known = this.servers.get(origin);
    if (known?.address !== address) {
      // One machine answers on both usual ports.
      const port = portOf(new URL(url));
      known = { address, server: isFromCdn(head.headers) ? '' : `${address} ${port === 80 ? 443 : port}` };
      this.servers.set(origin, known);
    }
    return known.server || undefined;
  }
}
