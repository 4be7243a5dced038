// Answers a browser's requests: from the archive if the run holds the file, and otherwise through the pipeline.
import QuickLRU from 'quick-lru';
import { type Asker, repeatKey, withoutQuery } from '../../browser/page-traffic.ts';
import type { Answer, PausedRequest } from '../../browser/tab.ts';
import { ParkedError, type Permits } from '../../capture/permits.ts';
import {
  type Attempt,
  type CaptureRequest,
  type CaptureResult,
  isGet,
  type SentResponse,
} from '../../capture/request.ts';
import type { WarcArchive } from '../../capture/warc-archive.ts';
import { newestInRun } from '../../collection/capture-index.ts';
import type { Lease } from '../../frontier/frontier.ts';
import { decodeBody } from '../../inspect/decode.ts';
import { isLoginUrl } from '../../inspect/stand-ins.ts';
import { messageOf } from '../../protocol/errors.ts';
import { type HeaderList, headerValue } from '../../protocol/headers.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { isRefusal, isValid } from '../../protocol/verdicts.ts';
import { overrideOf } from '../../settings/resolve.ts';
import { hasCredentials } from '../../settings/secrets.ts';
import { isThrottled } from '../commit/retry-policy.ts';
import type { SessionPages } from '../login/session-pages.ts';
import type { Run } from '../run.ts';
import { RobotsOnDemand } from './robots-on-demand.ts';

/** The site sees Andante's own name and nothing of the browser's, and sends each file whole. */
const BROWSERS_OWN =
  /^(user-agent|sec-.*|accept-(encoding|language)|upgrade-insecure-requests|purpose|if-.*|range|cache-control|pragma|content-length|host|connection)$/i;
const MAX_THROTTLED_TRIES = 6;
/** A page waits for its own site as long as that takes, but not for another that is on hold. */
const MAX_OTHER_HOLD_MS = 30_000;

class NotSent extends Error {}
class NoAnswer extends Error {}

export interface RequestParts {
  archive: WarcArchive;
  /** Resolves once the result is committed. */
  capture(request: CaptureRequest): Promise<CaptureResult>;
  permits: Permits;
  session: SessionPages;
}

/** What has gone wrong with the data and scripts that a page wanted from its own site. */
export interface Trouble {
  /** Its target was parked, or the network was away, so the page has not had its chance. */
  isInterrupted?: boolean;
  /** A 401 that its session should have prevented. */
  isSignedOut?: boolean;
  /** An answer that a lapsed session would explain. */
  wasDenied?: boolean;
  failure?: string;
  /** The failure was the site's, and not by a rule of ours. */
  mayPass?: boolean;
}

export class PageRequests {
  private readonly troubles = new WeakMap<Lease, Trouble>();
  private readonly robots: RobotsOnDemand;
  /** Files that the queue or a page is fetching. Whoever else wants one waits for that. */
  private readonly underWay = new Map<string, Promise<unknown>>();
  private readonly fetchedForPages = new QuickLRU<string, true>({ maxSize: 50_000 });
  private readonly preflights = new QuickLRU<string, Answer>({ maxSize: 1000 });
  /** Long polls, and others that have held a page to the end of its time. */
  private readonly unanswered = new QuickLRU<string, true>({ maxSize: 1000 });

  constructor(
    private readonly run: Run,
    private readonly parts: RequestParts,
  ) {
    this.robots = new RobotsOnDemand(run, parts);
  }

  /** Tells of a file that the queue is fetching. */
  track(url: string, committed: Promise<unknown>): void {
    if (this.underWay.has(url)) return;
    const settled = committed.catch(() => {}).then(() => this.underWay.delete(url));
    this.underWay.set(url, settled);
  }

  isForPage(url: string): boolean {
    return this.fetchedForPages.has(url);
  }

  /** The capture of a queued file that a page has fetched meanwhile. It is given once, so that the user can ask anew. */
  async takeFetched(url: string): Promise<CaptureRow | undefined> {
    await this.underWay.get(url);
    this.fetchedForPages.delete(url);
    return this.held(url);
  }

