import { EventEmitter } from 'node:events';
import type { HeaderList } from '../protocol/headers.ts';
import type { DevTools } from './devtools.ts';

export const VIEWPORT = { width: 1280, height: 800 };

export interface PausedRequest {
  /** Without its fragment. */
  url: string;
  method: string;
  headers: HeaderList;
  body?: Buffer;
  /** The DevTools protocol's resource type, such as `Script`, `XHR` or `Ping`. */
  type: string;
  /** It would replace the tab's page. */
  isNavigation: boolean;
  /** Its id in the tab's `Network` events. */
  networkId?: string;
}

export interface Answer {
  status: number;
  headers: HeaderList;
  /** Decoded. */
  body: Buffer;
}

/** Null fails the request. */
export type OnRequest = (request: PausedRequest) => Promise<Answer | null>;

interface Navigated {
  errorText?: string;
  /** Absent if only the fragment changes. */
  loaderId?: string;
}

interface Evaluated<Result> {
  result: { value: Result };
  exceptionDetails?: { text: string; exception?: { description?: string } };
}

/** The source of a call, to be run in a page. The function can use nothing from around it. */
export function callSource<Args extends unknown[]>(code: (...args: Args) => unknown, ...args: Args): string {
  // Some compilers wrap inner functions in a helper of this name.
  return `((__name) => (${code})(...${JSON.stringify(args)}))((named) => named)`;
}

