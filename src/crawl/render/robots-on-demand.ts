import QuickLRU from 'quick-lru';
import type { Asker } from '../../browser/page-traffic.ts';
import type { Permits } from '../../capture/permits.ts';
import type { CaptureRequest, CaptureResult } from '../../capture/request.ts';
import { MAX_ROBOTS_REDIRECTS, robotsBodyOf } from '../commit/robots-outcomes.ts';
import type { Run } from '../run.ts';

const RETRY_MS = 300_000;

interface RobotsParts {
  capture(request: CaptureRequest): Promise<CaptureResult>;
  permits: Pick<Permits, 'report'>;
}

/** Reads the robots.txt of an origin that an open page asks for. The queue cannot, since it may be waiting for that page. */
export class RobotsOnDemand {
  /** Resolves with why the file could not be read, or null. */
  private readonly reads = new QuickLRU<string, Promise<string | null>>({ maxSize: 1000, maxAge: RETRY_MS });

  constructor(
    private readonly run: Pick<Run, 'queues' | 'clock'>,
    private readonly parts: RobotsParts,
  ) {}

  /** Why the request may not be sent, or null. */
  async refusalOf({ url: href, target }: CaptureRequest, asker: Asker): Promise<string | null> {
    const { queues, clock } = this.run;
    const url = new URL(href);
    const { origin } = url;
    if (queues.admission.ignoresRobots(target)) return null;
    if (!queues.robots.rulesFor(origin, clock.nowMs())) {
      if (!this.reads.has(origin)) this.reads.set(origin, this.read(origin, target));
      asker.onWait(true);
      const problem = await this.reads.get(origin)?.finally(() => asker.onWait(false));
      if (problem) return problem;
    }
    const line = queues.robots.rulesFor(origin, clock.nowMs())?.forbids(url);
    return line ? `robots.txt says "${line}"` : null;
  }

  private async read(origin: string, target: string): Promise<string | null> {
    const { queues, clock } = this.run;
    const { robots } = queues;
    let [url, status, body] = [`${origin}/robots.txt`, null as number | null, new Uint8Array() as Uint8Array | null];
    for (let hops = 0; hops <= MAX_ROBOTS_REDIRECTS; hops++) {
      const result = await this.parts.capture({ url, target: queues.targetOf(url), purpose: 'robots' });
      if (result.type === 'forbidden' && hops === 0) return result.reason;
      if (result.type === 'forbidden') break;
      if (result.type === 'unsent') return 'robots.txt could not be asked for';
      [status, body] = [result.status, robotsBodyOf(result)];
      if (!body)
        return robots.keepOldCopy(origin, clock.nowMs()) ? null : `robots.txt could not be read: ${result.reason}`;
      if (result.verdict !== 'redirect' || !result.inspection?.redirectTo) break;
      url = result.inspection.redirectTo;
    }
    const read = body as Uint8Array;
    robots.learn(origin, read, clock.nowMs());
    robots.store.save(origin, target, status, read, clock.nowMs());
    await this.parts.permits.report({ type: 'crawl-delay', target, seconds: robots.crawlDelaySeconds(target, origin) });
    return null;
  }
}
