/**
 * Why a URL is fetched. A probe repeats a page that worked, to tell a broken site from broken URLs. A link is a page out
 * of scope, which is only checked.
 */
export const URL_KINDS = ['page', 'requisite', 'sitemap', 'robots', 'probe', 'link'] as const;
export type UrlKind = (typeof URL_KINDS)[number];

export const URL_STATES = ['in-flight', 'queued', 'waiting', 'retrying', 'done', 'failed', 'skipped'] as const;
export type UrlState = (typeof URL_STATES)[number];

// URL.canParse is never used: on Node 20, once V8 has optimised the call, it rejects hosts such as "bücher.example".
export function withoutFragment(url: string): string {
  return URL.parse(url)?.href.replace(/#.*$/, '') ?? url;
}

/** A `#/` or `#!` fragment names a page of a script-built site. */
export const isRouteUrl = (url: string): boolean => /^[^#]*#[/!]/.test(url);

/** A URL as pages are known by it: with its route, and without any other fragment. */
export function pageUrlOf(url: string): string {
  return isRouteUrl(url) ? (URL.parse(url)?.href ?? url) : withoutFragment(url);
}

/**
 * Escapes `|` and `^` in a parsed URL's path, as Chromium does when it asks for a page, live or in replay.
 * Node 20's parser escapes neither, and Node 24's only `^`.
 */
export function browserSpelling(href: string): string {
  if (!href.includes('|') && !href.includes('^')) return href;
  return href.replace(/^[^?#]*/, (path) => path.replace(/[|^]/g, encodeURIComponent));
}

/** Whether two URLs differ only as a site's own tidying does: in scheme, `www`, letter case or a closing slash. */
export function isSameAddress(one: string, other: string): boolean {
  const bare = (href: string): string => href.toLowerCase().replace(/^https?:\/\/(?:www\.)?|\/(?=\?|$)/g, '');
  return bare(one) === bare(other);
}

/** Of a normalised http or https URL, without the cost of parsing it. */
export const originOf = (url: string): string => url.slice(0, url.indexOf('/', 'https://'.length));
export const isOnOrigin = (url: string, origin: string): boolean =>
  url[origin.length] === '/' && url.startsWith(origin);
/** The icon that browsers ask for unprompted. */
export const faviconOf = (url: string): string => `${originOf(url)}/favicon.ico`;
export const bareHost = (hostname: string): string => hostname.replace(/^\[|\]$/g, '');
export const portOf = (url: URL): number => Number(url.port) || (url.protocol === 'https:' ? 443 : 80);

/** Text with a % that starts no valid escape stands for itself. */
export function decodeLeniently(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** Browsers escape a header's high bytes as they are, which is right for UTF-8 and for any other charset. */
export function escapeHeaderBytes(value: string): string {
  return value.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
}

/** `base`, which has no fragment, with the `#/` or `#!` route of `href`. An app's first route is its document. */
export function withRoute(base: string, href: string): string {
  const route = /^[^#]*(#[/!][^#]*)/.exec(href)?.[1] ?? '';
  return /^#!?\/?\??$/.test(route) ? base : base + route;
}

/** A route as if it were a path of its site, so that the rules for paths apply to it. Any other URL as it is. */
export function routeAsPath(url: URL): URL {
  return (url.hash && URL.parse(`${url.origin}/${url.hash.replace(/^#!?\/?/, '')}`)) || url;
}
