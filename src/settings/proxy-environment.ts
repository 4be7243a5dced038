import ipaddr from 'ipaddr.js';
import { UsageError } from '../protocol/errors.ts';
import type { ProxyConfig } from '../protocol/settings.ts';
import { portOf } from '../protocol/url.ts';
import { readProxies } from './proxy-list.ts';

export type Variables = Record<string, string | undefined>;

const OWN_VARIABLE = 'ANDANTE_PROXIES';
const STANDARD_VARIABLES = ['HTTPS_PROXY', 'ALL_PROXY', 'HTTP_PROXY'];
export const PROXY_VARIABLES = [OWN_VARIABLE, ...STANDARD_VARIABLES];

const variable = (variables: Variables, name: string): string =>
  (variables[name.toLowerCase()] || variables[name] || '').trim();

/** A comma or a space starts another proxy only where a scheme, or a host and port, follows it. */
export function proxiesIn(variables: Variables, name: string): ReturnType<typeof readProxies> {
  const next = /(?:,\s*| +)(?=[a-z\d]+:\/\/|(?:[^\s,]+@)?(?:localhost|[\w-]+(?:\.[\w-]+)+):\d)/gi;
  return readProxies(variable(variables, name).replace(next, '\n'));
}

function isExempt(url: URL, noProxy: string): boolean {
  const { hostname } = url;
  const host = hostname.replace(/^\[|\]$|\.$/g, '');
  const address = ipaddr.isValid(host) ? ipaddr.process(host) : null;
  if (address?.range() === 'loopback' || /(^|\.)localhost$/.test(host)) return true;
  const withPort = `${hostname}:${portOf(url)}`;
  return noProxy.split(/[\s,]+/).some((entry) => {
    if (ipaddr.isValidCIDR(entry)) {
      const range = ipaddr.parseCIDR(entry);
      return address?.kind() === range[0].kind() && address.match(range);
    }
    const suffix = entry.toLowerCase().replace(/^\*?\./, '');
    return entry === '*' || (suffix !== '' && [host, withPort].some((name) => `.${name}`.endsWith(`.${suffix}`)));
  });
}

/**
 * The exits that the environment asks for. A crawl has one set of them, so NO_PROXY counts only if it covers every
 * seed.
 */
export function environmentProxies(variables: Variables, seeds: string[]): ProxyConfig[] {
  const isSet = (name: string): boolean => variable(variables, name) !== '';
  if (!PROXY_VARIABLES.some(isSet)) return [];
  const outside = seeds.map((seed) => new URL(seed)).filter((url) => !isExempt(url, variable(variables, 'NO_PROXY')));
  const isPlain = outside.every(({ protocol }) => protocol === 'http:');
  const standard = isPlain ? STANDARD_VARIABLES.toReversed() : STANDARD_VARIABLES;
  const name = [OWN_VARIABLE, ...(outside.length > 0 ? standard : [])].find(isSet);
  if (!name) return [];
  const { proxies, problems } = proxiesIn(variables, name);
  if (problems[0]) throw new UsageError(`${name}, proxy ${problems[0].line}: ${problems[0].reason}`);
  if (proxies.length === 0) throw new UsageError(`${name} holds no proxy. Give one, or unset it.`);
  return proxies;
}
