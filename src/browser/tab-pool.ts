import { availableParallelism } from 'node:os';
import { Browser } from './browser.ts';
import type { BrowserProgram } from './find-browser.ts';
import { installHooks } from './page-hooks.ts';
import { callSource, type Tab } from './tab.ts';

/** A page spends most of its time waiting, so there are more tabs than cores. */
const MAX_TABS = Math.min(8, availableParallelism() + 2);
/** One is kept from any one site, so that a site which is on hold does not stop all the others. */
const MAX_TABS_PER_SITE = MAX_TABS - 1;
/** A tab's process grows with each page. */
const PAGES_PER_TAB = 30;
const IDLE_BROWSER_MS = 60_000;

interface PooledTab {
  tab: Tab;
  site: string;
  pages: number;
}

/** Lends tabs that are ready for a PageLoad. The browser starts when it is needed, also after a crash. */
export class TabPool {
  private browser: Promise<Browser> | null = null;
  private idleTabs: PooledTab[] = [];
  private readonly busySites: string[] = [];
  private readonly line: { site: string; enter(): void }[] = [];
  private idleTimer: NodeJS.Timeout | undefined;
  private isClosed = false;

  constructor(
    private readonly program: () => BrowserProgram,
    private readonly onLaunch: (browser: Browser) => void = () => {},
  ) {}

  /** A tab serves one site only. Rejects if the browser cannot start, or the pool has been closed. */
  async use<Result>(site: string, work: (tab: Tab) => Promise<Result>): Promise<Result> {
    await new Promise<void>((enter) => {
      this.line.push({ site, enter });
      this.admit();
    });
    let pooled: PooledTab | undefined;
    try {
      pooled = await this.take(site);
      return await work(pooled.tab);
    } finally {
      if (pooled && ++pooled.pages < PAGES_PER_TAB) this.idleTabs.push(pooled);
      else void pooled?.tab.close();
      this.busySites.splice(this.busySites.indexOf(site), 1);
      this.admit();
    }
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.closeBrowser();
  }

  private admit(): void {
    const { line, busySites } = this;
    const mayEnter = ({ site }: { site: string }): boolean =>
      busySites.length < MAX_TABS && busySites.filter((busy) => busy === site).length < MAX_TABS_PER_SITE;
    for (let at = line.findIndex(mayEnter); at >= 0; at = line.findIndex(mayEnter)) {
      for (const { site, enter } of line.splice(at, 1)) {
        busySites.push(site);
        enter();
      }
    }
    clearTimeout(this.idleTimer);
    if (busySites.length === 0) this.idleTimer = setTimeout(() => void this.closeBrowser(), IDLE_BROWSER_MS).unref();
  }

  private async take(site: string): Promise<PooledTab> {
    if (this.isClosed) throw new Error('The browser has closed');
    this.idleTabs = this.idleTabs.filter(({ tab }) => !tab.isClosed);
    const at = this.idleTabs.findIndex((pooled) => pooled.site === site);
    if (at >= 0) return this.idleTabs.splice(at, 1)[0] as PooledTab;
    if (this.idleTabs.length + this.busySites.length > MAX_TABS) void this.idleTabs.shift()?.tab.close();
    this.browser ??= this.launch().catch((error: unknown) => {
      this.browser = null;
      throw error;
    });
    const tab = await (await this.browser).openTab(async () => null);
    await tab.addScript(callSource(installHooks));
    return { tab, site, pages: 0 };
  }

  private async launch(): Promise<Browser> {
    const browser = await Browser.launch(this.program());
    const launched = this.browser;
    this.onLaunch(browser);
    return browser.once('close', () => {
      if (this.browser === launched) void this.closeBrowser();
    });
  }

  private async closeBrowser(): Promise<void> {
    const { browser } = this;
    [this.browser, this.idleTabs] = [null, []];
    await (await browser?.catch(() => null))?.close();
  }
}
