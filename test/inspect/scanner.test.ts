import { readdirSync, readFileSync } from 'node:fs';
import { load } from 'cheerio';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decodeText } from '../../src/inspect/charset.ts';
import { resolveUrl } from '../../src/inspect/links/url.ts';
import { visibleText } from '../../src/inspect/text.ts';
import { isLongRun } from '../support/needs.ts';
import { hasSharedData, sharedData } from '../support/shared-data.ts';
import { PROSE, SITE, serve } from './support.ts';

const PAGE_URL = `${SITE}/dir/page`;
const words = (list: string): string[] => list.split('|');
const soup = (pieces: string[]): fc.Arbitrary<string> =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 40, size: 'max' }).map((parts) => parts.join(''));

/** What a full parser finds with a selector, sorted, because tree building moves and repeats elements. */
function urlsByCheerio(html: string, selector: string, attribute: string): string[] {
  const $ = load(html, { scriptingEnabled: false });
  const base = resolveUrl($('base[href]').attr('href') ?? '', PAGE_URL) ?? PAGE_URL;
  const references = $(selector)
    .toArray()
    .map((element) => $(element).attr(attribute) ?? '')
    .filter((reference) => !/^\s*(?:#|$)/.test(reference));
  return [...new Set(references.flatMap((reference) => resolveUrl(reference, base) ?? []))].sort();
}

test.skipIf(!hasSharedData)('the scanner agrees with cheerio on saved pages', async () => {
  for (const file of readdirSync(sharedData('pages')).filter((name) => name.endsWith('.html'))) {
    const html = decodeText(readFileSync(sharedData(`pages/${file}`)), 'text/html');
    const { links } = await serve(html, { type: 'text/html; charset=utf-8' });
    const anchors = urlsByCheerio(html, 'a[href], area[href]', 'href');
    const fromHead = urlsByCheerio(html, 'link[href]', 'href');
    expect(links.pages, file).toEqual(expect.arrayContaining(anchors));
    expect(
      links.pages.filter((url) => !anchors.includes(url) && !fromHead.includes(url) && url !== PAGE_URL),
      file,
    ).toEqual([]);
    expect(links.requisites, file).toEqual(expect.arrayContaining(urlsByCheerio(html, 'img, script, iframe', 'src')));
    expect(links.requisites, file).toEqual(expect.arrayContaining(urlsByCheerio(html, 'link[rel=stylesheet]', 'href')));
  }
});

const HTML_PIECES = words(
  '<a href=|<A HREF="|<a href="/1">|<a href=\'/2\'>|<a href=/3 href=/4>|<a href="#x">|<img src=|<img src="/5"/>|<a/href=/6>| href=| src=|/7|é|' +
    '"|\'|>|<|</|/|/>|=| |\n|#|?|&amp;|&copy|&#47;|&#x|<!--|-->|--!>|-|<!|<?|<![CDATA[|]]>|<!doctype |</a>|<p>|</p>|<p class="|<div id="a">|</div |' +
    '<script>|<script |</script>|</SCRIPT |<style>|</style>|<title>|</title>|<textarea>|</textarea>|<xmp>|</xmp>|<noscript>|</noscript>|' +
    '<iframe>|</iframe>|<base href="/b/">|<svg><title/></svg>|<svg><style><a href=/8></style></svg>',
);

test('the scanner agrees with cheerio on damaged markup', async () => {
  const property = fc.asyncProperty(soup(HTML_PIECES), fc.boolean(), async (markup, hasMuchText) => {
    const html = (hasMuchText ? PROSE : '') + markup;
    const { links } = await serve(html);
    expect(links.pages.toSorted()).toEqual(urlsByCheerio(html, 'a[href]', 'href'));
    expect(links.requisites.toSorted()).toEqual(urlsByCheerio(html, 'img, script, iframe', 'src'));
  });
  await fc.assert(property, { seed: 1, numRuns: isLongRun ? 2000 : 400 });
});

const READERS: [type: string, start: string, pieces: string[]][] = [
  [
    'text/html',
    '',
    [
      ...HTML_PIECES,
      ...words(
        '<svg>|<math>|<noframes>|<iframe srcdoc="|<img srcset="|,|(|<meta charset=|<meta http-equiv=refresh content="|0|.|a|:|\0',
      ),
    ],
  ],
  ['text/css', '', words('url(|URL( |)|(|"|\'|\\|\\0|\\d800 |\\ffffff|/*|*/|@import |@|image-set(|a|;|{|\n|#| |é')],
  ['text/javascript', 'import ', words('import|from |(|)|"|\'|`|{|}|${|/|/[|[|//|/*|\\|./a|\n|.| |=')],
  ['text/xml', '<urlset>', words('<url>|<loc>|</loc>|<![CDATA[|]]>|http://a/|&|&#0;|<|>|<!--|<link href="|"| ')],
  [
    'text/xml',
    '<feed>',
    words('<link>|</link>|<a xml:base="a/">|</a>|<content>|</content>|&lt;a href=b>|<title>|<|"| |x'),
  ],
];

describe.each(READERS)('the reader of %s %s', (type, start, pieces) => {
  test('survives any mix of its syntax', async () => {
    const property = fc.asyncProperty(soup(pieces), fc.uint8Array({ maxLength: 4 }), async (text, noise) => {
      const { links, problem } = await serve(Buffer.concat([Buffer.from(start + text), noise]), { type });
      expect(problem).toBeNull();
      for (const url of Object.values(links).flat()) expect(url).toMatch(/^https?:\/\/[^#]+$/);
      visibleText(text);
    });
    await fc.assert(property, { seed: 2, numRuns: isLongRun ? 500 : 150 });
  });

  // Quadratic work on any of these would run into the test's time-out.
  test('gets through long repeats of each piece', async () => {
    for (const piece of pieces) {
      const run = piece.repeat(300_000 / piece.length);
      for (const body of type === 'text/html' ? [run, `${PROSE}<p>${run}`, `<a href="${run}x">`] : [start + run]) {
        expect((await serve(body, { type })).problem ?? '').not.toMatch(/could not be inspected/);
      }
    }
  });
});
