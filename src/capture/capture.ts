// The way of every request: permit, transport, archive, inspect. Whoever asked for it commits the result.

import type { HttpHead } from '../archive/http-head.ts';
import { ResponseBlock } from '../archive/records.ts';
import { readUpTo } from '../archive/stored-response.ts';
import { bytesToInspect, type Inspection, type InspectJob, inspectJob } from '../inspect/job.ts';
import { withNextPages } from '../inspect/links/paging.ts';
import { ALWAYS_THROTTLED_TIMES, mayBeRefusal } from '../pacing/doubts.ts';
import type { Permit } from '../pacing/limiter.ts';
import type { HeaderList } from '../protocol/headers.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import type { Settings } from '../protocol/settings.ts';
import type { Clock } from '../system/clock.ts';
import type { CookieJars } from '../transport/cookie-jars.ts';
import type { FetchError } from '../transport/fetch-error.ts';
import type { CookieExchange } from '../transport/guarded-jar.ts';
import type { Redactor } from '../transport/redactor.ts';
import type { Exchange, Transport } from '../transport/transport.ts';
import { FeedbackWriter } from './feedback.ts';
import type { OutageDetector } from './outage-detector.ts';
import type { Permits } from './permits.ts';
import { type Exchanged, redact } from './redaction.ts';
import type { Referers } from './referer.ts';
import {
  type Attempt,
  type CaptureRequest,
  type CaptureResult,
  isGet,
  type SentResponse,
  type Unsent,
  verdictOf,
} from './request.ts';
import { Streams } from './streams.ts';
import type { SuspectPages } from './suspect-pages.ts';
import type { WarcArchive } from './warc-archive.ts';

const PAGE_ACCEPT: HeaderList = [['Accept', 'text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8']];

/** A link is checked by GET, since many servers get HEAD wrong. This much of the body tells a challenge from a page. */
const LINK_SAMPLE_BYTES = 128 * 1024;

export interface CaptureOptions {
  clock: Clock;
  settings(): Settings;
  permits: Permits;
  transport: Transport;
  /** Runs on other threads in a crawl, so that parsing never delays a permit or inflates a latency. */
  inspector: { inspect(job: InspectJob): Promise<Inspection> };
  /** Holds large bodies while they arrive. */
  spoolDir: string;
  signal: AbortSignal;
  /** The rest belong to a run. The seed preview has none, and archives nothing. */
  archive?: WarcArchive;
  /** The ones that the transport has. */
  jars?: CookieJars;
  redactor?: Redactor;
  referers?: Referers;
  outages?: OutageDetector;
  suspects?: SuspectPages;
  statistics?: { countInFlight(target: string, change: 1 | -1): void; countSent(target: string, nowMs: number): void };
}

export class CapturePipeline {
  readonly inFlight = new Set<CaptureRequest>();
  /** Bodies held in memory for inspection. */
  backlogBytes = 0;
  private readonly feedback = new FeedbackWriter();
  private readonly streams = new Streams();

  constructor(private readonly options: CaptureOptions) {}

  /** 1. Permit: awaits one, and another if the request could not be sent with it. */
  async capture(request: CaptureRequest, mayRepeat: (result: Unsent) => boolean = () => true): Promise<CaptureResult> {
    const { permits, signal } = this.options;
    for (;;) {
      request.onWait?.(true);
      const waiting = permits.wait(request.target, request.waitSignal ?? signal);
      const result = await this.captureWith(await waiting.finally(() => request.onWait?.(false)), request);
      if (result.type !== 'unsent' || !result.canRepeat || permits.outage || !mayRepeat(result)) return result;
    }
  }