  /** This run's answer for a URL, unless another try might give a better one. */
  held(url: string): CaptureRow | undefined {
    const row = newestInRun(this.run.collection.db, url, this.run.record.id);
    const isFinal = row && (isValid(row.verdict) || row.status === 404 || row.status === 410);
    const isCut = row?.truncated === 'disconnect' || (row?.kind === 'link' && row.truncated !== null);
    return isFinal && !isCut && !this.parts.session.predatesSession(row) ? row : undefined;
  }

  troubleOf(page: Lease): Trouble {
    if (!this.troubles.has(page)) this.troubles.set(page, {});
    return this.troubles.get(page) as Trouble;
  }

  giveUpOn(request: PausedRequest): void {
    this.unanswered.set(repeatKey(request), true);
  }

  /** Rejects if the body cannot be decoded. Only cookies that scripts may read are passed on; the jar has the others. */
  async answerOf({ status, headers, body, isCut }: SentResponse, isLive: boolean): Promise<Answer> {
    const { maxDecodedBytes: maxBytes } = this.run.settings.current;
    const isKept = ([name, value]: [string, string]): boolean =>
      /^set-cookie$/i.test(name) ? isLive && !/;\s*httponly/i.test(value) : !/^(cache-control|refresh)$/i.test(name);
    // Without a cache, each page's requests are all seen.
    const kept: HeaderList = [...headers.filter(isKept), ['Cache-Control', 'no-store']];
    return { status, headers: kept, body: await decodeBody(body, headers, { maxBytes, partial: isCut }) };
  }

  async answer(page: Lease, paused: PausedRequest, asker: Asker): Promise<Answer | null> {
    const request: CaptureRequest = {
      url: paused.url,
      target: this.run.queues.targetOf(paused.url),
      purpose: 'requisite',
      method: paused.method,
      headers: paused.headers.filter(([name]) => !BROWSERS_OWN.test(name)),
      body: paused.body,
      parent: page.url,
      waitSignal: asker.signal,
      onWait: asker.onWait,
    };
    const { settings } = this.run;
    if (!settings.current.requisites && /Image|Font/.test(paused.type)) return null;
    const trouble: Trouble =
      request.target === page.target && /XHR|Fetch|Script/.test(paused.type) ? this.troubleOf(page) : {};
    const noteMissing = (cause: string): string => {
      const note = `${withoutQuery(paused.url)} is missing: ${cause}`;
      asker.note(note);
      return note;
    };
    try {
      const answer = await this.find(page, request, paused, asker);
      if (answer.status >= 500) trouble.failure ??= noteMissing(`The server answered ${answer.status}`);
      trouble.mayPass ||= answer.status >= 500;
      trouble.isSignedOut ||= answer.status === 401 && hasCredentials(settings.current, page.target);
      trouble.wasDenied ||= isDenial(answer, paused.url, overrideOf(settings.current, page.target).loginUrl);
      const body = this.parts.session.reveal(answer.body, page.target);
      return partOf({ ...answer, body }, headerValue(paused.headers, 'range'));
    } catch (error) {
      if (asker.signal.aborted) return null;
      const note = noteMissing(messageOf(error));
      trouble.failure ??= note;
      trouble.mayPass ||= error instanceof NoAnswer;
      trouble.isInterrupted ||= error instanceof NotSent || error instanceof ParkedError;
      return null;
    }
  }

  private async find(page: Lease, request: CaptureRequest, paused: PausedRequest, asker: Asker): Promise<Answer> {
    const { url, method, headers = [] } = request;
    const isShared = isGet(request) && !asker.isRepeat;
    const preflightKey = method === 'OPTIONS' ? `${url} ${headers.filter(([name]) => name !== 'Referer')}` : '';
    for (let isAllowed = false; ; isAllowed = true) {
      while (isShared && this.underWay.has(url)) await waitingOn(this.underWay.get(url), asker);
      const row = isShared ? this.held(url) : undefined;
      // One address may give a page to a visitor, and data to a script.
      const wantsData = headerValue(headers, 'accept')?.startsWith('application/json');
      if (row && !(wantsData && row.kind === 'page' && row.mime.includes('html'))) {
        const answer = await this.answerOf(await this.parts.archive.read(row), false);
        if (isReadableFrom(answer, request)) return answer;
      }
      if (isAllowed) break;
      const refusal = this.ruleAgainst(page, request, paused) ?? (await this.robots.refusalOf(request, asker));
      if (refusal) throw new Error(refusal);
    }
    const fetching = Promise.resolve(this.preflights.get(preflightKey) ?? this.fetch(page, request));
    if (isShared) {
      this.track(url, fetching);
      this.fetchedForPages.set(url, true);
    }
    if (preflightKey) this.preflights.set(preflightKey, await fetching);
    return fetching;
  }

