// The way of a queued URL where pages are rendered. A page is captured and committed as always, but keeps its lease
// until the browser is done with it. So after a kill it is still queued, and it holds no permit meanwhile.
import type { Attempt, CaptureRequest, SentResponse } from '../../capture/request.ts';
import type { Lease } from '../../frontier/frontier.ts';
import type { Inspection } from '../../inspect/job.ts';
import { DIRECT } from '../../pacing/exits/exit.ts';
import type { Permit } from '../../pacing/limiter.ts';
import { headerValue } from '../../protocol/headers.ts';
import type { Settings } from '../../protocol/settings.ts';
import { withoutFragment, withRoute } from '../../protocol/url.ts';
import { targetSettings } from '../../settings/resolve.ts';
import { type Fetched, requestFor } from '../commit/outcomes.ts';
import type { Run } from '../run.ts';
import { PageRequests, type RequestParts } from './page-requests.ts';
import { type PlainPage, Renderer, type RendererParts, UNSENT } from './renderer.ts';

/**
 * Pages that may wait for the browser. Beyond that no more are fetched, so that each is rendered while it is fresh.
 * Under `auto` most only wait for their family's samples.
 */
const MAX_WAITING = { inAll: 192, always: 24, auto: 128 };

interface FetchParts extends RequestParts, Omit<RendererParts, 'requests'> {
  /** What the crawler does with any lease. `changes` are laid over its request. */
  captureLeased(lease: Lease, permit: Permit, changes?: Partial<CaptureRequest>): Promise<Fetched>;
  commit(fetching: Promise<Fetched>): Promise<void>;
  wake(targets: string[]): void;
}

export class RenderedFetches {
  private readonly requests: PageRequests;
  private readonly renderer: Renderer;
  private readonly waiting = new Map<string, number>();
  private readonly heldBack = new Set<string>();
  private waitingInAll = 0;

  constructor(
    private readonly run: Run,
    private readonly parts: FetchParts,
  ) {
    this.requests = new PageRequests(run, parts);
    this.renderer = new Renderer(run, { ...parts, requests: this.requests });
  }

  /** Whether the target may be leased more pages. If not, it is woken when it may. */
  hasRoomFor(target: string): boolean {
    if (this.waitingInAll < MAX_WAITING.always) return true;
    const mode = this.modeOf(target);
    if (mode === 'never') return true;
    if (this.waitingInAll < MAX_WAITING.inAll && (this.waiting.get(target) ?? 0) < MAX_WAITING[mode]) return true;
    this.heldBack.add(target);
    return false;
  }

  /** Resolves when the lease's outcome is committed. */
  fetch(lease: Lease, permit: Permit): Promise<void> {
    const { commit, captureLeased } = this.parts;
    if (lease.kind === 'page' && !lease.reread && this.modeOf(lease.target) !== 'never')
      return this.fetchPage(lease, permit);
    if (lease.kind !== 'requisite') return commit(captureLeased(lease, permit));
    if (this.requests.isForPage(lease.url)) return this.rereadFile(lease, permit);
    const committed = commit(captureLeased(lease, permit));
    this.requests.track(lease.url, committed);
    return committed;
  }

  close(): Promise<void> {
    return this.renderer.close();
  }

  private modeOf(target: string): Settings['render'] {
    return targetSettings(this.run.settings.current, target).render;
  }

  /** A file that a page has fetched costs no second request, but its links are still to be followed. */
  private async rereadFile(lease: Lease, permit: Permit): Promise<void> {
    const { archive, permits, commit } = this.parts;
    await permits.report({ type: 'unused', permit });
    const row = await this.requests.takeFetched(lease.url);
    const inspection = row && (await archive.inspect(row, requestFor(lease)).catch(() => null));
    await commit(Promise.resolve({ lease, result: inspection ? { type: 'reread', inspection } : UNSENT }));
  }

  private async fetchPage(lease: Lease, permit: Permit): Promise<void> {
    const { commit } = this.parts;
    const page = (await this.routeOfHeld(lease, permit)) ?? (await this.captureDocument(lease, permit));
    if (!page) return;
    this.countWaiting(lease.target, 1);
    const fetched = await this.renderer.render(page).finally(() => this.countWaiting(lease.target, -1));
    await commit(Promise.resolve(fetched));
  }

  /** Null if there is nothing to render, and then the lease has been committed. */
  private async captureDocument(lease: Lease, permit: Permit): Promise<PlainPage | null> {
    const url = lease.url.includes('#') ? withoutFragment(lease.url) : lease.url;
    let response: SentResponse | undefined;
    let attempt: Attempt | undefined;
    const capturing = this.parts.captureLeased(lease, permit, {
      url,
      mayRender: true,
      async onResponse({ headers }, read) {
        if (/html/i.test(headerValue(headers, 'content-type') ?? '')) response = await read();
      },
    });
    const deciding = capturing.then((fetched): Fetched => {
      const { result } = fetched;
      if (result.type !== 'attempt' || !result.inspection) return fetched;
      const { inspection } = result;
      // A browser carries the fragment along a redirect.
      inspection.redirectTo &&= withRoute(inspection.redirectTo, lease.url);
      if (result.verdict !== 'ok' || !this.isWorthRendering(lease, inspection)) return fetched;
      attempt = result;
      return { result };
    });
    await this.parts.commit(deciding);
    if (!attempt) return null;
    const document = this.requests.held(url);
    if (document) return { lease, attempt, document, response };
    const isOutdated = attempt.capture && this.parts.session.isOutdated(attempt.capture.row);
    await this.parts.commit(
      Promise.resolve(isOutdated ? { lease, result: UNSENT } : { lease, result: attempt, rendered: {} }),
    );
    return null;
  }

  /** All routes of a document share one response. */
  private async routeOfHeld(lease: Lease, permit: Permit): Promise<PlainPage | null> {
    const { queues, clock } = this.run;
    const document = lease.url.includes('#') ? this.requests.held(withoutFragment(lease.url)) : undefined;
    if (document?.verdict !== 'ok' || lease.attempts > 0 || !queues.admission.passes(lease, clock.nowMs())) return null;
    const request = requestFor(lease);
    const inspection = await this.parts.archive.inspect(document, request).catch(() => null);
    if (!inspection || !this.isWorthRendering(lease, inspection)) return null;
    await this.parts.permits.report({ type: 'unused', permit });
    const attempt: Attempt = {
      ...{ type: 'attempt', request, inspection, exit: document.exit ?? DIRECT, status: document.status },
      startedAtMs: document.timeMs,
      ...{ verdict: 'ok', reason: null, failure: null, latencyMs: null, capture: null, relabelled: [] },
      ...{ targetWasFailing: false, redirectHasCookies: false, mayPass: false },
    };
    return { lease, attempt, document };
  }

  private isWorthRendering({ target }: Lease, { mime, signs, redirectTo }: Inspection): boolean {
    return (
      mime.includes('html') && redirectTo === null && (Boolean(signs?.scripts) || this.modeOf(target) === 'always')
    );
  }

  private countWaiting(target: string, change: 1 | -1): void {
    const count = (this.waiting.get(target) ?? 0) + change;
    if (count > 0) this.waiting.set(target, count);
    else this.waiting.delete(target);
    this.waitingInAll += change;
    if (change > 0 || this.heldBack.size === 0) return;
    const targets = [...this.heldBack];
    this.heldBack.clear();
    this.parts.wake(targets);
  }
}
