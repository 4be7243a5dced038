import { expect, test } from 'vitest';
import { decodeText } from '../../src/inspect/charset.ts';
import { bytes, linksOf, PROSE } from './support.ts';

test.each<[string, string, string | undefined, string]>([
  ['a BOM beats the header', '\xef\xbb\xbf\xc3\xa9', 'text/html; charset=koi8-r', 'é'],
  ['UTF-16', '\xfe\xff\x30\x42', undefined, 'あ'],
  ['the header beats meta', '<meta charset=utf-8>\x80', 'text/html;charset="ISO-8859-1"', '€'],
  ['an unknown label is ignored', '<meta charset=koi8-r>\xc1', 'text/html; charset=nope', 'а'],
  ['a pragma', '<meta content="text/html; charset=gb2312" http-equiv=content-type>\xc4\xe3', 'text/html', '你'],
  ['a late meta', `${PROSE}<meta charset=euc-kr>\xb0\xa1`, 'text/html', '가'],
  ['a late meta after a script', `<script>if (a<b) x = '${PROSE}</script><meta charset=koi8-r>\xc1`, 'text/html', 'а'],
  ['an encoding that browsers blank', '<a href=/a>', 'text/html; charset=iso-2022-kr', '<a href=/a>'],
  ['XML after a blank line', '\n<?xml version="1.0" encoding="koi8-r"?>\xc1', 'text/xml', 'а'],
  ['a meta in a comment', '<!-- <meta charset=koi8-r> -->\xc3\xa9', 'text/html', 'é'],
  ['a meta that claims UTF-16', '<meta charset=utf-16>\xc3\xa9', 'text/html', 'é'],
  ['the usual start', '<!doctype html><html lang="fr"><head><meta charset="utf-8">\xe9', 'text/html', '\ufffd'],
  [
    'the header beats the usual start',
    '<!doctype html><html><head><meta charset="utf-8">\xc1',
    'text/html; charset=koi8-r',
    'а',
  ],
  ['@charset', '@charset "windows-1251";\xe0', 'text/css', 'а'],
  ['an XML declaration', '<?xml version="1.0" encoding="ISO-8859-2"?>\xb1', 'application/rss+xml', 'ą'],
  ['undeclared and not UTF-8', 'caf\xe9', 'text/html', 'café'],
  ['UTF-8 cut inside a character', '\xe3\x81\x82\xe3\x81', 'text/html', 'あ\ufffd'],
])('%s', (_name, body, contentType, ending) => {
  const text = decodeText(bytes(body), contentType);
  expect(text.slice(-ending.length)).toBe(ending);
  expect(text).not.toContain('\ufeff');
});

test.each([
  ['shift_jis', '/\x82\xa0?q=\x82\xa0', '/%E3%81%82?q=%82%A0'],
  ['shift_jis', '/\x95\x5c?q=\x95\x5c', '/%E8%A1%A8?q=%95\\'],
  ['big5', '/\xb3\x5c', '/%E8%A8%B1'],
  ['iso-2022-jp', '/\x1b$B$"\x1b(B?q=\x1b$B$"$$\x1b(B', '/%E3%81%82?q=%1B$B$%22$$%1B(B'],
  ['windows-1252', '/?q=\xe9&#12354;', '/?q=%E9%26%2312354%3B'],
  ['utf-8', '/\xc3\xa0?q=\xc3\xa0', '/%C3%A0?q=%C3%A0'],
])('a link in %s has a UTF-8 path and a query in that charset', async (charset, href, path) => {
  expect((await linksOf(bytes(`<meta charset=${charset}><a href="${href}">`))).pages).toEqual([path]);
});

test('a UTF-16 page has UTF-8 queries', async () => {
  expect((await linksOf(Buffer.from('\ufeff<a href="/?é">', 'utf16le'))).pages).toEqual(['/?%C3%A9']);
});
