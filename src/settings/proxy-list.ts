import type { ProxyList } from '../protocol/exits.ts';

/** Reads a pasted list of proxies, one a line. */
export function readProxies(text: string): ProxyList {
  return {
    proxies: text
      .split(/\s+/)
      .filter(Boolean)
      .map((url) => ({ url })),
    problems: [],
  };
}
