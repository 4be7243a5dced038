// Families of URLs, and what a crawl notes about single pages for its audit.

/** An answer that was sent in place of the page. */
export type StandIn = 'login-wall' | 'soft-404' | 'holding-page' | 'blank';

/** What is noted beside a URL. `same-content`: it gave just what another URL had given, with no word of that. */
export type UrlFlag = StandIn | 'needs-scripts' | 'same-content' | 'rendered-in-part';

/** How the reasons of skipped URLs begin, where more than the reader has to know them. */
export const SKIPPED = {
  outOfScope: 'Out of scope: ',
  besideForwardedSeed: 'Out of scope: a seed forwards to ',
  held: 'Held: ',
  harmful: 'Not followed: ',
  onlyInSitemap: 'Only in the sitemap',
} as const;

/** The reasons for skipping a URL that hold even when the user asks for it. */
export const FINAL_SKIP = /^(robots\.txt says|Excluded by|Private address|Not followed:|Longer than)/;

/** How a family's reason ends when the site's word alone has decided, so that the user should look. */
export const THOUGH_NEW = 'though they have text of their own';

/** How the reason begins for a target that is parked until the user gives it a new session. */
export const SESSION_LOST = 'The session is lost';
/** The same for a target that Andante could not sign in to. */
export const LOGIN_FAILED = 'Signing in failed';
/** The reason of a target that only the user unparks. */
export const PARKED_BY_USER = 'you set it aside';

/** How the reason begins for the requisites and links that were left on a host which had stopped serving. */
export const HOST_GIVEN_UP = 'Its host was given up on';

/** A pattern is cut off after this many path segments, and this many parameters. */
const [MAX_SEGMENTS, MAX_PARAMETERS] = [8, 12];

/** What a * stands for in place of a parameter's name. */
const VALUE_AS_NAME = '(?:\\d+|[^&;=]{41,})';

/** Each * becomes `any`. The colon of a namespace, as in `Special:*`, may be escaped in a URL. */
function expand(text: string, any: string): string {
  return text.replace(/:\*|[*\\^$.+?()[\]{}|]/g, (found) =>
    found === '*' ? any : found === ':*' ? `(?::|%3[Aa])${any}` : `\\${found}`,
  );
}

/** A regular expression for `exclude`. It takes the family's parameters in any order, and repeated. */
export function exclusionFor(pattern: string): string {
  const [, path = '', query] = /^([^?]*)(?:\?(.*))?$/s.exec(pattern) ?? [];
  const deeper = path.split('/').length > MAX_SEGMENTS ? '(?:/[^?]*)?' : '';
  const start = `^https?://${expand(path, '[^/?]+')}${deeper}`;
  if (query === undefined) return `${start}\\??$`;
  const parameters = query
    .split('&')
    .map((part) =>
      part.endsWith('=*') ? `${expand(part.slice(0, -2), VALUE_AS_NAME)}(?:=[^&;]*)?` : expand(part, '[^&;]+'),
    );
  const others = parameters.length >= MAX_PARAMETERS ? '|[^&;]+' : '';
  return `${start}\\?[&;]*(?:(?:${parameters.join('|')}${others})(?:[&;]+|$)){${parameters.length},}$`;
}
