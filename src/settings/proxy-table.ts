// Providers' CSV exports, whose first row names the columns.
import type { ProxyConfig } from '../protocol/settings.ts';

const COLUMNS = {
  address: /^(proxy|url|address|host|hostname|server|ip|ipaddress|proxyaddress|proxyurl)$/,
  port: /^port$/,
  user: /^(user|username|login)$/,
  password: /^(pass|password)$/,
  scheme: /^(scheme|protocol|type)$/,
  label: /^(label|name)$/,
  country: /^(country|countrycode)$/,
  price: /^(price|pricepergb)$/,
};

const separatorOf = (head: string): string => /[\t,;|]/.exec(head)?.[0] ?? ',';

function cellsOf(row: string, separator: string): string[] {
  const cell = new RegExp(`(?: *"((?:[^"]|"")*)" *|([^${separator}]*))[${separator}]`, 'gy');
  return [...`${row}${separator}`.matchAll(cell)].map(([, quoted, plain = '']) =>
    quoted === undefined ? plain.trim() : quoted.replaceAll('""', '"'),
  );
}

function namesOf(head: string): string[] {
  return cellsOf(head, separatorOf(head)).map((name) => name.toLowerCase().replace(/[ _-]/g, ''));
}

export function hasProxyColumns(head: string): boolean {
  return namesOf(head).some((name) => COLUMNS.address.test(name));
}

export function readProxyTable(head: string, rows: string[]): ProxyConfig[] {
  const names = namesOf(head);
  return rows.map((row) => {
    const cells = cellsOf(row, separatorOf(head));
    const [address = '', port, user = '', password = '', scheme, label, country, price] = Object.values(COLUMNS).map(
      (column) => cells[names.findIndex((name) => column.test(name))] || undefined,
    );
    const [, written = scheme ? `${scheme}://` : '', host] = /^(\w+:\/\/)?(.*)$/.exec(address) ?? [];
    const escaped = (text: string): string => text.replace(/[%:@]/g, encodeURIComponent);
    const credentials = user || password ? `${escaped(user)}:${escaped(password)}@` : '';
    const url = `${written}${credentials}${host}${port ? `:${port.replace(/\.0$/, '')}` : ''}`;
    return { url, ...(label && { label }), ...(country && { country }), ...(price && { pricePerGb: Number(price) }) };
  });
}
