import { app, BrowserWindow, powerSaveBlocker } from 'electron';
import type { WindowEvent } from '../src/protocol/desktop.ts';
import { plural } from '../src/protocol/format.ts';
import { pagesSaved } from '../src/protocol/status.ts';
import { realFolder } from '../src/settings/secrets.ts';
import type { AttachableEngine } from './attachable-engine.ts';
import { askToConfirm } from './dialogs.ts';
import type { EngineHost } from './engine-host.ts';
import { postNotice } from './notices.ts';
import { staysInTray } from './tray.ts';

const NOTIFY_EVERY_MS = 60_000;
const NEWS_EVERY_MS = 10_000;

export function keepAwakeWhileCrawling(host: EngineHost): void {
  let blocker: number | null = null;
  host.on('crawls', () => {
    if (host.crawls.active > 0) blocker ??= powerSaveBlocker.start('prevent-app-suspension');
    else if (blocker !== null) {
      powerSaveBlocker.stop(blocker);
      blocker = null;
    }
  });
}

export function notifyOfUnseenCrawls(host: EngineHost): void {
  let notifiedAtMs = 0;
  host.on('news', (title, body) => {
    const isQuiet = Date.now() - notifiedAtMs < NEWS_EVERY_MS;
    if (!isQuiet) notifiedAtMs = Date.now();
    postNotice({ title, body }, { isQuiet });
  });
}

/** Tells a user who is looking elsewhere that the crawl has finished or needs them. */
export function notifyWhenAway(window: BrowserWindow, engine: AttachableEngine, host: EngineHost): void {
  let wasRunning = false;
  let warnedAtMs = 0;
  const notify = (title: string, body: string): void => {
    // A watch has its own alerts, and a run without a change is no news.
    if (engine.dir !== null && host.watched.includes(realFolder(engine.dir))) return;
    if (window.isDestroyed() || window.isFocused()) return;
    postNotice({ title, body }, { onClick: () => window.isDestroyed() || window.show() });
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

/**
 * However the app is told to quit, its crawls stop cleanly. Returns the function to call for each monitor window:
 * closing the last one quits, and during a crawl asks first. With a watch to keep, it only hides.
 */
export function quitCleanly(host: EngineHost, windowCount: () => number): (window: BrowserWindow) => void {
  let isQuitting = false;
  const quit = (): void => {
    if (isQuitting) return;
    isQuitting = true;
    void host.close().finally(() => {
      for (const window of BrowserWindow.getAllWindows()) window.close();
      app.exit(0);
    });
  };
  app.on('before-quit', (event) => {
    event.preventDefault();
    quit();
  });
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, quit);
  return (window) =>
    window.on('close', (event) => {
      if (isQuitting || windowCount() > 1) return;
      event.preventDefault();
      if (staysInTray(host)) return window.hide();
      const { running } = host.crawls;
      if (running === 0) return quit();
      const [crawls, them] = running === 1 ? ['the crawl', 'it'] : [`${running} crawls`, 'them'];
      const detail = `Nothing is lost, and you can resume ${them} later.`;
      void askToConfirm(window, `Stop ${crawls} and quit?`, detail, 'Stop and Quit', 'Keep Crawling').then(
        (isYes) => isYes && quit(),
      );
    });
}
