// What a session means for a page in the browser: what it starts with, and what may be kept of it.

import { setTimeout as sleep } from 'node:timers/promises';
import type { LoadedPage } from '../../browser/page-load.ts';
import { callSource, type Tab } from '../../browser/tab.ts';
import type { Inspection } from '../../inspect/job.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { overrideOf } from '../../settings/resolve.ts';
import { hasCredentials } from '../../settings/secrets.ts';
import type { OriginStorage } from '../../settings/site-sessions.ts';
import { REDACTED } from '../../transport/redactor.ts';
import type { Sessions } from '../../transport/sessions.ts';
import type { Run } from '../run.ts';
import type { Logins } from './logins.ts';

/** A page may hang at any time. */
const READ_MS = 5000;
const SAME_FOR_ALL = /script|css|^(image|font|audio|video)\//;

function restoreStorage(origin: string, { local, session }: OriginStorage): void {
  if (location.origin !== origin) return;
  // A frame that loads later must not undo what the page has changed.
  for (const [key, value] of Object.entries(local))
    if (localStorage.getItem(key) === null) localStorage.setItem(key, value);
  for (const [key, value] of Object.entries(session))
    if (sessionStorage.getItem(key) === null) sessionStorage.setItem(key, value);
}

export class SessionPages {
  private readonly sessions: Sessions;

  constructor(
    private readonly run: Pick<Run, 'settings'>,
    private readonly logins: Pick<Logins, 'sessions' | 'confirm'>,
  ) {
    this.sessions = logins.sessions;
  }

  /** The script that gives a page its session's storage, and what to call once it has loaded. */
  storageFor(url: string, target: string): { initScript?: string; keep(tab: Tab): Promise<void> } {
    const { origin } = new URL(url);
    const stored = this.sessions.storageFor(origin);
    if (!stored) return { keep: async () => {} };
    const given = structuredClone(stored);
    return {
      initScript: callSource(restoreStorage, origin, given),
      // An app may trade its token for a new one, and the next page has to start with that.
      keep: async (tab) => {
        const read = (): OriginStorage => ({ local: { ...localStorage }, session: { ...sessionStorage } });
        const reading = tab.evaluateApart(tab.mainFrameId, read).catch(() => given);
        const now = await Promise.race([reading, sleep(READ_MS, given, { ref: false })]);
        for (const area of ['local', 'session'] as const)
          for (const [key, value] of Object.entries(now[area]))
            if (Object.hasOwn(given[area], key) && value !== given[area][key]) stored[area][key] = value;
        this.sessions.learn(now, target);
      },
    };
  }

  /** Data that was fetched before the session began is a visitor's. */
  predatesSession({ target, timeMs, mime }: CaptureRow): boolean {
    const isToCome = Boolean(overrideOf(this.run.settings.current, target).loginUser);
    return timeMs < (this.sessions.get(target)?.openedAtMs ?? (isToCome ? Infinity : 0)) && !SAME_FOR_ALL.test(mime);
  }

  /** A document from an earlier session holds that session's tokens. */
  isOutdated({ target, timeMs }: Pick<CaptureRow, 'target' | 'timeMs'>): boolean {
    const openedAtMs = this.sessions.get(target)?.openedAtMs ?? 0;
    // After the clock was set back, no new fetch would be late enough.
    return timeMs < openedAtMs && openedAtMs <= Date.now();
  }

  /** Whether the document's session has lasted until now. `wasDenied` says that its scripts had cause to doubt that. */
  async hasLasted(document: CaptureRow, wasDenied = false): Promise<boolean> {
    const mustAsk = wasDenied && !this.isOutdated(document);
    return (!mustAsk || (await this.logins.confirm(document.target))) && !this.isOutdated(document);
  }

  /** An archived body as the site sent it, so that the page's scripts find their tokens. */
  reveal(body: Buffer, target: string): Buffer {
    return body.includes(REDACTED)
      ? Buffer.from(this.sessions.redactor.reveal(body.toString('latin1'), target), 'latin1')
      : body;
  }

  scrubPage(page: LoadedPage, target: string): LoadedPage {
    if (!hasCredentials(this.run.settings.current, target)) return page;
    this.sessions.redactor.learnText(page.html, target, false);
    const anchors = page.anchors.map((anchor) => ({ ...anchor, href: this.scrub(anchor.href, target) }));
    return { ...page, html: this.scrub(page.html, target), anchors };
  }

  /** For the URLs that the page asked for, or tried to go to. */
  scrubLinks(inspection: Inspection, target: string): void {
    const { links, redirectTo, reason } = inspection;
    const scrub = (text: string): string => this.scrub(text, target);
    inspection.links = { ...links, pages: links.pages.map(scrub), requisites: links.requisites.map(scrub) };
    Object.assign(inspection, { redirectTo: redirectTo && scrub(redirectTo), reason: reason && scrub(reason) });
  }

  scrub(text: string, target: string): string {
    return hasCredentials(this.run.settings.current, target) ? this.sessions.redactor.scrub(text) : text;
  }
}
