/** What a capture really was, whatever its status line claimed. */
export const VERDICTS = [
  'ok',
  'redirect',
  'throttled',
  'challenge',
  'blocked',
  'suspect',
  'client-error',
  'server-error',
  'network-error',
] as const;
export type Verdict = (typeof VERDICTS)[number];

/** Why a URL is fetched. A probe repeats a page that worked, to tell a broken site from broken URLs. */
export const URL_KINDS = ['page', 'requisite', 'sitemap', 'robots', 'probe'] as const;
export type UrlKind = (typeof URL_KINDS)[number];

export const URL_STATES = ['in-flight', 'queued', 'waiting', 'retrying', 'done', 'failed', 'skipped'] as const;
export type UrlState = (typeof URL_STATES)[number];

export type HeaderList = [name: string, value: string][];

export function isValid(verdict: Verdict): boolean {
  return verdict === 'ok' || verdict === 'redirect';
}

/** The site answered, but with a refusal in place of the page. */
export function isRefusal(verdict: Verdict): boolean {
  return verdict === 'throttled' || verdict === 'challenge' || verdict === 'blocked' || verdict === 'suspect';
}

/** The first value of a header. `name` must be lower case. */
export function headerValue(headers: HeaderList, name: string): string | undefined {
  return headers.find(([key]) => key.length === name.length && key.toLowerCase() === name)?.[1];
}

/** Every value of a header, in order. `name` must be lower case. */
export function headerValues(headers: HeaderList, name: string): string[] {
  return headers.filter(([key]) => key.length === name.length && key.toLowerCase() === name).map(([, value]) => value);
}
