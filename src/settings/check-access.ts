// The checks on settings that may hold a secret. No message here quotes a value.
import { ALWAYS_SECRET } from '../protocol/headers.ts';
import type { Config } from '../protocol/settings.ts';
import { checkProxy, readProxy } from './proxy-list.ts';
import { isRedisUrl } from './server-urls.ts';

/** Turns a key's path into the name that the user knows it by, such as a flag. */
export type KeyNamer = (path: string) => string;

/** Turns the proxies that are written as one line of text into objects. */
export function withProxyObjects(input: unknown, nameOf: KeyNamer, problems: string[]): unknown {
  const given = (input as { proxies?: unknown } | null)?.proxies;
  const list = typeof given === 'string' ? [given] : given;
  if (!Array.isArray(list)) return input;
  const proxies = list.flatMap((entry: unknown, index) => {
    if (typeof entry !== 'string') return [entry];
    const proxy = readProxy(entry);
    if (!('problem' in proxy)) return [proxy];
    problems.push(`${nameOf('proxies')}, number ${index + 1}: ${proxy.problem}`);
    return [];
  });
  return { ...(input as object), proxies };
}

/** Returns the config with its proxies in the stored spelling. */
export function checkAccess(config: Config, nameOf: KeyNamer, problems: string[]): Config {
  if (config.redis && !/^\$\{\w+\}$/.test(config.redis) && !isRedisUrl(config.redis)) {
    problems.push(`${nameOf('redis')} must be a URL such as redis://host:6379 or rediss://:password@host:6380/0.`);
  }
  for (const [target, { headers = {}, publicHeaders = [] }] of Object.entries(config.targets ?? {})) {
    for (const name of publicHeaders) {
      const problem = ALWAYS_SECRET.test(name) ? `${name} is always secret. Remove it.` : headerProblem(name, '');
      if (problem) problems.push(`${nameOf(`targets.${target}.publicHeaders`)}: ${problem}`);
    }
    for (const [name, value] of Object.entries(headers)) {
      const problem = headerProblem(name, value);
      if (problem) problems.push(`${nameOf(`targets.${target}.headers`)}: ${problem}`);
    }
  }
  const proxies = config.proxies?.map((given, index) => {
    const proxy = checkProxy(given);
    if (!('problem' in proxy)) return proxy;
    problems.push(`${nameOf('proxies')}, number ${index + 1}: ${proxy.problem}`);
    return given;
  });
  return proxies ? { ...config, proxies } : config;
}

/** Andante or the proxy writes these, and a wrong one would break the exchange or the archive. */
const RESERVED =
  /^(host|content-length|transfer-encoding|connection|keep-alive|upgrade|te|trailer|expect|accept-encoding|range|if-.*|proxy-.*)$/i;
/** Never quotes a value, nor a name that is not one, since either may be a secret. */
export function headerProblem(name: string, value: string): string | null {
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) return "A header's name may hold only letters, digits and hyphens.";
  if (RESERVED.test(name)) return `${name} cannot be set, because Andante manages it. Remove it.`;
  return /^[\t\x20-\x7e]*$/.test(value) ? null : `The value of ${name} must be one line of ASCII text.`;
}
