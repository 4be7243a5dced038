import { expect, test } from 'vitest';
import { surt } from '../../src/archive/surt.ts';
import { capturedUrl } from '../../src/collection/indexing/describe-record.ts';
import { withoutFragment } from '../../src/protocol/url.ts';

test.each([
  ['http://www.example.com', 'com,example)/'],
  ['https://user:secret@WWW2.Example.com:443/A/B/#top', 'com,example)/a/b'],
  ['http://127.0.0.1:8080/', '1,0,0,127:8080)/'],
  ['http://bücher.example./é', 'example,xn--bcher-kva)/%c3%a9'],
  ['http://example.com/a//b/../%2541%20c%23', 'com,example)/a/a%20c%23'],
  ['http://example.com/100%', 'com,example)/100%25'],
  ['http://example.com/?b=2&a1=1&a=3&a=2&a', 'com,example)/?a&a=2&a=3&a1=1&b=2'],
  ['http://example.com/x?', 'com,example)/x'],
  [`http://example.com/?PHPSESSID=${'a1'.repeat(16)}&q=1`, 'com,example)/?q=1'],
  ['http://example.com/?sid=7', 'com,example)/?sid=7'],
  [`http://example.com/(S(${'a'.repeat(24)}))/page.aspx`, 'com,example)/page.aspx'],
  ['dns:example.com', 'dns:example.com'],
])('%s has the key %s', (url, key) => {
  expect(surt(url)).toBe(key);
});

test('a host with Latin-1 letters is read the same way however often it comes', () => {
  const url = 'http://bücher.example/#top';
  const read = () => `${surt(url)} ${withoutFragment(url)} ${capturedUrl({ type: 'response', url })}`;
  const ascii = 'http://xn--bcher-kva.example/';
  expect(new Set(Array.from({ length: 20_000 }, read))).toEqual(new Set([`example,xn--bcher-kva)/ ${ascii} ${ascii}`]));
});
