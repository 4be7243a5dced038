import { expect, test } from 'vitest';
import { Cookies, MAX_DOMAINS } from '../../src/transport/cookies.ts';

test('a cookie goes back only where it belongs, and a malformed one does no harm', () => {
  const cookies = new Cookies();
  const lines = ['a=1', 'b=2; Path=/in', 'c=3; Domain=example.net', 'd=4; Domain=org', 'e=\0', 'f=6; Max-Age=0', '='];
  for (const line of lines) cookies.set(line, 'https://example.org/');
  const urls = ['https://example.org/', 'https://example.org/in/', 'https://example.net/'];
  expect(urls.map((url) => cookies.headerFor(url))).toEqual(['a=1', 'b=2; a=1', '']);
});

test('a site that sets cookies without end keeps only those that it set last', () => {
  const [cookies, url] = [new Cookies(), 'https://example.org/'];
  for (let page = 0; page < 1000; page++) for (const line of ['session=1', `p${page}=1`]) cookies.set(line, url);
  expect(cookies.headerFor(url).split('; ')).toHaveLength(180);
  expect(cookies.headerFor(url)).toMatch(/^session=1; .*p999=1$/);
  for (const name of 'abc') cookies.set(`${name}=${'x'.repeat(4000)}`, url);
  expect(cookies.headerFor(url)).toMatch(/^c=x+$/);
});

test('among too many sites, those that were asked longest ago lose their cookies', () => {
  const cookies = new Cookies();
  cookies.set('a=1; Domain=busy.org', 'https://www.busy.org/');
  cookies.set('b=2', 'https://finished.org/');
  for (let site = 0; site < MAX_DOMAINS; site++) {
    cookies.set('c=3', `https://site-${site}.org/`);
    if (site % 1000 === 0) cookies.headerFor('https://shop.busy.org/');
  }
  const hosts = ['www.busy', 'finished', 'site-0', 'site-1'];
  expect(hosts.map((host) => cookies.headerFor(`https://${host}.org/`))).toEqual(['a=1', '', '', 'c=3']);
});
