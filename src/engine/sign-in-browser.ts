// Signing in by hand, in a browser that the user sees. Nothing of it is archived.

import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Browser } from '../browser/browser.ts';
import { findBrowser } from '../browser/find-browser.ts';
import { LoginTab } from '../browser/login-tab.ts';
import { callSource } from '../browser/tab.ts';
import { Collection, isCollection } from '../collection/collection.ts';
import { readPaceMemory } from '../collection/runs.ts';
import { Scope } from '../frontier/scope.ts';
import type { PaceMemory } from '../pacing/limiter.ts';
import { messageOf, UsageError } from '../protocol/errors.ts';
import type { Config } from '../protocol/settings.ts';
import { resolveSettings } from '../settings/resolve.ts';
import type { Secrets } from '../settings/secrets.ts';
import type { SiteSession } from '../settings/site-sessions.ts';
import { warn } from '../system/process.ts';
import { unsandboxedWarning } from '../system/sandbox.ts';
import type { EngineOptions } from './events.ts';
import { pipelineApart } from './pipeline-apart.ts';
import { requireUsable } from './validate-config.ts';

/** A closed window can no longer be asked, so the session is read all along. */
const READ_EVERY_MS = 150;

export interface ByHand {
  url: string;
  /** By default, the URL's. */
  target?: string;
  /** The collection, whose learned pace and holds apply. */
  dir?: string;
  config: Config;
  secrets: Secrets;
  /** Closes the browser, as the user may. */
  finish: AbortSignal;
}

/** Runs in each page. A second window would have no network. */
function stayInOneWindow(): void {
  window.open = (url) => {
    if (url) (window.top ?? window).location.href = new URL(url, location.href).href;
    return null;
  };
  const retarget = ({ target }: Event): void =>
    (target as Element).closest?.('[target=_blank i]')?.setAttribute('target', '_top');
  for (const type of ['click', 'submit']) addEventListener(type, retarget, true);
}

function paceIn(dir: string | undefined, target: string): PaceMemory {
  if (dir === undefined || !isCollection(dir)) return {};
  using collection = Collection.openForReading(dir);
  const { parkedReason: _, ...memory } = readPaceMemory(collection.db, target);
  return memory;
}

/** Resolves once the browser has closed. */
export async function signInByHand(
  { url, target: named, dir, config, secrets, finish }: ByHand,
  options: EngineOptions,
): Promise<{ target: string; session: SiteSession }> {
  // Whatever the crawl was to send by itself, this visitor starts as nobody.
  const anew = { loginUrl: null, loginUser: null, cookiesFile: null, paused: false };
  const targets = Object.entries(config.targets ?? {}).map(([name, own]) => [name, { ...own, ...anew }]);
  const own = { ...config, redis: null, targets: Object.fromEntries(targets) };
  requireUsable(own, secrets);
  const settings = resolveSettings(own);
  const scope = new Scope(settings);
  scope.addSeed(new URL(url), true);
  const target = named ?? scope.targetOf(new URL(url));

  const browser = await Browser.launch(findBrowser(settings.browser, { isVisible: true }), { isVisible: true });
  if (browser.sandboxProblem) warn(unsandboxedWarning(browser.sandboxProblem));
  const aborter = new AbortController();
  setMaxListeners(0, aborter.signal);
  const memoryOf = (name: string): PaceMemory => paceIn(dir, name);
  const urls = [url, `http://${target.replace(/^\*\./, '')}/`];
  const { pipeline, close } = pipelineApart({ ...options, settings, secrets, urls, signal: aborter.signal, memoryOf });
  try {
    const login = await LoginTab.open(browser, {
      target,
      send: (request) => pipeline.capture({ ...request, target: scope.targetOf(new URL(request.url)) }),
    });
    await login.tab.addScript(callSource(stayInOneWindow));
    // The user may close the window before the first page has come.
    login.tab.navigate(url).catch(() => {});
    while (!login.tab.isClosed && !finish.aborted) await Promise.all([login.session(url), sleep(READ_EVERY_MS)]);
    const session = await login.session(url);
    if (session.cookies.length + Object.keys(session.storage).length > 0) return { target, session };
    const cause = login.failure ? `: ${messageOf(login.failure)}` : '. Sign in before you close it';
    throw new UsageError(`The browser was closed without a session${cause}.`);
  } finally {
    aborter.abort();
    close();
    await browser.close();
  }
}
