// The warcio package's getSurt keeps escapes, session ids and a trailing slash, so it cannot make pywb's keys.
import { browserSpelling } from '../protocol/url.ts';

const PATH_SESSION_IDS = [
  /^(.*\/)\((?:[a-z]\([0-9a-z]{24}\))+\)\/([^?]+\.aspx.*)$/,
  /^(.*\/)\([0-9a-z]{24}\)\/([^?]+\.aspx.*)$/,
];
const QUERY_SESSION_IDS = [
  'jsessionid=[0-9a-z]{32}',
  'phpsessid=[0-9a-z]{32}',
  'sid=[0-9a-z]{32}',
  'aspsessionid[a-z]{8}=[a-z]{24}',
  'cfid=[^&]+&cftoken=[^&]+',
].map((argument) => new RegExp(`^(.*)${argument}(?:&(.*))?$`));

/** Takes ASCII, and returns the bytes as Latin-1. */
function unescapeFully(text: string): string {
  const once = text.replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  return once === text ? text : unescapeFully(once);
}

function escapeOnce(bytes: string): string {
  return bytes.replace(/[^!-~]|[#%]/g, (byte) => `%${byte.charCodeAt(0).toString(16).padStart(2, '0')}`).toLowerCase();
}

function withoutSessionIds(text: string, patterns: RegExp[]): string {
  return patterns.reduce((rest, pattern) => rest.replace(pattern, '$1$2'), text);
}

function pathKey(path: string): string {
  const segments: string[] = [];
  for (const segment of unescapeFully(path).split('/')) {
    if (segment === '..') segments.pop();
    else if (segment !== '.' && segment !== '') segments.push(segment);
  }
  return withoutSessionIds(escapeOnce(`/${segments.join('/')}`), PATH_SESSION_IDS);
}

function queryKey(query: string): string {
  // NUL sorts first, so arguments go by name and then by value, as "a=2" does before "a1=1".
  return withoutSessionIds(escapeOnce(unescapeFully(query)), QUERY_SESSION_IDS)
    .split('&')
    .map((argument) => argument.replace('=', '\0'))
    .sort()
    .join('&')
    .replaceAll('\0', '=');
}

/** The key that pywb indexes a URL by. It is lossy: different pages can share one. */
export function surt(address: string): string {
  const url = URL.parse(address);
  if (!url?.hostname) return address.replace(/\s/g, encodeURIComponent) || '-';
  const labels = url.hostname
    .toLowerCase()
    .replace(/^\[|\]$/g, '')
    .replace(/^www\d*\./, '')
    .split('.');
  const host = labels.filter(Boolean).reverse().join(',');
  const query = queryKey(url.search.slice(1));
  return `${host}${url.port && `:${url.port}`})${pathKey(url.pathname)}${query && `?${query}`}`;
}

/** The key that ReplayWeb.page looks a URL up by. Unlike pywb's, it keeps escapes, session ids and a trailing slash. */
export function replayWebSurt(address: string): string {
  const url = /^https?:/.test(address) && URL.parse(address.replace(/^(https?:\/\/)www\d*\./, '$1').toLowerCase());
  if (!url) return surt(address);
  const host = url.hostname.split('.').reverse().join(',');
  const query = url.search && `?${url.search.slice(1).split('&').sort().join('&')}`;
  return `${host}${url.port && `:${url.port}`})${browserSpelling(url.pathname)}${query}`;
}