/** One page with its frames, some of which are in other processes and so have DevTools sessions of their own. */
export class Tab extends EventEmitter<{
  /** It was closed by us or by the user, or has crashed. */
  close: [];
}> {
  /** Each frame's session. */
  readonly frames = new Map<string, string>();
  isClosed = false;
  private readonly sessions = new Set<string>();
  /** Each frame's own scripts run in one of these. */
  private readonly contexts = new Map<string, number>();
  private readonly scripts: string[] = [];
  private readonly stops = new Set<() => void>();

  constructor(
    private readonly devTools: DevTools,
    readonly mainFrameId: string,
    private readonly sessionId: string,
    public onRequest: OnRequest,
    private readonly dispose: () => Promise<void>,
  ) {
    super();
    this.sessions.add(sessionId);
    this.frames.set(mainFrameId, sessionId);
    this.listen<{ frameId: string }>('Page.frameAttached', ({ frameId }, session) => this.frames.set(frameId, session));
    this.listen<{ frameId: string; reason: string }>('Page.frameDetached', ({ frameId, reason }) => {
      if (reason === 'remove') for (const byFrame of [this.frames, this.contexts]) byFrame.delete(frameId);
    });
    this.listen('Page.frameNavigated', ({ frame }: { frame: { id: string } }) => {
      for (const id of frame.id === mainFrameId ? this.frames.keys() : [])
        if (id !== mainFrameId) for (const byFrame of [this.frames, this.contexts]) byFrame.delete(id);
    });
    this.listen<{ context: { id: number; auxData?: { frameId: string; isDefault: boolean } } }>(
      'Runtime.executionContextCreated',
      ({ context: { id, auxData } }) => auxData?.isDefault && this.contexts.set(auxData.frameId, id),
    );
    this.listen<{ sessionId: string; targetInfo: { targetId: string; type: string } }>(
      'Target.attachedToTarget',
      ({ sessionId: child, targetInfo }) => void this.adopt(child, targetInfo).catch(() => {}),
    );
    this.listen('Inspector.targetCrashed', (_, session) => {
      if (session === sessionId) void this.close();
      else devTools.abandon(session);
    });
    this.subscribe<{ sessionId: string }>('Target.detachedFromTarget', ({ sessionId: gone }) => {
      if (gone === sessionId) void this.close();
      else if (this.sessions.delete(gone))
        for (const [frameId, session] of this.frames) if (session === gone) this.frames.delete(frameId);
    });
    this.subscribe('close', () => void this.close());
  }

  async prepare(isVisible: boolean): Promise<void> {
    await this.enable(this.sessionId);
    if (isVisible) return;
    this.listen<{ type: string }>('Page.javascriptDialogOpening', ({ type }, session) => {
      this.devTools.send('Page.handleJavaScriptDialog', { accept: type === 'beforeunload' }, session).catch(() => {});
    });
    await this.send('Emulation.setDeviceMetricsOverride', { ...VIEWPORT, deviceScaleFactor: 1, mobile: false });
    await this.send('Emulation.setFocusEmulationEnabled', { enabled: true });
  }

  /** Any DevTools command, for the page or for one of its frames. */
  send<Result = void>(method: string, params: object = {}, frameId = this.mainFrameId): Promise<Result> {
    const session = this.isClosed ? undefined : this.frames.get(frameId);
    return session ? this.devTools.send(method, params, session) : Promise.reject(new Error('The page has closed'));
  }

  /** Any DevTools event of the page and its frames. Returns what ends the listening. */
  listen<Params>(method: string, listener: (params: Params, sessionId: string) => unknown): () => void {
    return this.subscribe<Params>(method, (params, session) => this.sessions.has(session) && listener(params, session));
  }

  /** Runs in each document from now on, before its own scripts. */
  async addScript(source: string): Promise<void> {
    this.scripts.push(source);
    await this.send('Page.addScriptToEvaluateOnNewDocument', { source });
  }

  /** Resolves once the document has replaced the last one. It may still be loading. */
  async navigate(url: string): Promise<void> {
    // Chromium answers before the document is in place, and may lose a navigation that starts in between.
    const placed = new Set<string>();
    let wake = (): void => {};
    const stop = this.listen<{ frame: { loaderId: string } }>('Page.frameNavigated', ({ frame }) => {
      placed.add(frame.loaderId);
      wake();
    });
    const onClose = (): void => wake();
    this.once('close', onClose);
    try {
      const { errorText, loaderId } = await this.send<Navigated>('Page.navigate', { url });
      if (errorText === 'net::ERR_HTTP_RESPONSE_CODE_FAILURE') return;
      if (errorText) throw new Error(`The browser would not open it (${errorText})`);
      while (loaderId && !placed.has(loaderId)) {
        if (this.isClosed) throw new Error('The page has closed');
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
    } finally {
      stop();
      this.off('close', onClose);
    }
  }

  /** Runs among the page's own scripts. The result has to be JSON. */
  evaluate<Args extends unknown[], Result>(code: (...args: Args) => Result, ...args: Args): Promise<Awaited<Result>> {
    return this.run(callSource(code, ...args), this.mainFrameId);
  }

  /** The same in any of its frames. */
  evaluateIn<Args extends unknown[], Result>(
    frameId: string,
    code: (...args: Args) => Result,
    ...args: Args
  ): Promise<Awaited<Result>> {
    const contextId = frameId === this.mainFrameId ? undefined : (this.contexts.get(frameId) ?? -1);
    return this.run(callSource(code, ...args), frameId, contextId);
  }

  /** Runs in a frame, apart from its scripts, which therefore cannot have changed what the DOM's methods do. */
  async evaluateApart<Args extends unknown[], Result>(
    frameId: string,
    code: (...args: Args) => Result,
    ...args: Args
  ): Promise<Awaited<Result>> {
    const world = { frameId, worldName: 'andante' };
    const context = await this.send<{ executionContextId: number }>('Page.createIsolatedWorld', world, frameId);
    return this.run(callSource(code, ...args), frameId, context.executionContextId);
  }

  async close(): Promise<void> {
    if (this.isClosed) return;
    this.isClosed = true;
    for (const stop of this.stops) stop();
    for (const session of this.sessions) this.devTools.abandon(session);
    this.emit('close');
    await this.dispose().catch(() => {});
  }

  private async run<Result>(expression: string, frameId: string, contextId?: number): Promise<Awaited<Result>> {
    const params = { expression, contextId, awaitPromise: true, returnByValue: true };
    const { result, exceptionDetails: thrown } = await this.send<Evaluated<Awaited<Result>>>(
      'Runtime.evaluate',
      params,
      frameId,
    );
    if (thrown) throw new Error((thrown.exception?.description ?? thrown.text).split('\n', 1)[0]);
    return result.value;
  }

  private subscribe<Params>(method: string, listener: (params: Params, sessionId: string) => unknown): () => void {
    const stop = (): void => {
      this.devTools.off(method, listener);
      this.stops.delete(stop);
    };
    this.devTools.on(method, listener);
    this.stops.add(stop);
    return stop;
  }

  private async enable(session: string): Promise<void> {
    const send = (method: string, params?: object): Promise<void> => this.devTools.send(method, params, session);
    await Promise.all([
      send('Page.enable'),
      send('Runtime.enable'),
      send('Network.enable', { maxTotalBufferSize: 1, maxResourceBufferSize: 1, maxPostDataSize: 1 }),
      send('Target.setAutoAttach', { autoAttach: true, waitForDebuggerOnStart: true, flatten: true }),
      ...this.scripts.map((source) => send('Page.addScriptToEvaluateOnNewDocument', { source })),
    ]);
  }

  /** A frame in another process, or a worker. It waits until it is told to run. */
  private async adopt(session: string, { targetId, type }: { targetId: string; type: string }): Promise<void> {
    this.sessions.add(session);
    if (type === 'iframe') this.frames.set(targetId, session);
    const enabled = type === 'iframe' ? this.enable(session) : this.devTools.send('Network.enable', {}, session);
    await Promise.all([enabled, this.devTools.send('Runtime.runIfWaitingForDebugger', {}, session)]);
  }
}
