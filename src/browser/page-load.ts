import { once } from 'node:events';
import type { Settings } from '../protocol/settings.ts';
import type { FileCookie } from '../settings/cookies-file.ts';
import type { HookedWindow } from './page-hooks.ts';
import { type Anchor, readScreen, type Serialised, scrollToTop, serialise, shrinkPicture } from './page-reading.ts';
import { PageTraffic, type TrafficOptions, withoutQuery } from './page-traffic.ts';
import type { Tab } from './tab.ts';

const THUMBNAIL_WIDTH = 320;
const MAX_FRAMES = 20;
/** What a page gets to answer in once its own time is up, and for each step after that. */
const LAST_ANSWER_MS = 10_000;

export interface PageJob extends Pick<TrafficOptions, 'document' | 'answer'> {
  url: string;
  limits: Pick<Settings, 'renderSeconds' | 'maxScrolls' | 'maxPageRequests' | 'maxLinksPerPage' | 'maxParseBytes'>;
  /** Those that its scripts may read. */
  cookies?: FileCookie[];
  /** Source to run before the page's own, in this page alone. */
  initScript?: string;
}

export interface LoadedPage extends Serialised {
  /** Of all its frames, and of all the screens that were scrolled past. */
  anchors: Anchor[];
  /** Names the limit that ended its loading, if one did. */
  cutShort: string | null;
}

/** A page whose script never yields, or whose process has died. */
export class PageFailure extends Error {}

/** Loads one page in a tab from a TabPool, lets it settle, scrolls it and reads it. Dispose of it to free the tab. */
export class PageLoad {
  readonly traffic: PageTraffic;
  private readonly anchors = new Map<string, Anchor>();
  private readonly timeUp = new AbortController();
  private timer: NodeJS.Timeout | undefined;
  private timeLeftMs: number;
  private runningSinceMs = 0;
  private initScript: object | null = null;

  constructor(
    private readonly tab: Tab,
    private readonly job: PageJob,
  ) {
    this.timeLeftMs = job.limits.renderSeconds * 1000;
    this.traffic = new PageTraffic(tab, { ...job, maxRequests: job.limits.maxPageRequests });
    this.traffic.on('waiting', (isWaiting) => {
      this.setClock(!isWaiting);
      void this.inEachFrame((frameId) =>
        tab.evaluateIn(frameId, (isHeld) => (window as HookedWindow).__andante?.holdTimers(isHeld), isWaiting),
      );
    });
    tab.once('close', this.abandon);
  }

  async load(): Promise<LoadedPage> {
    const { tab, traffic, job } = this;
    const { renderSeconds, maxPageRequests, maxParseBytes } = job.limits;
    const { signal } = this.timeUp;
    this.setClock(true);
    const loading = this.loadAndScroll(signal);
    let cutShort = await Promise.race([loading, once(signal, 'abort').then(() => null)]).catch((error: unknown) => {
      if (!signal.aborted) throw error;
      return null;
    });
    if (signal.aborted) {
      const [open] = traffic.open;
      const cause = open ? `${withoutQuery(open.url)} had not answered` : 'It was still busy';
      cutShort = `${cause} after ${renderSeconds} s (renderSeconds)`;
    } else if (traffic.isOverLimit) cutShort = `It makes more than ${maxPageRequests} requests (maxPageRequests)`;
    this.abandon();
    return this.inTime(async () => {
      await this.readScreens(false);
      const opened = await this.inEachFrame((frameId) =>
        tab.evaluateIn(frameId, () => [...((window as HookedWindow).__andante?.opened ?? [])]),
      );
      this.keep([...traffic.opened, ...opened.flat()].map((href) => ({ href: String(href), tag: '<a>', inner: '' })));
      const notes = await tab.evaluate(() => [...((window as HookedWindow).__andante?.notes ?? [])]);
      for (const note of [...notes, ...(cutShort ? [cutShort] : [])]) traffic.note(String(note));
      const page = await tab.evaluateApart(tab.mainFrameId, serialise, maxParseBytes);
      if (!page.url.startsWith('http')) throw new PageFailure('The browser would not open it');
      return { ...page, anchors: [...this.anchors.values()], cutShort };
    });
  }

  /** Of the top of the page, as JPEG. Both are null if the browser cannot draw it. */
  pictures(): Promise<{ screenshot: Buffer | null; thumbnail: Buffer | null }> {
    const { tab } = this;
    return this.inTime(async () => {
      await tab.evaluateApart(tab.mainFrameId, scrollToTop);
      const format = { format: 'jpeg', quality: 70, optimizeForSpeed: true };
      const { data } = await tab.send<{ data: string }>('Page.captureScreenshot', format);
      const small = await tab.evaluateApart(tab.mainFrameId, shrinkPicture, data, THUMBNAIL_WIDTH);
      return { screenshot: Buffer.from(data, 'base64'), thumbnail: Buffer.from(small, 'base64') };
    }).catch(() => ({ screenshot: null, thumbnail: null }));
  }

