import type { BrowserWindow } from 'electron';
import { jobSchema } from '../src/protocol/analysis.ts';
import { desktopSchemas, type ReplaySlot, type WindowEvent } from '../src/protocol/desktop.ts';
import { messageOf } from '../src/protocol/errors.ts';
import { windowTitle } from '../src/protocol/format.ts';
import { dispatch, type Handlers } from '../src/protocol/requests.ts';
import { AttachableEngine } from './attachable-engine.ts';
import type { EngineHost } from './engine-host.ts';
import { fileHandlers } from './file-handlers.ts';
import { type Channel, handleIpc } from './ipc.ts';
import { notifyWhenAway } from './lifecycle.ts';
import { showAttachment } from './menu.ts';
import { dismissNotices, keptNotices, noticeEvents } from './notices.ts';
import { rememberCollection } from './preferences.ts';
import { replayHandlers } from './replay/replay-handlers.ts';
import { ReplayView } from './replay/replay-view.ts';
import type { SecretStore } from './secret-store.ts';
import { createWindow } from './window.ts';

export interface Monitor {
  window: BrowserWindow;
  engine: AttachableEngine;
  send(event: WindowEvent): void;
  /** Waits until the page can show it. */
  sendOnceLoaded(event: WindowEvent): void;
}

/** The app's windows. Each shows a collection, fleet or server of its own. */
export class MonitorWindows {
  /** The one that was last in front comes first. */
  all: Monitor[] = [];

  constructor(
    private readonly host: EngineHost,
    private readonly secrets: SecretStore,
    private readonly onOpen: (monitor: Monitor) => void,
  ) {}

  /** A new window, in which `enter` opens something. */
  open(enter?: (engine: AttachableEngine) => Promise<unknown>): Monitor {
    const window = createWindow(this.all[0]?.window);
    const local = this.host.openSession();
    const engine = new AttachableEngine(local, this.secrets);
    const send = (event: WindowEvent): void => {
      if (!window.isDestroyed() && !window.webContents.isCrashed())
        window.webContents.send('andante:event' satisfies Channel, JSON.stringify(event));
    };
    const hasLoaded = new Promise<void>((loaded) => window.webContents.once('did-finish-load', () => loaded()));
    const monitor = {
      window,
      engine,
      send,
      sendOnceLoaded: (event: WindowEvent) => void hasLoaded.then(() => send(event)),
    };
    const showInMenu = (): void => showAttachment(this.all[0]?.engine.remote?.attachment ?? null);
    const putFirst = (): void => {
      this.all = [monitor, ...this.all.filter((other) => other !== monitor)];
      showInMenu();
    };
    putFirst();
    const showNotices = (): void => send({ type: 'notices', notices: keptNotices() });
    noticeEvents.on('change', showNotices);
    window.webContents.on('did-finish-load', showNotices);
    window.on('focus', putFirst).on('closed', () => {
      noticeEvents.off('change', showNotices);
      this.all = this.all.filter((other) => other !== monitor);
      engine.remote?.close();
      if (this.all.length > 0) this.host.endSession(local).catch(() => {});
    });
    engine.subscribe((event) => {
      send(event);
      if (event.type === 'attachment') showInMenu();
      if (event.type === 'snapshot' && !window.isDestroyed()) window.setTitle(windowTitle(event.snapshot.collection));
    });
    window.on('page-title-updated', (event) => event.preventDefault());
    local.on('message', (event) => event.type === 'snapshot' && rememberCollection(event.snapshot));
    this.answerRequests(monitor);
    notifyWhenAway(window, engine, this.host);
    this.onOpen(monitor);
    if (enter) openIn(monitor, enter);
    return monitor;
  }

  private answerRequests({ window, engine, send }: Monitor): void {
    const viewFor = (slot: ReplaySlot): ReplayView =>
      new ReplayView(window, engine, `replay-${window.id}-${slot}`, (state) => send({ type: 'replay', slot, state }));
    const replays = { main: viewFor('main'), second: viewFor('second') };
    const closeReplays = (): void => {
      for (const replay of Object.values(replays)) replay.close();
    };
    window.webContents.on('did-start-navigation', ({ isSameDocument }) => isSameDocument || closeReplays());
    window.on('close', (event) => event.defaultPrevented || this.all.length === 1 || closeReplays());
    const handlers: Handlers<typeof desktopSchemas> = {
      ...fileHandlers(window, engine, this.secrets),
      ...replayHandlers(window, replays),
      attachment: () => engine.remote?.attachment ?? null,
      attach: ({ address, token }) => engine.attach(address, token),
      detach: () => engine.detach(),
      dismissNotices: ({ ids }) => dismissNotices(ids),
      leave: () => engine.leave(),
      newWindow: ({ dir }) => void this.open((other) => other.showBeside(engine, dir)),
    };
    handleIpc(window, 'andante:engine', async (request) => {
      // Only a dialog may name a file to write.
      const job = request.name === 'runJob' ? jobSchema.parse((request.input as { job?: unknown })?.job) : null;
      if (job && ('path' in job || 'paths' in job)) throw new Error('The window cannot name files.');
      return engine.handle(request);
    });
    handleIpc(window, 'andante:desktop', (request) => dispatch(desktopSchemas, handlers, request));
  }
}

/** Shows the error in the window if there is one. */
export function openIn(
  { engine, sendOnceLoaded }: Monitor,
  enter: (engine: AttachableEngine) => Promise<unknown>,
): void {
  enter(engine).catch((error: unknown) => sendOnceLoaded({ type: 'failure', message: messageOf(error) }));
}
