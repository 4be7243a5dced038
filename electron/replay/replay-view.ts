import { type BrowserWindow, type Rectangle, type Session, type WebContents, WebContentsView } from 'electron';
import type { DesktopInput, ReplayState } from '../../src/protocol/desktop.ts';
import { withoutFragment } from '../../src/protocol/url.ts';
import type { AttachableEngine } from '../attachable-engine.ts';
import { watchForHang } from './hang-watch.ts';
import { readersHistory } from './history.ts';
import { createOfflineSession } from './offline-session.ts';
import { Visit } from './visit.ts';

const WEB_URL = /^https?:/;

/** Shows archived pages under their own origins, in a view with no preload, no network and no way into the app. */
export class ReplayView {
  /** Moves through the history of the page on show. */
  step: (offset: number) => void = () => {};
  private session: Promise<Session> | null = null;
  private view: WebContentsView | null = null;
  private bounds: Rectangle | null = null;
  private visit: Visit | null = null;
  /** The document that the view is waiting for. */
  private awaitedUrl: string | null = null;
  private pageWidth: number | null = null;
  private failure: string | null = null;
  private reportTimer: NodeJS.Timeout | null = null;

  constructor(
    private readonly window: BrowserWindow,
    private readonly engine: AttachableEngine,
    private readonly partition: string,
    private readonly report: (state: ReplayState) => void,
  ) {}

  async show(requested: DesktopInput<'replayShow'>): Promise<void> {
    if (!WEB_URL.test(requested.url)) throw new Error('Only http and https addresses can be replayed.');
    const visit: Visit = new Visit(
      this.engine,
      requested,
      () => this.changed(),
      () => this.visit === visit && this.view?.webContents.reload(),
    );
    this.visit = visit;
    this.session ??= this.createSession();
    const session = await this.session;
    if (this.visit !== visit) return;
    // A fresh view each time, so that a page that has hung cannot hold up the next.
    this.destroyView();
    // A service worker would go on running scripts, and answering with another run's files.
    await session.clearStorageData({ storages: ['serviceworkers', 'cachestorage'] });
    if (this.visit !== visit) return;
    this.view = this.createView(session, visit);
    this.layOut();
    this.view.webContents.loadURL(requested.url).catch(() => {});
  }

  place(bounds: Rectangle | null, pageWidth: number | null): void {
    const zoom = this.window.webContents.getZoomFactor();
    const scaled = (value: number): number => Math.round(value * zoom);
    this.bounds = bounds && {
      x: scaled(bounds.x),
      y: scaled(bounds.y),
      width: scaled(bounds.width),
      height: scaled(bounds.height),
    };
    this.pageWidth = pageWidth;
    this.layOut();
  }

  /** The page on show. */
  get contents(): WebContents {
    if (!this.view) throw new Error('No page is being replayed.');
    return this.view.webContents;
  }

  private layOut(): void {
    const { view, bounds, pageWidth } = this;
    view?.setVisible(bounds !== null && this.failure === null);
    if (!view || !bounds || this.failure !== null) return;
    const width = Math.min(bounds.width, pageWidth ?? Infinity);
    view.setBounds({ ...bounds, x: bounds.x + Math.floor((bounds.width - width) / 2), width });
    view.webContents.setZoomFactor(Math.max(0.25, width / (pageWidth ?? width)));
  }

  close(): void {
    this.visit = null;
    this.destroyView();
    void this.session?.then((session) => session.clearStorageData());
  }

  private destroyView(): void {
    const { view } = this;
    this.view = null;
    this.step = () => {};
    this.failure = null;
    if (!view) return;
    if (!this.window.isDestroyed()) this.window.contentView.removeChildView(view);
    view.webContents.close();
  }

  private async createSession(): Promise<Session> {
    const session = await createOfflineSession(this.partition);
    for (const scheme of ['http', 'https']) session.protocol.handle(scheme, (request) => this.answer(request));
    session.on('will-download', (_event, _item, contents) => {
      if (contents === this.view?.webContents && contents.getURL() === '')
        this.fail(`A browser would download this file. "andante cat" writes it out.`);
    });
    return session;
  }

  private createView(session: Session, visit: Visit): WebContentsView {
    const view = new WebContentsView({
      webPreferences: {
        session,
        sandbox: true,
        contextIsolation: true,
        disableDialogs: true,
        spellcheck: false,
        focusOnNavigation: false,
      },
    });
    const contents = view.webContents;
    this.step = readersHistory(contents);
    view.setBackgroundColor('#ffffff');
    contents.setWebRTCIPHandlingPolicy('disable_non_proxied_udp');
    contents.setWindowOpenHandler(({ url, disposition }) => {
      // A link that asks for a new tab opens here instead.
      if (WEB_URL.test(url) && disposition.endsWith('-tab') && contents.isFocused())
        contents.loadURL(url).catch(() => {});
      return { action: 'deny' };
    });
    contents.on('will-frame-navigate', (event) => {
      if (!WEB_URL.test(event.url) && (event.isMainFrame || !/^(about|blob|data):/.test(event.url)))
        event.preventDefault();
    });
    contents.on('will-redirect', (event) => WEB_URL.test(event.url) || event.preventDefault());
    contents.on('will-prevent-unload', (event) => event.preventDefault());
    const announce = (event: { url: string; isMainFrame: boolean; isSameDocument: boolean }): void => {
      if (event.isSameDocument) return;
      if (event.isMainFrame) this.awaitedUrl = withoutFragment(event.url);
      visit.navigating(event.url, event.isMainFrame);
    };
    contents.on('did-start-navigation', announce).on('did-redirect-navigation', announce);
    contents.on('did-navigate-in-page', (_event, url, isMainFrame) => isMainFrame && visit.moved(url));
    const fail = (text: string): void => void (this.view === view && this.fail(text));
    watchForHang(contents, () => {
      fail('This page stopped responding. Try it with scripts off.');
      contents.forcefullyCrashRenderer();
    });
    contents.on('render-process-gone', () => fail('This page crashed. Try it with scripts off.'));
    const changed = (): void => this.changed();
    contents
      .on('did-start-loading', changed)
      .on('did-stop-loading', changed)
      .on('did-navigate', changed)
      .on('did-navigate-in-page', changed);
    // Chromium keeps a zoom for each host.
    contents.on('did-navigate', () => this.layOut());
    this.window.contentView.addChildView(view);
    return view;
  }

  private answer(request: Request): Promise<Response> | Response {
    const isPage = withoutFragment(request.url) === this.awaitedUrl;
    if (isPage) this.awaitedUrl = null;
    return this.visit?.answer(request, isPage) ?? Response.error();
  }

  private fail(text: string): void {
    this.failure ??= text;
    this.layOut();
    this.changed();
  }

  private changed(): void {
    this.reportTimer ??= setTimeout(() => {
      this.reportTimer = null;
      const contents = this.view?.webContents;
      if (!contents || contents.isDestroyed() || !this.visit) return;
      const url = contents.getURL() || this.visit.requested.url;
      const { navigationHistory } = contents;
      this.report({
        url,
        ...this.visit.state,
        isLoading: contents.isLoading(),
        canGoBack: navigationHistory.canGoBack(),
        canGoForward: navigationHistory.canGoForward(),
        failure: this.failure,
      });
    }, 60);
  }
}