  private ruleAgainst(page: Lease, request: CaptureRequest, paused: PausedRequest): string | null {
    const { queues, settings, limiter, clock } = this.run;
    const { url, target } = request;
    if (this.unanswered.has(repeatKey(paused))) return 'It did not answer an earlier page in time';
    const origin = URL.parse(headerValue(paused.headers, 'origin') ?? '');
    const sender = origin ? queues.targetOf(origin.href) : page.target;
    // The transport adds the session whoever asks, where a browser would mind SameSite.
    const isForged =
      sender !== target && hasCredentials(settings.current, target) && !hasCredentials(settings.current, sender);
    if (isForged && !isGet(request)) return 'Another site may not act in your session';
    const { untilMs, state, stateText } = limiter.view(target, clock.nowMs());
    const isAway = state === 'paused' || (untilMs ?? 0) > clock.nowMs() + MAX_OTHER_HOLD_MS;
    return target !== page.target && isAway ? `${target}: ${stateText}` : queues.admission.ruleAgainstRequest(url);
  }

  /** A page cannot be relied on to try again, so that is done for it. It never sees a refusal. */
  private async fetch(page: Lease, request: CaptureRequest): Promise<Answer> {
    const { maxAttempts } = this.run.settings.current;
    for (let tries = 1; ; tries++) {
      let response: SentResponse | undefined;
      const result = await this.parts.capture({
        ...request,
        isRetry: tries > 1,
        async onResponse(_head, read) {
          response = await read();
        },
      });
      if (result.type === 'forbidden') throw new Error(result.reason);
      if (result.type === 'unsent') throw new NotSent(result.failure?.message ?? 'It could not be sent');
      const allowedTries = isThrottled(result) ? MAX_THROTTLED_TRIES : mayTryAgain(result) ? maxAttempts : 1;
      if (tries < allowedTries && (request.target === page.target || tries === 1)) continue;
      if (!response || result.verdict === 'network-error' || isRefusal(result.verdict))
        throw new NoAnswer(result.reason ?? 'There was no answer');
      return this.answerOf(response, true);
    }
  }
}

function isDenial({ status, headers }: Answer, url: string, loginUrl?: string | null): boolean {
  const location = headerValue(headers, 'location');
  const to = location && URL.parse(location, url)?.href;
  const leadsToLogin = to && (isLoginUrl(to) || withoutQuery(to) === withoutQuery(loginUrl ?? ''));
  return status === 401 || status === 403 || Boolean(leadsToLogin);
}

function mayTryAgain({ request, verdict, status, failure }: Attempt): boolean {
  if (!isGet(request)) return status === 503 && verdict === 'server-error';
  return verdict === 'network-error' ? !/permanent|timeout/.test(failure?.kind ?? '') : verdict === 'server-error';
}

/** Waiting for another page's request is waiting for its permit. */
async function waitingOn(other: Promise<unknown> | undefined, asker: Asker): Promise<void> {
  asker.onWait(true);
  await other;
  asker.onWait(false);
}

/** Servers often allow another origin only when it asks, and the queue names none. */
function isReadableFrom({ status, headers }: Answer, { url, headers: sent = [] }: CaptureRequest): boolean {
  const origin = headerValue(sent, 'origin');
  if (origin === undefined || url.startsWith(`${origin}/`) || status >= 400) return true;
  return ['*', origin].includes(headerValue(headers, 'access-control-allow-origin') ?? '');
}

/** The whole file is archived, whatever part of it a page asks for. */
function partOf(answer: Answer, range = ''): Answer {
  const [, first, last] = /^bytes=(\d+)-(\d*)$/.exec(range) ?? [];
  const { status, headers, body } = answer;
  if (status !== 200 || first === undefined || Number(first) >= body.length) return answer;
  const end = Math.min(last ? Number(last) + 1 : Infinity, body.length);
  const stated: HeaderList = [['Content-Range', `bytes ${first}-${end - 1}/${body.length}`]];
  return { status: 206, headers: [...headers, ...stated], body: body.subarray(Number(first), end) };
}
