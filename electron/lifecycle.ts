import { app, type BrowserWindow, Notification, powerSaveBlocker } from 'electron';
import type { WindowEvent } from '../src/protocol/desktop.ts';
import { plural } from '../src/protocol/format.ts';
import { pagesSaved } from '../src/protocol/views.ts';
import type { AttachableEngine } from './attachable-engine.ts';
import { askToConfirm } from './dialogs.ts';
import type { EngineHost } from './engine-host.ts';

const NOTIFY_EVERY_MS = 60_000;

export function keepAwakeWhileCrawling(engine: EngineHost): void {
  let blocker: number | null = null;
  engine.subscribe((event) => {
    const isPaused = event.type === 'update' && event.run.state === 'paused' && event.run.pauseReason === null;
    const shouldBlock = engine.isRunning && !isPaused;
    if (shouldBlock) blocker ??= powerSaveBlocker.start('prevent-app-suspension');
    else if (blocker !== null) {
      powerSaveBlocker.stop(blocker);
      blocker = null;
    }
  });
}

/** Tells a user who is looking elsewhere that the crawl has finished or needs them. */
export function notifyWhenAway(window: BrowserWindow, engine: AttachableEngine): void {
  let wasRunning = false;
  let warnedAtMs = 0;
  const notify = (title: string, body: string): void => {
    if (window.isDestroyed() || window.isFocused() || !Notification.isSupported()) return;
    new Notification({ title, body }).on('click', () => window.show()).show();
  };
  engine.subscribe((event: WindowEvent) => {
    if (event.type === 'snapshot') {
      const { run, collection } = event.snapshot;
      if (wasRunning && run?.state === 'ended' && run.endReason !== 'stopped') {
        notify(`${collection?.name} has finished`, `${plural(pagesSaved(run.totals), 'page')} saved.`);
      }
      wasRunning = run !== null && run.state !== 'ended';
    }
    if (event.type !== 'update' || Date.now() - warnedAtMs < NOTIFY_EVERY_MS) return;
    const warning = event.decisions.find(
      ({ kind, target }) => kind === 'park' || (kind === 'warning' && !target && event.run.pauseReason),
    );
    if (!warning) return;
    warnedAtMs = Date.now();
    notify(warning.target ?? 'The crawl is paused', warning.text);
  });
}

/** Closing the window during a crawl asks first. However the app is told to quit, the crawl stops cleanly. */
export function quitCleanly(window: BrowserWindow, engine: EngineHost): void {
  let isQuitting = false;
  const quit = (): void => {
    if (isQuitting) return;
    isQuitting = true;
    void engine.close().finally(() => {
      if (!window.isDestroyed()) window.close();
      app.exit(0);
    });
  };
  window.on('close', (event) => {
    if (isQuitting) return;
    event.preventDefault();
    if (!engine.isRunning) return quit();
    const detail = 'Nothing is lost, and you can resume it later.';
    void askToConfirm(window, 'Stop the crawl and quit?', detail, 'Stop and Quit', 'Keep Crawling').then(
      (isYes) => isYes && quit(),
    );
  });
  app.on('before-quit', (event) => {
    event.preventDefault();
    quit();
  });
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, quit);
}
