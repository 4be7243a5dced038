import type { ProxyList } from '../protocol/exits.ts';
import type { ProxyConfig } from '../protocol/settings.ts';
import { type ProxyOrProblem, readProxyTable } from './proxy-table.ts';
import { formatProxyUrl, parseProxyUrl } from './server-urls.ts';

const ATTRIBUTE = /[\s,;]+(label|country|price)=(?:"([^"]*)"|([^\s,;]*))/gi;
/** An address that ends in its port, so that a separator after it cannot be part of a password. */
const ADDRESS_THEN_COLUMNS =
  /^(?![\w.-]+\.[\w-]+:\d+:)((?:\S*@)?(?:\w+:\/\/)?(?:\[[^\]]*\]|[\w.-]+):\d{1,5}\/?)[,;|#]([^@]*)$/;
const COUNTRY_CODE = /^[a-z]{2}$/i;
const BLANK_OR_COMMENT = /^[\s,;]*($|#|\/\/|```)/;

/** The proxy with its URL in the stored spelling. */
export function checkProxy(proxy: ProxyConfig): ProxyOrProblem {
  const address = parseProxyUrl(proxy.url);
  if ('problem' in address) return address;
  if (!proxy.country && `${address.user}${address.password}`.includes('{country}')) {
    return { problem: 'It holds {country} but has no country. Add one, as in country=de.' };
  }
  if (proxy.label === 'direct') return { problem: '"direct" names the way without a proxy. Choose another label.' };
  if ([proxy.label, proxy.country].some((text = '') => text.length > 100 || /\p{Cc}/u.test(text))) {
    return { problem: 'A label or country must be one line of at most 100 characters.' };
  }
  if (proxy.pricePerGb !== undefined && !(proxy.pricePerGb >= 0)) {
    return { problem: 'Its price must be a number, with a point for decimals and no unit.' };
  }
  return { ...proxy, url: formatProxyUrl(address) };
}

/** One proxy: its address, then any of label=, country= and price=. A bare two-letter code is a country. */
export function readProxy(line: string): ProxyOrProblem {
  const named: Omit<ProxyConfig, 'url'> = {};
  const bare = line
    .trim()
    .replace(/\s+(#|\/\/)(\s.*)?$|\s+#.*$/, '')
    .replace(ATTRIBUTE, (_all, key: string, quoted?: string, plain?: string) => {
      const value = quoted ?? plain;
      if (value && /price/i.test(key)) named.pricePerGb = Number(value);
      else if (value) named[key.toLowerCase() as 'label' | 'country'] = value;
      return '';
    });
  const [first = '', ...others] = bare.replace(/^(["'])(.*?)\1,?/, '$2 ').split(/\s+/);
  const [, url = first, attached = ''] = ADDRESS_THEN_COLUMNS.exec(first) ?? [];
  const words = [attached, ...others].flatMap((word) => word.split(/[,;|]/)).filter(Boolean);
  const countries = words.filter((word) => COUNTRY_CODE.test(word));
  // Anything else might be a password in a spelling that we do not know, and must not become a label.
  if (words.length > countries.length || countries.length > 1) {
    return { problem: 'Something follows the address. Give one proxy a line, then label=NAME or country=CODE.' };
  }
  return checkProxy({ url, ...(countries[0] && { country: countries[0] }), ...named });
}

/** Reads a pasted list of proxies, one a line, or a table with named columns. No problem quotes its line. */
export function readProxies(text: string): ProxyList {
  const lines = text.replace(/[\uFEFF\u200B]/g, '').split(/\r\n|[\n\r]/);
  const table = readProxyTable(lines);
  const entries =
    table ??
    lines.flatMap((line, index): [number, ProxyOrProblem][] =>
      BLANK_OR_COMMENT.test(line) ? [] : [[index + 1, readProxy(line)]],
    );
  const proxies = new Map<string, ProxyConfig>();
  const problems: ProxyList['problems'] = [];
  for (const [line, entry] of entries) {
    const proxy = table && 'url' in entry ? checkProxy(entry) : entry;
    if ('problem' in proxy) problems.push({ line, reason: proxy.problem });
    else proxies.set(JSON.stringify(proxy), proxy);
  }
  return { proxies: [...proxies.values()], problems };
}
