import { Cookie, CookieJar, MemoryCookieStore, type SerializedCookie } from 'tough-cookie';
import type { FileCookie } from '../settings/cookies-file.ts';

const MAX_COOKIE_BYTES = 4096;
/** As in browsers. Without it, a site that names a cookie after each page would fill memory. */
const MAX_COOKIES_PER_DOMAIN = 180;
/** A domain with three cookies takes about 2 kB. */
export const MAX_DOMAINS = 20_000;
/** Servers refuse longer Cookie headers, and a site that sets cookies without end would lock us out. */
const MAX_HEADER_BYTES = 7000;

function asFileCookie(cookie: Cookie): FileCookie {
  const { key, value, secure, httpOnly } = cookie;
  const expiresAtMs = cookie.expiryTime() ?? Infinity;
  const place = { domain: cookie.domain ?? '', hostOnly: cookie.hostOnly ?? true, path: cookie.path ?? '/' };
  return { ...place, key, value, secure, httpOnly, expiresAtMs: Number.isFinite(expiresAtMs) ? expiresAtMs : null };
}

/** The cookies that sites have set. */
export class Cookies {
  private readonly store = new MemoryCookieStore();
  private readonly jar = new CookieJar(this.store, { looseMode: true });
  /** By domain, least recently used first. Within a domain by path and name, oldest first. */
  private readonly kept = new Map<string, Map<string, Cookie>>();

  /** `own`: the user's cookies, which are never evicted, though the site may replace them. */
  constructor(
    private readonly own: FileCookie[] = [],
    private readonly onChange?: (cookie: SerializedCookie) => void,
  ) {
    for (const { expiresAtMs, ...cookie } of own) {
      void this.store.putCookie(new Cookie({ ...cookie, expires: expiresAtMs ? new Date(expiresAtMs) : 'Infinity' }));
    }
  }

  set(setCookie: string, url: string): void {
    // biome-ignore lint/suspicious/noControlCharactersInRegex: such a cookie could not be sent back
    if (setCookie.length > MAX_COOKIE_BYTES || /[\x00-\x08\x0a-\x1f\x7f]/.test(setCookie)) return;
    const hasNoNameOrValue = /^\s*(=\s*)?(;|$)/.test(setCookie);
    if (hasNoNameOrValue) return;
    const cookie = this.jar.setCookieSync(setCookie, url, { ignoreError: true });
    if (!cookie) return;
    this.track(cookie);
    this.onChange?.(cookie.toJSON());
  }

  restore(serialized: SerializedCookie): void {
    const cookie = Cookie.fromJSON(serialized);
    if (!cookie) return;
    void this.store.putCookie(cookie);
    this.track(cookie);
  }

  /** What sites have set, without the user's own. */
  serialized(): SerializedCookie[] {
    return [...this.kept.values()].flatMap((cookies) => [...cookies.values()].map((cookie) => cookie.toJSON()));
  }

  private track(cookie: Cookie): void {
    if (!cookie.domain) return;
    const siblings = this.kept.get(cookie.domain) ?? new Map<string, Cookie>();
    const name = `${cookie.path};${cookie.key}`;
    siblings.delete(name);
    this.kept.set(cookie.domain, siblings.set(name, cookie));
    for (const [oldName, { path, key }] of siblings) {
      if (siblings.size <= MAX_COOKIES_PER_DOMAIN) break;
      siblings.delete(oldName);
      void this.store.removeCookie(cookie.domain, path ?? '/', key);
    }
    if (this.kept.size > MAX_DOMAINS) this.dropDomain(this.kept.keys().next().value as string);
  }

  /** Empty when there are none. */
  headerFor(url: string): string {
    if (this.kept.size === 0 && this.own.length === 0) return '';
    this.markUsed(new URL(url).hostname);
    const header = this.jar.getCookieStringSync(url);
    if (header.length <= MAX_HEADER_BYTES) return header;
    return header.slice(header.indexOf('; ', header.length - MAX_HEADER_BYTES) + 2);
  }

  /** Those that a page at this URL could read in `document.cookie`. */
  forScripts(url: string): FileCookie[] {
    return this.jar.getCookiesSync(url, { http: false, allPaths: true }).map(asFileCookie);
  }

  /** What sites have set and not yet let expire. */
  all(): FileCookie[] {
    const cookies = [...this.kept.values()].flatMap((ofDomain) => [...ofDomain.values()]);
    return cookies.filter((cookie) => (cookie.expiryTime() ?? Infinity) > Date.now()).map(asFileCookie);
  }

  private markUsed(host: string): void {
    for (const labels = host.split('.'); labels.length > 0; labels.shift()) {
      const domain = labels.join('.');
      const cookies = this.kept.get(domain);
      if (cookies && this.kept.delete(domain)) this.kept.set(domain, cookies);
    }
  }

  private dropDomain(domain: string): void {
    this.kept.delete(domain);
    if (!this.own.some((cookie) => cookie.domain === domain)) void this.store.removeCookies(domain, '');
  }
}