  /** For the scheduler, which takes its permits in batches. */
  async captureWith(permit: Permit, request: CaptureRequest): Promise<CaptureResult> {
    const { permits, archive, outages, suspects, jars, referers, clock } = this.options;
    const overLimit = this.streams.refusalOf(request, this.options.settings().maxPlaylistBytes);
    if (overLimit) {
      await permits.report({ type: 'unused', permit });
      return { type: 'forbidden', reason: overLimit };
    }
    this.inFlight.add(request);
    const previous = (await archive?.findPrevious(request, permit.country ?? null)) ?? null;
    const referer = await referers?.of(request);
    const cookies = jars?.begin(permit, request);

    // 2. Transport.
    const { exchange, block } = await this.send(permit, request, {
      referer,
      cookies,
      conditions: previous?.conditions,
    });
    let keptBlock = block;
    try {
      if (!exchange || exchange.failure?.kind === 'private') {
        await permits.report({ type: 'unused', permit });
        return exchange?.failure ? { type: 'forbidden', reason: exchange.failure.message } : unsent(null, true);
      }
      if (permits.blamesExit(permit, request.url, exchange)) {
        // Once the request is written the site may have had it, so its permit stays spent.
        const wasWritten = exchange.requestHead.length > 0;
        await permits.report(wasWritten ? { type: 'judged', permit, feedback: null } : { type: 'unused', permit });
        return { ...unsent(exchange.failure, !wasWritten || isGet(request)), failedExit: permit.exit };
      }
      if (exchange.needsHttp2) {
        await permits.report({ type: 'judged', permit, feedback: null });
        return unsent(null, true);
      }
      this.streams.count(request, block?.body.size ?? 0);
      await permits.report({ type: 'received', permit });

      // 3. Archive, before anything parses the response.
      const isOurFault = outages?.isOurFault(request, exchange, clock.nowMs()) ?? false;
      const kept = await this.redacted({ request, exchange, block });
      keptBlock = kept.block;
      const written =
        keptBlock && !isOurFault
          ? await archive?.write(kept.request, permit, kept.exchange, keptBlock, previous)
          : undefined;
      if (isOurFault || written === null) {
        await permits.report({ type: 'judged', permit, feedback: null });
        return unsent(exchange.failure, false);
      }

      // 4. Inspect: the verdict and the links.
      const inspection =
        keptBlock && (await this.inspect(kept.request, kept.exchange, keptBlock, written?.unchangedFrom));
      if (block && exchange.head)
        await request.onResponse?.(exchange.head, () => this.asSent(exchange, block, written?.unchangedFrom));
      if (inspection) this.streams.learn(request, inspection);
      const attempt = this.attemptOf(permit, kept.request, exchange, inspection, cookies);
      if (archive && written && inspection) {
        attempt.capture = archive.describe(attempt, written, inspection);
        attempt.relabelled = suspects?.check(attempt, attempt.capture, inspection) ?? [];
        for (const capture of [...attempt.relabelled, attempt.capture]) archive.writeVerdict(capture);
      }

      // The limiter learns the pace from each verdict and latency.
      const feedback = this.feedback.of(attempt, exchange, permit);
      attempt.isAlwaysThrottled = feedback?.timesThrottled === ALWAYS_THROTTLED_TIMES;
      await permits.report({ type: 'judged', permit, feedback });
      return attempt;
    } finally {
      await block?.body.discard();
      if (keptBlock !== block) await keptBlock?.body.discard();
    }
  }

  /** What may be stored, and be read for links, of a request that carried a session. */
  private async redacted(exchanged: Exchanged): Promise<Exchanged> {
    const [{ redactor, settings, spoolDir }, { owner }] = [this.options, exchanged.exchange];
    if (!redactor || !owner) return exchanged;
    return redact(exchanged, { redactor, owner, maxBytes: settings().maxDecodedBytes, spoolDir });
  }

