import { EventEmitter, once, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { headerValue } from '../protocol/headers.ts';
import type { Answer, PausedRequest, Tab } from './tab.ts';

/** A page may ask the same again so often without growing, and so often in all. Beyond that it is polling. */
const [MAX_IDLE_REPEATS, MAX_REPEATS] = [2, 200];
const MAX_NOTES = 50;
/** How long a request that the page has announced may take to be paused, and a frame to load once it is answered. */
const ARRIVAL_MS = 5000;
const BUSTER = /\b(?:1\d{9}(?:\d{3})?(?:\.\d+)?|0\.\d{8,})\b/g;

/** Equal for requests that differ only in a time or a random number. */
export const repeatKey = ({ method, url, body }: Pick<PausedRequest, 'method' | 'url' | 'body'>): string =>
  `${method} ${url} ${body?.toString('latin1', 0, 10_000) ?? ''}`.replace(BUSTER, '');

/** What the one who answers a request can tell its page. */
export interface Asker {
  /** The page is done, and needs no answer any more. */
  signal: AbortSignal;
  /** The page has asked this before. */
  isRepeat: boolean;
  note(text: string): void;
  /** While a request waits for its permit, the page's time stands still. */
  onWait(isWaiting: boolean): void;
}

export interface TrafficOptions {
  document: Answer;
  maxRequests: number;
  answer(request: PausedRequest, asker: Asker): Promise<Answer | null>;
}

interface WillBeSent {
  requestId: string;
  type?: string;
  request: { url: string };
  initiator: { type: string };
}

/** One page's requests: which are passed on, which are dropped, and whether any is still open. */
export class PageTraffic extends EventEmitter<{ idle: []; waiting: [isWaiting: boolean] }> {
  readonly notes = new Set<string>();
  /** The URLs that it asked for and got. */
  readonly requested = new Set<string>();
  /** The files among them, and those that it did not get or would only have played. */
  readonly files = new Set<string>();
  /** The files with some content that a script asked for. */
  readonly scriptedFiles = new Set<string>();
  /** The `repeatKey` of each request for data that it got an answer to. */
  readonly queries = new Set<string>();
  /** Its frames' addresses. */
  readonly documents = new Set<string>();
  readonly open = new Set<PausedRequest>();
  /** The links that its scripts followed into another window. */
  readonly opened = new Set<string>();
  /** Where it tried to go by itself. */
  navigatedTo: string | null = null;
  /** Goes up with each request, and each frame that has loaded. */
  changes = 0;
  private count = 0;
  isOverLimit = false;
  private readonly ended = new AbortController();
  private readonly stops: (() => void)[];
  /** Requests and loading frames, by their ids in events that come in order with the page's answers, as pauses do not. */
  private readonly announced = new Set<string>();
  private readonly arrived = new Set<string>();
  private readonly scriptedIds = new Set<string>();
  private readonly repeats = new Map<string, { count: number; idle: number; elements: number }>();
  private hasDocument = false;
  private waitingCount = 0;

  constructor(
    private readonly tab: Tab,
    private readonly options: TrafficOptions,
  ) {
    super();
    // Each request that waits for a permit listens.
    setMaxListeners(0, this.ended.signal);
    const arrive = ({ requestId }: { requestId: string }): void => this.arrive(requestId);
    this.stops = [
      tab.listen<WillBeSent>('Network.requestWillBeSent', ({ requestId, request, initiator }) => {
        if (initiator.type === 'script') this.scriptedIds.add(requestId);
        if (/^https?:/.test(request.url) && !this.arrived.has(requestId)) this.announced.add(requestId);
      }),
      ...['responseReceived', 'loadingFailed', 'loadingFinished'].map((name) => tab.listen(`Network.${name}`, arrive)),
      tab.listen<{ frameId: string }>('Page.frameStartedLoading', ({ frameId }) => this.announced.add(frameId)),
      tab.listen<{ frameId: string }>('Page.frameStoppedLoading', ({ frameId }) => {
        this.announced.delete(frameId);
        this.changes++;
      }),
      tab.listen<{ frameId: string; reason: string }>('Page.frameDetached', ({ frameId, reason }) => {
        if (reason === 'remove') this.announced.delete(frameId);
      }),
      tab.listen<{ url: string }>('Network.webSocketCreated', ({ url }) =>
        this.note(`A WebSocket to ${withoutQuery(url)} was blocked`),
      ),
      tab.listen<{ url: string }>('Page.windowOpen', ({ url }) => {
        if (this.opened.size < options.maxRequests) this.opened.add(url);
        this.note('A pop-up was blocked');
      }),
      tab.listen('Page.javascriptDialogOpening', () => this.note('A dialog was dismissed')),
    ];
    tab.onRequest = (request) => this.serve(request);
  }

  note(text: string): void {
    if (this.notes.size < MAX_NOTES) this.notes.add(text.slice(0, 500));
  }

  get isIdle(): boolean {
    return this.open.size + this.announced.size === 0;
  }

  async idle(signal: AbortSignal): Promise<void> {
    for (let waitedMs = 0; !this.isIdle; ) {
      if (this.open.size > 0) await once(this, 'idle', { signal });
      else if (waitedMs >= ARRIVAL_MS) this.announced.clear();
      else waitedMs += await sleep(10, 10, { signal });
    }
  }

  /** From now on nothing is sent. */
  end(): void {
    this.ended.abort();
    for (const stop of this.stops) stop();
  }

  private arrive(networkId = ''): void {
    this.arrived.add(networkId);
    this.announced.delete(networkId);
  }

  private async serve(request: PausedRequest): Promise<Answer | null> {
    if (this.ended.signal.aborted) return null;
    this.arrive(request.networkId);
    if (request.isNavigation && !this.hasDocument) {
      this.hasDocument = true;
      return this.options.document;
    }
    if (this.drops(request)) return null;
    this.open.add(request);
    try {
      const answer = await this.passOn(request);
      // A poll that fails is often sent again at once, so it is left open.
      if (answer !== 'poll') return answer;
    } finally {
      this.open.delete(request);
      if (this.open.size === 0) this.emit('idle');
    }
    if (!this.ended.signal.aborted) await once(this.ended.signal, 'abort');
    return null;
  }

  private drops({ url, method, type, headers, isNavigation, networkId }: PausedRequest): boolean {
    const { maxRequests } = this.options;
    if (type === 'Ping' || type === 'CSPViolationReport') return true;
    if (type === 'Document' && method !== 'GET') this.note('A script tried to submit a form, which was not sent');
    else if (isNavigation) this.navigatedTo ??= url;
    else if (type === 'Media') this.files.add(url);
    else if (type === 'EventSource' || headerValue(headers, 'accept') === 'text/event-stream')
      this.note(`An event stream from ${withoutQuery(url)} was blocked`);
    else if (type === 'Other' && networkId === undefined && url.endsWith('/favicon.ico')) return true;
    else if (this.count >= maxRequests) {
      this.isOverLimit = true;
      if (method === 'GET') this.files.add(url);
    } else return false;
    return true;
  }

  private async passOn(request: PausedRequest): Promise<Answer | null | 'poll'> {
    const { url, method, type, networkId = '' } = request;
    const isData = type === 'XHR' || type === 'Fetch';
    const key = repeatKey(request);
    const isRepeat = isData && this.repeats.has(key);
    if (isData && method !== 'OPTIONS' && (await this.isPoll(key))) {
      this.note(`It asks ${withoutQuery(url)} again and again, which was cut short`);
      return 'poll';
    }
    this.count++;
    this.changes++;
    const answer = await this.options.answer(request, {
      signal: this.ended.signal,
      isRepeat,
      note: (text) => this.note(text),
      onWait: (isWaiting) => {
        this.waitingCount += isWaiting ? 1 : -1;
        if (this.waitingCount === Number(isWaiting)) this.emit('waiting', isWaiting);
      },
    });
    if (method === 'GET' && !isData) this.files.add(url);
    if (!answer || answer.status >= 400) return answer;
    this.requested.add(url);
    if (isData) this.queries.add(key);
    if (type === 'Document') this.documents.add(url);
    // What a counter or tracker answers is next to nothing.
    const hasContent = answer.body.length > 100;
    if (method === 'GET' && hasContent && (isData || this.scriptedIds.has(networkId))) this.scriptedFiles.add(url);
    return answer;
  }

  private async isPoll(key: string): Promise<boolean> {
    const known = this.repeats.get(key) ?? { count: 0, idle: 0, elements: 0 };
    this.repeats.set(key, known);
    if (known.count++ === 0) return false;
    const elements = await this.tab.evaluate(() => document.getElementsByTagName('*').length);
    known.idle = elements > known.elements ? 0 : known.idle + 1;
    known.elements = Math.max(elements, known.elements);
    return known.idle >= MAX_IDLE_REPEATS || known.count > MAX_REPEATS;
  }
}

/** A query may hold a token, and notes are archived. */
export const withoutQuery = (url: string): string => url.replace(/[?#].*/s, '').replace(/\/\/[^/]*@/, '//');
