import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../protocol/errors.ts';
import type { FileCookie } from '../settings/cookies-file.ts';
import type { OriginStorage, SiteSession } from '../settings/site-sessions.ts';
import type { Browser } from './browser.ts';
import { exchangeWith, type SendRequest } from './login-requests.ts';
import type { Answer, PausedRequest, Tab } from './tab.ts';

/** The site is to see the visitor that the crawl will be, since it may tie the session to these. */
const BROWSERS_OWN = /^(user-agent|sec-ch-.*|accept-(encoding|language)|host|connection|content-length|if-.*|range)$/i;
const QUIET_MS = 500;
const LOOK_EVERY_MS = 50;

interface BrowserCookie {
  name: string;
  value: string;
  domain: string;
  path: string;
  /** In seconds, and negative for a session cookie. */
  expires: number;
  secure: boolean;
  httpOnly: boolean;
}

export interface LoginTabOptions {
  /** The target to sign in to. */
  target: string;
  send: SendRequest;
  /** False drops the request. */
  allows?(request: PausedRequest): boolean;
  onAnswer?(request: PausedRequest, answer: Answer): void;
}

const escaped = (text: string): string => text.replace(/[&<]/g, (one) => `&#${one.charCodeAt(0)};`);

/** A tab for signing in. It keeps its own cookies, and nothing that it loads comes from the archive. */
export class LoginTab {
  tab!: Tab;
  requestCount = 0;
  /** Why the last page could not be fetched, if it could not. */
  failure: unknown = null;
  private pending = 0;
  private activeAtMs = 0;
  private cookies: FileCookie[] = [];
  private readonly storage: Record<string, OriginStorage> = {};
  private readonly closing = new AbortController();

  private constructor(private readonly options: LoginTabOptions) {
    setMaxListeners(0, this.closing.signal);
  }

  static async open(browser: Browser, options: LoginTabOptions): Promise<LoginTab> {
    const login = new LoginTab(options);
    login.tab = await browser.openTab((request) => login.answer(request));
    login.tab.once('close', () => login.closing.abort());
    return login;
  }

  /** Waits until no request has been under way for a moment. Only such idle time counts towards `limitMs`. */
  async settle(limitMs: number): Promise<void> {
    this.activeAtMs = performance.now();
    for (let idleMs = 0; idleMs < limitMs && !this.tab.isClosed; idleMs += this.pending > 0 ? 0 : LOOK_EVERY_MS) {
      await sleep(LOOK_EVERY_MS);
      if (this.pending === 0 && performance.now() - this.activeAtMs > QUIET_MS) return;
    }
  }

  /** The session as it is now or, once the tab has closed, as it was when last asked for. */
  async session(url: string): Promise<SiteSession> {
    const { tab } = this;
    const read = (): [string, OriginStorage] => [
      location.origin,
      { local: { ...localStorage }, session: { ...sessionStorage } },
    ];
    const reading = [...tab.frames.keys()].map(async (frame) => {
      const [origin, stored] = await tab.evaluateApart(frame, read);
      if (Object.keys({ ...stored.local, ...stored.session }).length > 0) this.storage[origin] = stored;
      else delete this.storage[origin];
    });
    const listing = tab.send<{ cookies: BrowserCookie[] }>('Network.getAllCookies').then(({ cookies }) => {
      this.cookies = cookies.map(({ name, value, domain, path, expires, secure, httpOnly }) => ({
        key: name,
        value: Buffer.from(value).toString('latin1'),
        domain: domain.replace(/^\./, ''),
        hostOnly: !domain.startsWith('.'),
        path,
        secure,
        httpOnly,
        expiresAtMs: expires > 0 ? Math.round(expires * 1000) : null,
      }));
    });
    // A page that hangs, or shows a dialog, does not answer.
    await Promise.race([Promise.allSettled([listing, ...reading]), sleep(5000, null, { ref: false })]);
    return { url, openedAtMs: Date.now(), cookies: this.cookies, storage: { ...this.storage } };
  }

  private async answer(request: PausedRequest): Promise<Answer | null> {
    const { target, send, allows, onAnswer } = this.options;
    const { url, method, body, type, isNavigation } = request;
    if (['Ping', 'CSPViolationReport', 'EventSource'].includes(type) || allows?.(request) === false) return null;
    const headers = request.headers.filter(([name]) => !BROWSERS_OWN.test(name));
    this.requestCount++;
    this.pending++;
    try {
      const login = { target };
      const answer = await exchangeWith(send, { url, method, headers, body, login, waitSignal: this.closing.signal });
      if (isNavigation) this.failure = null;
      onAnswer?.(request, answer);
      return answer;
    } catch (error) {
      if (isNavigation || body) this.failure = error;
      if (!isNavigation) return null;
      const page = `<!doctype html><title>Andante</title><p style="font:16px sans-serif;margin:3em">${escaped(messageOf(error))}.`;
      return { status: 502, headers: [['Content-Type', 'text/html; charset=utf-8']], body: Buffer.from(page) };
    } finally {
      this.pending--;
      this.activeAtMs = performance.now();
    }
  }
}
