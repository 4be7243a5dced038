import type { Cookie, CookieJar } from 'tough-cookie';
import { onDemand } from '../on-demand.ts';
import type { FileCookie } from '../settings/cookies-file.ts';

const tough = onDemand<typeof import('tough-cookie')>('tough-cookie');

const MAX_COOKIE_BYTES = 4096;
/** As in browsers. Without it, a site that names a cookie after each page would fill memory. */
const MAX_COOKIES_PER_DOMAIN = 180;
/** Servers refuse longer Cookie headers, and a site that sets cookies without end would lock us out. */
const MAX_HEADER_BYTES = 7000;

/** The cookies that sites have set, in memory only. */
export class Cookies {
  private madeJar: CookieJar | null = null;
  /** By domain, then by path and name; the one that was set longest ago comes first. */
  private readonly kept = new Map<string, Map<string, Cookie>>();

  /** `own`: the user's, which are never pushed out, though the site may replace them. */
  constructor(private readonly own: FileCookie[] = []) {
    for (const { expiresAtMs, ...cookie } of own) {
      const expires = expiresAtMs ? new Date(expiresAtMs) : 'Infinity';
      void this.jar.store.putCookie(new (tough().Cookie)({ ...cookie, expires }));
    }
  }

  private get jar(): CookieJar {
    this.madeJar ??= new (tough().CookieJar)(null, { looseMode: true });
    return this.madeJar;
  }

  keep(setCookie: string, url: string): void {
    // biome-ignore lint/suspicious/noControlCharactersInRegex: such a cookie could not be sent back
    if (setCookie.length > MAX_COOKIE_BYTES || /[\x00-\x08\x0a-\x1f\x7f]/.test(setCookie)) return;
    const hasNoNameOrValue = /^\s*(=\s*)?(;|$)/.test(setCookie);
    if (hasNoNameOrValue) return;
    const cookie = this.jar.setCookieSync(setCookie, url, { ignoreError: true });
    if (!cookie?.domain) return;
    const siblings = this.kept.get(cookie.domain) ?? new Map<string, Cookie>();
    const name = `${cookie.path};${cookie.key}`;
    siblings.delete(name);
    this.kept.set(cookie.domain, siblings.set(name, cookie));
    for (const [oldName, { path, key }] of siblings) {
      if (siblings.size <= MAX_COOKIES_PER_DOMAIN) break;
      siblings.delete(oldName);
      void this.jar.store.removeCookie(cookie.domain, path ?? '/', key);
    }
  }

  /** Empty when there are none. */
  headerFor(url: string): string {
    if (this.kept.size === 0 && this.own.length === 0) return '';
    const header = this.jar.getCookieStringSync(url);
    if (header.length <= MAX_HEADER_BYTES) return header;
    return header.slice(header.indexOf('; ', header.length - MAX_HEADER_BYTES) + 2);
  }
}
