import { load } from 'cheerio';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Links, rewriteHtml } from '../../src/remote/replay/rewrite-html.ts';

const address = { key: 'k', slot: 'main', as: 'page', timeMs: 1, captureId: 5, url: 'http://a.test/dir/page' } as const;
const rewritten = (html: string, syntax: 'html' | 'xml' = 'html', encoding = 'utf-8') =>
  rewriteHtml(html, syntax, new Links(address, encoding));
/** With each replay address as `[role url]`. */
const readable = (html: string) =>
  html.replace(/replay\?[\w%&=;.+*-]+/g, (href) => {
    const query = new URLSearchParams(href.slice(7).replaceAll('&amp;', '&'));
    return `[${query.get('as')} ${query.get('url')}]`;
  });

test.each([
  ['<a href="x?a=1&amp;b#top" target=_blank ping=/p>t</a>', '<a href="[page http://a.test/dir/x?a=1&b]#top">t</a>'],
  ['<a href="#here"><a href="javascript:go()" onclick="go()">', '<a href="#here"><a>'],
  ['<img src=i.png><base href="//b.test/">', '<img src="[part http://b.test/i.png]">'],
  [
    '<img srcset="a,1.png 1x,/b.png 2x">',
    '<img srcset="[part http://a.test/dir/a,1.png] 1x,[part http://a.test/b.png] 2x">',
  ],
  ['<img src="data:," data-src="/real.png">', '<img src="[part http://a.test/real.png]" data-src="/real.png">'],
  [
    '<style>@import "/s.css";p{fill:url(#g);top:u\\72l(/i)}</style>',
    '<style>@import "[part http://a.test/s.css]";p{fill:url(#g);top:u\\72l([part http://a.test/i])}</style>',
  ],
  [
    '<link rel="stylesheet preconnect" href=/s integrity=x><link rel=dns-prefetch href=//b.test>',
    '<link rel="stylesheet" href="[part http://a.test/s]">',
  ],
  [
    '<meta http-equiv=refresh content="0;url=/n">',
    '<p>This page leads on to <a href="[page http://a.test/n]">/n</a>.</p>',
  ],
  [
    '<iframe src=/f>x</iframe><script>1</script><form action=/go>',
    '<iframe src="[frame http://a.test/f]"></iframe><form>',
  ],
  ['<!-- c --><!DOCTYPE html><textarea><b></textarea>', '<!DOCTYPE html><textarea>&lt;b></textarea>'],
])('%s', (html, expected) => expect(readable(rewritten(html))).toBe(expected));

test('XHTML keeps its shape as HTML, and a query keeps its page’s encoding', () => {
  expect(rewritten('<title/><script/><p>a<br/><br></br></p>', 'xml')).toBe(
    '<!doctype html><title></title><p>a<br><br></p>',
  );
  expect(readable(rewritten('<a href="/?q=é">', 'html', 'windows-1252'))).toContain('http://a.test/?q=%E9');
});

test('however markup is nested, a standard parser finds no way out in the result', () => {
  const pieces = fc.constantFrom(
    ...'svg math style noscript select textarea title xmp iframe template table mtext foreignObject desc p'
      .split(' ')
      .flatMap((name) => [`<${name}>`, `</${name}>`]),
    ...['<!--', '-->', '<![CDATA[', ']]>', '<a title="', '">', '<', '<script>', '</script>', '<base href=//out.test>'],
    ...[
      '<link rel=preconnect href=//out.test>',
      '<a href=//out.test>',
      '<img src=//out.test>',
      '<meta http-equiv=refresh content=0>',
    ],
  );
  const staysInside = (parts: string[]) => {
    const $ = load(rewritten(parts.join('')), { scriptingEnabled: false });
    expect($('script, link, base, meta, [href]:not([href^="replay?"]), [src]:not([src^="replay?"])')).toHaveLength(0);
  };
  fc.assert(fc.property(fc.array(pieces, { maxLength: 12 }), staysInside), { numRuns: 2000 });
});