  /** Leaves nothing in the tab by which this page could change the next. */
  async [Symbol.asyncDispose](): Promise<void> {
    const { tab, job } = this;
    this.abandon();
    tab.off('close', this.abandon);
    const origins = new Set([job.url, ...this.traffic.documents].map((url) => new URL(url).origin));
    await this.inTime(async () => {
      if (this.initScript) await tab.send('Page.removeScriptToEvaluateOnNewDocument', this.initScript);
      await tab.evaluate(() => {
        addEventListener('pagehide', () => sessionStorage.clear());
        window.name = '';
      });
      await tab.navigate('about:blank');
      const storageTypes = 'local_storage,indexeddb,cache_storage,file_systems';
      await Promise.all([
        tab.send('Network.clearBrowserCookies'),
        ...[...origins].map((origin) => tab.send('Storage.clearDataForOrigin', { origin, storageTypes })),
      ]);
    }).catch(() => tab.close());
  }

  private readonly abandon = (): void => {
    clearTimeout(this.timer);
    this.timeUp.abort();
    this.traffic.end();
  };

  /** Returns the note for the limit on scrolling, if that was reached. */
  private async loadAndScroll(signal: AbortSignal): Promise<string | null> {
    const { tab, traffic } = this;
    const { url, cookies = [], initScript, limits } = this.job;
    if (initScript) this.initScript = await tab.send('Page.addScriptToEvaluateOnNewDocument', { source: initScript });
    for (const { key: name, value, domain, hostOnly, path, secure } of cookies)
      await tab
        .send('Network.setCookie', { name, value, path, secure, url, ...(!hostOnly && { domain }) })
        .catch(() => {});
    await tab.navigate(url);
    await this.settle(signal);
    const watches = await this.inEachFrame((frameId) =>
      tab.evaluateIn(frameId, () => (window as HookedWindow).__andante?.watchesScrolling()),
    );
    // Without that, lazy images and frames are in the DOM's links all the same.
    if (!watches.includes(true) || limits.maxScrolls === 0) return null;
    for (let [screens, isSettled] = [0, true]; screens < limits.maxScrolls; ) {
      signal.throwIfAborted();
      const changesBefore = traffic.changes;
      const hasMoved = await this.readScreens(true);
      if (!hasMoved && isSettled) return null;
      screens += Number(hasMoved);
      isSettled = !hasMoved || !traffic.isIdle || traffic.changes > changesBefore;
      if (isSettled) await this.settle(signal);
    }
    await this.settle(signal);
    return `It goes on after ${limits.maxScrolls} screens (maxScrolls)`;
  }

  private async settle(signal: AbortSignal): Promise<void> {
    const { tab, traffic } = this;
    for (let changesBefore = -1; changesBefore !== traffic.changes || !traffic.isIdle; ) {
      await traffic.idle(signal);
      signal.throwIfAborted();
      changesBefore = traffic.changes;
      await this.inEachFrame((frameId) => tab.evaluateIn(frameId, () => (window as HookedWindow).__andante?.settle()));
    }
  }

  /** True if anything has moved. */
  private async readScreens(mayScroll: boolean): Promise<boolean> {
    const { maxLinksPerPage } = this.job.limits;
    const screens = await this.inEachFrame((id) => this.tab.evaluateApart(id, readScreen, mayScroll, maxLinksPerPage));
    this.keep(screens.flatMap(({ anchors }) => anchors));
    return screens.some(({ hasMoved }) => hasMoved);
  }

  private keep(anchors: Anchor[]): void {
    const { maxLinksPerPage } = this.job.limits;
    for (const anchor of anchors)
      if (this.anchors.size < maxLinksPerPage && !this.anchors.has(anchor.href)) this.anchors.set(anchor.href, anchor);
  }

  /** A frame may go at any time, and then gives no result. */
  private async inEachFrame<Result>(use: (frameId: string) => Promise<Result>): Promise<Result[]> {
    const results = await Promise.allSettled([...this.tab.frames.keys()].slice(0, MAX_FRAMES).map(use));
    return results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
  }

  private setClock(isRunning: boolean): void {
    clearTimeout(this.timer);
    if (this.timer) this.timeLeftMs -= performance.now() - this.runningSinceMs;
    this.runningSinceMs = performance.now();
    const runs = isRunning && !this.timeUp.signal.aborted;
    this.timer = runs ? setTimeout(() => this.timeUp.abort(), this.timeLeftMs) : undefined;
  }

  /** Closing the tab is the only way to end a script that never yields. */
  private async inTime<Result>(work: () => Promise<Result>): Promise<Result> {
    let hangs = false;
    const timer = setTimeout(
      () => {
        hangs = true;
        void this.tab.close();
      },
      Math.min(LAST_ANSWER_MS, this.job.limits.renderSeconds * 1000),
    );
    try {
      return await work();
    } catch (error) {
      if (!this.tab.isClosed) throw error;
      throw new PageFailure(hangs ? 'It hangs in the browser' : 'It crashed in the browser');
    } finally {
      clearTimeout(timer);
    }
  }
}
