import { browserSpelling, withRoute } from '../protocol/url.ts';
import { NOT_UTF8, UNREADABLE } from './text-file.ts';

/** Zero-width spaces, direction marks and soft hyphens, which come along unseen when text is copied. */
const INVISIBLE = /[\u00AD\u200B\u200E\u200F\u202A-\u202E\u2060\u2066-\u2069\uFEFF]/g;
/** A scheme, unless what follows the colon is a port. */
const SCHEME = /^([a-z][a-z0-9+-]*):(?!\d+(?:[/?#]|$))/i;
const HOST_NAME = /^(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?$/;
const IPV4 = /^\d+\.\d+\.\d+\.\d+$/;
const PLAIN_NAME = /(?:(?!xn--)[a-z0-9-]{1,63}\.){0,8}(?!xn--)[a-z][a-z0-9-]{0,62}/.source;
const OCTET = /(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)/.source;
const PLAIN_PORT = /:(?!80\/|443\/)(?:[1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3})/.source;
const PLAIN_PATH = /\/[\w!$%&()*+,\-./:;=?@~]*/.source;
/** An address as the URL parser would write it. In a long list nearly all are, and parsing is most of reading them. */
const NORMALISED = new RegExp(`^https?://(?:${PLAIN_NAME}|(?:${OCTET}\\.){3}${OCTET})(?:${PLAIN_PORT})?${PLAIN_PATH}$`);
const DOTS_OR_SECOND_SCHEME = /\/(?:\.|%2e)|^https?:\/\/https?:/i;
const CREDENTIALS_PROBLEM = 'The address holds a user name or password. Remove everything up to the @ sign.';

export function stripInvisible(text: string): string {
  return text.replace(INVISIBLE, '');
}

/** Whether `parseSeedUrl` would return the text as it is. False if in doubt. */
export function isNormalised(text: string): boolean {
  return NORMALISED.test(text) && !DOTS_OR_SECOND_SCHEME.test(text);
}

/**
 * Turns an address, as a person types it, into the URL to crawl.
 * A problem is a sentence that never repeats a password.
 */
export function parseSeedUrl(text: string): { url: string } | { problem: string } {
  if (isNormalised(text)) return { url: text };
  const typed = stripInvisible(text).trim();
  if (typed === '') return { problem: 'The address is empty.' };
  if (typed.includes(UNREADABLE)) return { problem: NOT_UTF8 };
  if (/^(?:[a-z]:[\\/]|\\\\|~?\/(?!\/)|\.\.?[\\/])/i.test(typed)) {
    return { problem: 'This is a path, not a web address. Start with the site, as in https://example.com/page.' };
  }

  const scheme = SCHEME.exec(typed)?.[1]?.toLowerCase();
  const isWebScheme = scheme === 'http' || scheme === 'https';
  if (scheme && !isWebScheme) {
    if (/^[^:]+:[^/]*@/.test(typed) && scheme !== 'mailto') return { problem: CREDENTIALS_PROBLEM };
    const named = /^(?:[^:]+:\/|mailto:|tel:|data:|javascript:)/i.test(typed) ? `, not ${scheme}` : '';
    return { problem: `Only http and https addresses can be crawled${named}.` };
  }
  if (/^https?[;.]?\/\/|^https?:\/*https?:/i.test(typed)) {
    return { problem: 'The start of the address is mistyped. It should be https:// or http://, once.' };
  }

  const rest = (scheme ? typed.slice(scheme.length + 1) : typed).replace(/^[/\\]+/, '');
  const authority = /^[^/\\?#]*/.exec(rest)?.[0] ?? '';
  if (authority.includes('@')) {
    const isEmail = !scheme && authority === typed && !authority.includes(':');
    return { problem: isEmail ? 'This is an e-mail address, not a web address.' : CREDENTIALS_PROBLEM };
  }
  if (authority === '') return { problem: 'The address has no host name.' };
  if (/\s/.test(authority)) return { problem: 'This is not a web address: a host name cannot hold spaces.' };

  let url = URL.parse(`${scheme ?? 'https'}://${rest}`);
  // Parsed afresh, because changing `protocol` would lose a port of 443.
  if (url && !scheme && isLoopbackHost(url.hostname)) url = URL.parse(`http://${rest}`);
  if (!url && Number(/:(\d+)$/.exec(authority)?.[1]) > 65_535) return { problem: 'The port must be at most 65535.' };
  if (!url || !(url.hostname.startsWith('[') || HOST_NAME.test(url.hostname))) {
    return { problem: 'This is not a web address: the host name or port is not valid.' };
  }
  // The URL parser would read 3.5 as the address 3.0.0.5.
  if (IPV4.test(url.hostname) && !authority.startsWith(url.hostname)) {
    return { problem: 'This is a number, not a web address. Write an IP address in full, as in 192.0.2.1.' };
  }
  if (!scheme && !/[.:]/.test(url.hostname) && !/:\d+$/.test(authority) && url.hostname !== 'localhost') {
    return { problem: 'This is not a web address. If it is a host on your own network, put http:// before it.' };
  }

  const href = browserSpelling(url.href);
  const hash = href.indexOf('#');
  return { url: hash < 0 ? href : withRoute(href.slice(0, hash), href) };
}

function isLoopbackHost(hostname: string): boolean {
  return /(?:^|\.)localhost\.?$|^127\.\d+\.\d+\.\d+$|^\[::1\]$/.test(hostname);
}
