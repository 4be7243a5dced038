import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { STATUS_CODES } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { type BrowserProcess, startBrowser } from './browser-process.ts';
import type { DevTools } from './devtools.ts';
import type { BrowserProgram } from './find-browser.ts';
import { type Answer, type OnRequest, type PausedRequest, Tab, VIEWPORT } from './tab.ts';

interface TargetInfo {
  targetId: string;
  type: string;
  url: string;
}

interface RequestPaused {
  requestId: string;
  networkId?: string;
  frameId: string;
  resourceType: string;
  request: {
    url: string;
    method: string;
    headers: Record<string, string>;
    hasPostData?: boolean;
    postDataEntries?: { bytes?: string }[];
  };
}

/** Bodies are handed over decoded and whole. The others would make the browser talk to the site by itself. */
const UNWANTED_HEADER =
  /^(content-(encoding|length)|transfer-encoding|connection|keep-alive|alt-svc|nel|report-to|reporting-endpoints|speculation-rules|strict-transport-security|clear-site-data|critical-ch)$/i;

/** A Chromium whose every request is paused, and answered by the owner of the tab that made it. */
export class Browser extends EventEmitter<{ close: [] }> {
  private readonly tabs = new Set<Tab>();
  private readonly devTools: DevTools;
  /** In Electron, the page that asks the main process for windows. */
  private launcher: Promise<string> | null = null;
  isClosed = false;

  private constructor(
    private readonly child: BrowserProcess,
    private readonly isElectron: boolean,
    private readonly isVisible: boolean,
  ) {
    super();
    this.devTools = child.devTools;
    this.devTools.on('Fetch.requestPaused', (paused: RequestPaused) => void this.serve(paused).catch(() => {}));
    this.devTools.on('close', () => {
      this.isClosed = true;
      this.emit('close');
    });
  }

  static async launch(program: BrowserProgram, { isVisible = false } = {}): Promise<Browser> {
    const browser = new Browser(await startBrowser(program, isVisible), program.isElectron, isVisible);
    // On the browser's own session, since a page's misses preflights and what follows a redirect.
    await browser.devTools.send('Fetch.enable');
    return browser;
  }

  /** Why Chromium's sandbox is off, or null if it is on. */
  get sandboxProblem(): string | null {
    return this.child.sandboxProblem;
  }

  /** Each tab has cookies and storage of its own, in memory. */
  async openTab(onRequest: OnRequest): Promise<Tab> {
    const { targetId, close } = await (this.isElectron ? this.openWindow() : this.openContext());
    const tab = new Tab(this.devTools, targetId, await this.attach(targetId), onRequest, close);
    this.tabs.add(tab.once('close', () => this.tabs.delete(tab)));
    await tab.prepare(this.isVisible);
    return tab;
  }

  close(): Promise<void> {
    return this.child.close();
  }

  private async openContext(): Promise<{ targetId: string; close(): Promise<void> }> {
    const { devTools } = this;
    const context = await devTools.send<{ browserContextId: string }>('Target.createBrowserContext');
    await devTools.send('Browser.setDownloadBehavior', { ...context, behavior: 'deny' });
    const window = { ...context, ...VIEWPORT, url: 'about:blank', newWindow: true };
    const { targetId } = await devTools.send<TargetInfo>('Target.createTarget', window);
    return { targetId, close: () => devTools.send('Target.disposeBrowserContext', context) };
  }

  /** electron/browser-host.ts opens a window for each address that its launcher page asks for. */
  private async openWindow(): Promise<{ targetId: string; close(): Promise<void> }> {
    this.launcher ??= this.awaitTarget('about:blank#launcher').then((targetId) => this.attach(targetId));
    const url = `about:blank#${this.isVisible ? 'visible' : 'unseen'}-${randomUUID()}`;
    await this.devTools.send('Runtime.evaluate', { expression: `void open('${url}')` }, await this.launcher);
    const targetId = await this.awaitTarget(url);
    return { targetId, close: () => this.devTools.send('Target.closeTarget', { targetId }) };
  }

  private async awaitTarget(url: string): Promise<string> {
    for (let tries = 0; tries < 3000; tries++) {
      const { targetInfos } = await this.devTools.send<{ targetInfos: TargetInfo[] }>('Target.getTargets');
      const found = targetInfos.find((info) => info.url === url);
      if (found) return found.targetId;
      await sleep(20);
    }
    throw new Error('Electron opened no window');
  }

  private async attach(targetId: string): Promise<string> {
    const params = { targetId, flatten: true };
    return (await this.devTools.send<{ sessionId: string }>('Target.attachToTarget', params)).sessionId;
  }

  private async tabOf(frameId: string): Promise<Tab | undefined> {
    // News of a frame comes from its page's process, and may be overtaken by the frame's first request.
    for (let waitMs = 5; waitMs < 5000; waitMs *= 2) {
      const tab = [...this.tabs].find(({ frames }) => frames.has(frameId));
      if (tab) return tab;
      await sleep(waitMs, null, { ref: false });
    }
    return undefined;
  }

  private async serve({ requestId, networkId, frameId, resourceType, request }: RequestPaused): Promise<void> {
    const { url, method, headers, hasPostData, postDataEntries = [] } = request;
    const tab = /^https?:/.test(url) ? await this.tabOf(frameId) : undefined;
    const parts = postDataEntries.map(({ bytes = '' }) => Buffer.from(bytes, 'base64'));
    const paused: PausedRequest = {
      url,
      method,
      headers: Object.entries(headers),
      body: hasPostData ? Buffer.concat(parts) : undefined,
      type: resourceType,
      isNavigation: resourceType === 'Document' && frameId === tab?.mainFrameId,
      networkId,
    };
    const answer = await tab?.onRequest(paused).catch(() => null);
    const isAnswered = answer && (await this.fulfil(requestId, answer));
    // An aborted navigation leaves the page as it is, where any other failure would replace it.
    const errorReason = resourceType === 'Document' ? 'Aborted' : 'BlockedByClient';
    if (!isAnswered) await this.devTools.send('Fetch.failRequest', { requestId, errorReason });
  }

  private fulfil(requestId: string, { status, headers, body }: Answer): Promise<boolean> {
    const lines = headers.filter(([name]) => !UNWANTED_HEADER.test(name)).map(([name, value]) => `${name}: ${value}`);
    const response = {
      requestId,
      responseCode: status,
      responsePhrase: STATUS_CODES[status] ?? 'Unknown',
      binaryResponseHeaders: Buffer.from(lines.join('\0'), 'latin1').toString('base64'),
      body: body.toString('base64'),
    };
    return this.devTools.send('Fetch.fulfillRequest', response).then(
      () => true,
      () => false,
    );
  }
}