  private async send(
    permit: Permit,
    request: CaptureRequest,
    {
      referer,
      cookies,
      conditions = [],
    }: { referer?: string | null; cookies?: CookieExchange; conditions?: HeaderList },
  ): Promise<{ exchange: Exchange | null; block: ResponseBlock | null }> {
    const { permits, transport, statistics, clock, signal, spoolDir } = this.options;
    const { url, target, purpose, method = 'GET', headers = [], body, isRetry = false } = request;
    let block: ResponseBlock | null = null;
    const ours: HeaderList = ['page', 'probe', 'link'].includes(purpose) ? [...PAGE_ACCEPT] : [];
    if (referer) ours.push(['Referer', referer]);
    statistics?.countInFlight(target, 1);
    const exchange = await transport.send(permit, {
      url,
      method,
      headers: [...ours, ...headers, ...conditions],
      body,
      isRetry,
      maxBodyBytes: purpose === 'link' ? LINK_SAMPLE_BYTES : undefined,
      signal,
      async maySend() {
        const isValid = await permits.isValid(permit);
        if (isValid) statistics?.countSent(target, clock.nowMs());
        return isValid;
      },
      onHead(head, storedHead) {
        // At once, so that a Retry-After is in force before the body is read.
        void permits.report({ type: 'answered', permit, status: head.status, headers: head.headers });
        cookies?.receive(head);
        block = new ResponseBlock(storedHead, head.headers, spoolDir);
        return block;
      },
    });
    this.inFlight.delete(request);
    statistics?.countInFlight(target, -1);
    return { exchange, block };
  }

  private async inspect(
    request: CaptureRequest,
    { head, truncated }: Exchange,
    block: ResponseBlock,
    unchangedFrom?: CaptureRow,
  ): Promise<Inspection> {
    const { inspector, archive } = this.options;
    const { status, headers } = head as HttpHead;
    const variants = this.streams.variantsFor(request);
    if (!archive) await block.finish();
    else if (unchangedFrom && status === 304) {
      const stored = await archive.inspect(unchangedFrom, request, variants);
      return request.purpose === 'page' ? withNextPages(stored, request.url, headers) : stored;
    }
    const [{ url, purpose: kind, target }, { body }, settings] = [request, block, this.options.settings()];
    const wantedBytes = Math.min(body.size, bytesToInspect(url, kind, headers, settings));
    this.backlogBytes += wantedBytes;
    try {
      const bytes = body.inMemory ?? (await readUpTo(body.read(wantedBytes), wantedBytes)).bytes;
      const partial = truncated !== null || bytes.length < body.size;
      const response = { url, kind, status, headers, body: bytes, partial, variants };
      return await inspector.inspect(inspectJob(response, target, settings));
    } finally {
      this.backlogBytes -= wantedBytes;
    }
  }

  private async asSent(exchange: Exchange, { body }: ResponseBlock, unchangedFrom?: CaptureRow): Promise<SentResponse> {
    const { archive, settings } = this.options;
    const { status, headers } = exchange.head as HttpHead;
    if (archive && unchangedFrom && status === 304) return archive.read(unchangedFrom);
    const { bytes, isCut } = await readUpTo(body.read(), settings().maxDecodedBytes);
    return { status, headers, body: bytes, isCut: isCut || exchange.truncated !== null };
  }

  private attemptOf(
    permit: Permit,
    request: CaptureRequest,
    exchange: Exchange,
    inspection: Inspection | null,
    cookies?: CookieExchange,
  ): Attempt {
    const { permits, transport } = this.options;
    const { failure, head, latencyMs, startedAtMs } = exchange;
    const isSample = request.purpose === 'link' && exchange.truncated === 'length';
    const { verdict, reason } = verdictOf(inspection, isSample ? null : failure);
    const redirectTo = inspection?.redirectTo ?? null;
    const isForbidden = head?.status === 403;
    // Not after a 429 or the like: that passes by itself, and the cookies on trial would get the credit.
    const mayLackCookie = cookies?.conclude(redirectTo, isForbidden, verdict === 'ok') ?? false;
    return {
      type: 'attempt',
      request,
      exit: permit.exit,
      startedAtMs,
      status: head?.status ?? null,
      latencyMs,
      verdict,
      reason,
      failure,
      inspection,
      capture: null,
      relabelled: [],
      targetWasFailing: permit.targetWasFailing,
      redirectHasCookies: Boolean(redirectTo && transport.hasCookies(permit, request.url, redirectTo)),
      mayPass:
        (mayBeRefusal(head?.status) && (!request.isRetry || Boolean(permit.targetMayRefuse))) ||
        (isForbidden && (permits.mayBeBlocked(permit, request.isRetry ?? false) || mayLackCookie)),
    };
  }
}

function unsent(failure: FetchError | null, canRepeat: boolean): Unsent {
  return { type: 'unsent', failure, canRepeat };
}
