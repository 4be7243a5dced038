import type { ProxyList } from '../protocol/exits.ts';
import type { ProxyConfig } from '../protocol/settings.ts';
import { DELIMITERS, type Row, readRows, takeDeclaredDelimiter } from './rows.ts';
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

// The rest reads providers' CSV exports, whose first row names the columns.

type ProxyOrProblem = ProxyConfig | { problem: string };

/** Headings as `normaliseHeading` leaves them. Where a table has several of one kind, the earlier name wins. */
const HEADINGS = {
  address: [
    'url',
    'host',
    'hostname',
    'server',
    'address',
    'endpoint',
    'proxy',
    'ip',
    'ipaddress',
    'hostport',
    'ipport',
  ],
  port: ['port', 'portnumber'],
  user: ['username', 'user', 'login', 'userid'],
  password: ['password', 'pass', 'passwd', 'pwd', 'pw'],
  scheme: ['scheme', 'protocol', 'protocols', 'type'],
  label: ['label', 'name'],
  country: ['countrycode', 'country'],
  price: ['pricepergb', 'pricegb', 'price'],
};
type Kind = keyof typeof HEADINGS;

/** An unknown heading that may be the missing column, without which a proxy would be used wrongly. */
const LOOKALIKES: [Kind, RegExp][] = [
  ['port', /^port|port$/],
  ['user', /user|login|auth|cred|nutzer|utilisateur|usuario/],
  ['password', /pass|pwd|secret|token|kennwort|contrase|senha/],
  ['scheme', /proto[ck]ol|scheme|socks/],
];

function normaliseHeading(heading: string): string {
  return heading
    .toLowerCase()
    .replace(/\(.*\)|\P{L}/gu, '')
    .replace(/^(?:proxy|auth)(?=.)/, '');
}

/**
 * Null for a plain list, whose heading is blanked. A spreadsheet may have a title above its columns, but a proxy there
 * is no title.
 */
function readProxyTable(lines: string[]): [line: number, proxy: ProxyOrProblem][] | null {
  const declared = takeDeclaredDelimiter(lines);
  const firstProxy = lines.findIndex((line) => /^\s*[^\s#/]\S*:\d/.test(line));
  const tables = (declared ? [declared] : DELIMITERS).map((delimiter) => {
    const rows = [...readRows(lines, delimiter)];
    const isHeader = ({ line, cells, text }: Row): boolean =>
      (firstProxy < 0 || line <= firstProxy) &&
      !/^\s*(?:#\s+\w|\/\/)/.test(text) &&
      cells.some((cell) => !cell.startsWith('#') && HEADINGS.address.includes(normaliseHeading(cell)));
    const at = rows.findIndex(isHeader);
    return { names: rows[at]?.cells.map(normaliseHeading) ?? [], line: rows[at]?.line ?? 0, rows: rows.slice(at + 1) };
  });
  const { names, line, rows } = tables.reduce((a, b) => (b.names.length > a.names.length ? b : a));
  // A lone heading stands above a plain list.
  if (names.length === 1) lines.fill('', 0, line);
  if (names.length <= 1) return null;

  const columnOf = (kind: Kind): number => names.indexOf(HEADINGS[kind].find((name) => names.includes(name)) ?? '?');
  const known = Object.values(HEADINGS).flat();
  for (const [kind, lookalike] of LOOKALIKES) {
    const column = names.findIndex((name) => !known.includes(name) && lookalike.test(name));
    if (columnOf(kind) >= 0 || column < 0) continue;
    return [[line, { problem: `Column ${column + 1} may be the ${kind}. Head it "${kind}", or remove it.` }]];
  }
  // A first cell such as #1 is no comment, unless the address stands there.
  const comment = columnOf('address') > 0 ? /^\s*(?:#+\s|\/\/|```)/ : /^\W*#|^\s*(?:\/\/|```)/;
  const isData = ({ text, cells }: Row): boolean =>
    !comment.test(text) && !/^[\s|:-]*$|^#[^,;|\t]*$/.test(text) && cells.map(normaliseHeading).join() !== names.join();
  return rows.filter(isData).map((row) => {
    if (row.cells.slice(names.length).some(Boolean) && !row.cells[names.length]?.startsWith('#')) {
      return [row.line, { problem: 'It has more cells than the header. Put a cell that holds a separator in quotes.' }];
    }
    if ([columnOf('user'), columnOf('password')].some((column) => /\p{Cc}/u.test(row.cells[column] ?? ''))) {
      return [
        row.line,
        { problem: 'Its user name or password holds a tab, a line break or another control character.' },
      ];
    }
    return [row.line, proxyOf(row, columnOf)];
  });
}

function proxyOf({ cells, untrimmedCells, text }: Row, columnOf: (kind: Kind) => number): ProxyConfig {
  const cell = (kind: Kind): string => cells[columnOf(kind)] ?? '';
  const untrimmed = untrimmedCells[columnOf('password')] ?? '';
  const password = text.includes(`"${untrimmed.replaceAll('"', '""')}"`) ? untrimmed : cell('password');
  const [scheme, label, country, price] = [cell('scheme'), cell('label'), cell('country'), cell('price')];
  const [, written = scheme && `${scheme}://`, host = ''] = /^(\w+:\/\/)?(.*)$/.exec(cell('address')) ?? [];
  const escaped = (part: string): string => part.replace(/[%:@]/g, encodeURIComponent);
  const credentials = cell('user') || password ? `${escaped(cell('user'))}:${escaped(password)}@` : '';
  const port = cell('port') && `:${cell('port').replace(/[.,]0{1,2}$/, '')}`;
  const url = `${written}${credentials}${host}${host.endsWith(port) ? '' : port}`;
  // A comma before three digits may mark thousands, and is refused.
  const pricePerGb = Number(price.replace(/,(?=\d{1,2}$)/, '.'));
  return { url, ...(label && { label }), ...(country && { country }), ...(price && { pricePerGb }) };
}
