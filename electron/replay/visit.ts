import { type DesktopInput, MAX_MISSING_URLS, type ReplayState } from '../../src/protocol/desktop.ts';
import { messageOf } from '../../src/protocol/errors.ts';
import { browserResponse, hasRoute, preflightResponse, type ReplayQuestion } from '../../src/protocol/replay.ts';
import type { CaptureRow } from '../../src/protocol/rows.ts';
import { browserSpelling, withoutFragment } from '../../src/protocol/url.ts';
import { NOT_ARCHIVED, noticePage } from '../../src/remote/static-pages.ts';
import type { AttachableEngine } from '../attachable-engine.ts';

/** How soon after a script's navigation a missing file is taken to be the new page's. */
const NAVIGATION_MS = 3000;

/** Without a fragment that is only a place in the page. */
const pageAddress = (url: string): string => browserSpelling(hasRoute(url) ? url : withoutFragment(url));

function noticeResponse(status: number, title: string, url: string, explanation: string): Response {
  return new Response(noticePage(title, url, explanation), {
    status,
    headers: { 'Content-Type': 'text/html; charset=utf-8', 'Cache-Control': 'no-store' },
  });
}

/** Answers one view's requests from the archive, from the page that was opened through all that it leads to. */
export class Visit {
  private address = '';
  /** The document on show, whose run and time its parts are taken from. */
  private page: CaptureRow | null = null;
  /** It differs from the document's after a script has moved to another route. */
  private captureId: number | null = null;
  private isRendered = false;
  /** A script's latest navigation, and what is known of it so far. */
  private move: { atMs: number; isArchived: boolean; hasFailed: boolean } | null = null;
  private readonly reloaded = new Set<string>();
  private readonly frameUrls = new Set<string>();
  private readonly missing = new Map<string, ReplayState['missingQueries'][number] | null>();
  private readonly near = new Map<string, string>();

  constructor(
    private readonly engine: AttachableEngine,
    readonly requested: DesktopInput<'replayShow'>,
    private readonly changed: () => void,
    private readonly reload: () => void,
  ) {}

  get state(): Pick<ReplayState, 'captureId' | 'isRendered' | 'missing' | 'missingQueries' | 'near'> {
    const missing = [...this.missing];
    return {
      captureId: this.captureId,
      isRendered: this.isRendered,
      missing: missing.flatMap(([url, query]) => (query ? [] : url)),
      missingQueries: missing.flatMap(([, query]) => query ?? []),
      near: [...this.near].map(([url, archivedUrl]) => ({ url, archivedUrl })),
    };
  }

  /** A request does not say whether it is for a document, so each navigation is announced. */
  navigating(url: string, isMainFrame: boolean): void {
    if (!isMainFrame) return void (this.frameUrls.size < MAX_MISSING_URLS && this.frameUrls.add(withoutFragment(url)));
    [this.address, this.move] = [pageAddress(url), null];
    for (const list of [this.frameUrls, this.missing, this.near]) list.clear();
  }

  /** After a change of fragment or a pushState. */
  moved(url: string): void {
    const address = pageAddress(url);
    if (address === this.address) return;
    // With no script to draw a route, its own DOM has to be loaded.
    if (!this.requested.scripts) return void ((hasRoute(url) || !url.includes('#')) && this.reload());
    const move = { atMs: Date.now(), isArchived: false, hasFailed: false };
    [this.address, this.move] = [address, move];
    this.engine.request('replay', { ...this.pageQuestion(), method: 'HEAD' }).then(
      (found) => {
        if (this.move !== move) return;
        const capture = found?.capture.verdict === 'ok' ? found.capture : null;
        this.captureId = (capture ?? this.page)?.id ?? null;
        move.isArchived = capture !== null && capture.id !== this.page?.id && !hasRoute(address);
        this.changed();
        this.rescue();
      },
      () => {},
    );
  }

  /**
   * A site's router loads code or data for the next page, which a crawl that fetched that page whole never asked for.
   * The router would show an error of its own, so the archived page is loaded in its place.
   */
  private rescue(): void {
    if (!this.move?.isArchived || !this.move.hasFailed || this.reloaded.has(this.address)) return;
    this.reloaded.add(this.address);
    this.reload();
  }

  private pageQuestion(): ReplayQuestion {
    const { url, timeMs, captureId, scripts } = this.requested;
    return {
      url: this.address,
      timeMs,
      captureId: this.address === pageAddress(url) ? captureId : null,
      pageId: captureId ?? this.page?.id,
      as: scripts ? 'page' : 'rendered',
    };
  }

  private partQuestion(url: string): ReplayQuestion {
    const { timeMs } = this.page ?? this.requested;
    const as = this.frameUrls.has(url) && !this.requested.scripts ? 'rendered' : 'part';
    return { url, timeMs, captureId: null, pageId: this.page?.id, as };
  }

  /** `isPage`: it is for the view's own document. */
  async answer(request: Request, isPage: boolean): Promise<Response> {
    const { method } = request;
    const url = withoutFragment(request.url);
    const preflight = preflightResponse(method, request.headers);
    if (preflight) return new Response(null, preflight);
    const askedAtMs = Date.now();
    const isGet = method === 'GET' || method === 'HEAD';
    if (isPage) [this.captureId, this.isRendered] = [null, false];
    try {
      const question = isPage ? this.pageQuestion() : this.partQuestion(url);
      const sent = isGet ? null : { captureId: null, body: new Uint8Array(await request.arrayBuffer()) };
      const archived = await this.engine.request('replay', { ...question, method, ...sent });
      if (!archived) {
        const { move } = this;
        const isCodeOrData = !/^(image\/|text\/css)/.test(request.headers.get('accept') ?? '');
        const isOwn = new URL(url).origin === URL.parse(this.address)?.origin;
        if (move && isCodeOrData && isOwn && askedAtMs - move.atMs < NAVIGATION_MS) move.hasFailed = true;
        this.rescue();
        return this.missed(isPage ? question.url : url, isGet ? null : method, isPage);
      }
      const { capture, isNear, isRendered } = archived;
      if (isPage && this.address === question.url)
        [this.page, this.captureId, this.isRendered] = [capture, capture.id, isRendered];
      if (isNear && this.near.size < MAX_MISSING_URLS) this.near.set(url, capture.url);
      if (isNear) this.changed();
      const { body, ...head } = browserResponse(archived, request.headers);
      if (!this.requested.scripts) head.headers.append('Content-Security-Policy', "script-src 'none'");
      return new Response(body, head);
    } catch (error) {
      return noticeResponse(502, 'This capture cannot be shown', url, messageOf(error));
    }
  }

  private missed(url: string, method: string | null, isPage: boolean): Response {
    if (method && (isPage || this.frameUrls.has(url)))
      return noticeResponse(405, 'Nothing is sent from the archive', url, 'Forms cannot be submitted during replay.');
    if (this.missing.size < MAX_MISSING_URLS)
      this.missing.set(method ? `${method} ${url}` : url, method ? { method, url } : null);
    this.changed();
    return noticeResponse(404, NOT_ARCHIVED.title, url, NOT_ARCHIVED.explanation);
  }
}
