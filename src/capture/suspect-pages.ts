import { EventEmitter } from 'node:events';
import QuickLRU from 'quick-lru';
import type { Inspection } from '../inspect/job.ts';
import { LookAlikes } from '../inspect/look-alikes.ts';
import { type StandInVerdict, standIn } from '../inspect/stand-ins.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { isSameAddress } from '../protocol/url.ts';
import type { Attempt, Capture, CaptureRequest } from './request.ts';

export const SUSPECT = {
  verdict: 'suspect',
  reason: 'Different URLs suddenly returned nearly the same thin page',
} as const;

/** Compares each target's pages with those before them, and remembers one that works as its canary. */
export class SuspectPages extends EventEmitter<{ falseAlarm: [target: string] }> {
  private readonly lookAlikes = new Map<string, LookAlikes<Capture>>();
  private readonly canaries = new Map<string, CaptureRequest>();

  /** Pages with a login form, without their queries. */
  private readonly loginPages = new QuickLRU<string, true>({ maxSize: 1000 });

  private readonly targetsWithLoginBox = new QuickLRU<string, true>({ maxSize: 1000 });

  /** `lastGood` is what an earlier run saved of a URL. */
  constructor(
    private readonly archive: { savedPages(target: string): number; lastGood(url: string): CaptureRow | undefined },
  ) {
    super();
  }

  canary(target: string): CaptureRequest | undefined {
    return this.canaries.get(target);
  }

  forgetCanary(target: string): void {
    this.canaries.delete(target);
  }

  forget(target: string): void {
    this.lookAlikes.delete(target);
    this.canaries.delete(target);
  }

  /** May turn this attempt's verdict to a stand-in's or to `suspect`, and returns the earlier captures that are suspect too. */
  check(attempt: Attempt, capture: Capture, inspection: Inspection): Capture[] {
    const { request, row } = capture;
    const { purpose, target, url } = request;
    const { thin, mime } = inspection;
    const found = purpose === 'page' ? this.findStandIn(capture, inspection) : null;
    if (found) {
      Object.assign(inspection, found);
      for (const judged of [attempt, row]) Object.assign(judged, { verdict: found.verdict, reason: found.reason });
    }
    if (row.verdict !== 'ok' || (purpose !== 'page' && purpose !== 'probe') || !mime.includes('html')) return [];
    const lookAlikes = this.lookAlikes.get(target) ?? new LookAlikes(this.archive.savedPages(target));
    this.lookAlikes.set(target, lookAlikes);
    // A page that an earlier run accepted, and that has not changed since, is no sudden interstitial.
    const likeness = lookAlikes.judge(
      url,
      row.payloadId || request.isSample || (request.mayRender && inspection.signs?.scripts) ? null : thin,
      purpose === 'probe',
      capture,
    );
    if (likeness.type === 'false-alarm') this.emit('falseAlarm', target);
    if (likeness.type === 'suspect') {
      for (const judged of [attempt, row]) Object.assign(judged, SUSPECT);
      return likeness.earlier.map((earlier) => ({ ...earlier, row: { ...earlier.row, ...SUSPECT } }));
    }
    // A thin page may yet prove suspect, so it serves as the canary only for want of any other.
    if (!row.truncated && (!thin || !this.canaries.has(target))) this.canaries.set(target, request);
    return [];
  }

  /** The stand-ins that no response shows by itself. */
  private findStandIn(
    { request, row }: Capture,
    { signs, thin, redirectTo, standIn: known }: Inspection,
  ): StandInVerdict | null {
    const { url, target, hops = 0, parent } = request;
    if (row.verdict === 'redirect' && redirectTo !== null) {
      const leadsToLogin =
        [redirectTo, pathOf(redirectTo)].some((page) => this.loginPages.has(page)) && !isSameAddress(url, redirectTo);
      return leadsToLogin ? standIn('login-wall', `it redirects to ${redirectTo}`) : null;
    }
    const isDestination = hops > 0 && !isSameAddress(parent ?? url, url);
    if (signs?.isLoginPage || (isDestination && known === 'login-wall' && redirectTo === null)) {
      // A script that serves all pages, such as index.php, is not the login page.
      this.loginPages.set(/[?&](?:do|action|title|page|id|p|route|view)=/.test(url) ? url : pathOf(url), true);
      if (isDestination) return standIn('login-wall', `${parent} redirects to it`);
    }
    if (row.verdict !== 'ok') return null;
    const isEmpty = row.status === 200 && row.bytes === 0 && redirectTo === null;
    const before = isEmpty || signs?.hasPasswordField ? this.archive.lastGood(url) : undefined;
    if (isEmpty)
      return before?.bytes && !row.payloadId ? standIn('blank', 'the answer is empty, and was not before') : null;
    if (!signs?.hasPasswordField) return null;
    if (!before || before.title === row.title) {
      if (!signs.isLoginPage) this.targetsWithLoginBox.set(target, true);
      return null;
    }
    // This holds in any language. Where ordinary pages have a login box, a new title alone proves nothing.
    const mayBeBox = request.isSeed || this.targetsWithLoginBox.has(target);
    const hasGivenWay = !mayBeBox || thin !== null || row.bytes < before.bytes / 2;
    return hasGivenWay ? standIn('login-wall', 'a login form stands where another page was saved before') : null;
  }
}

const pathOf = (url: string): string => url.split('?', 1)[0] as string;
