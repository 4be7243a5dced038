import { readdirSync, readFileSync } from 'node:fs';
import { load } from 'cheerio';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decodeText } from '../../src/inspect/charset.ts';
import { scanPage } from '../../src/inspect/links/html.ts';
import { LinkSet, resolveUrl } from '../../src/inspect/links/url.ts';
import { PieceTokenizer } from '../../src/inspect/markup/piece-tokenizer.ts';
import { MarkupSource } from '../../src/inspect/markup/source.ts';
import { Tokenizer } from '../../src/inspect/markup/tokenizer.ts';
import { visibleText } from '../../src/inspect/text.ts';
import { isFullSoak } from '../support/needs.ts';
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
  await fc.assert(property, { seed: 1, numRuns: isFullSoak ? 2000 : 400 });
});

const ATTRIBUTES = words(
  'class="a>b"|id=\'"<\'|hidden|data-x="1"|href|href="/1"|href="/2#x"|href="/out#"|href="#"|href="/3?a&amp;b"|href=""|href="/é"|' +
    'rel="nofollow"|rel="icon"|src="/4"|data-src="/5.png"|data-src-x="/6.png"|style="top:0"|style="background:url(/7)"|' +
    'style="background:url&#40;/8)"|fill="url(/9)"|type="text"|type="Password"|type=\'password\'|name="robots"|content="none"',
);
const simpleTag = fc.record({
  name: fc.constantFrom(...words('a|a|a|area|p|img|input|link|meta|my-tag|/a|/p|textarea|/textarea')),
  attributes: fc.array(fc.constantFrom(...ATTRIBUTES), { maxLength: 3 }),
  space: fc.constantFrom(' ', ' ', '\n  '),
  end: fc.constantFrom('>', '>', '/>', ' />'),
  text: fc.constantFrom('', 'Log out', 'Add to cart', ' 1 < 2 ', "it's", 'ab'.repeat(749)),
});

// The pattern that crosses simple tags knows only lower-case names, so upper-case ones are left to the tokenizer.
test('the fast path finds what the tokenizer finds', () => {
  const property = fc.property(fc.array(simpleTag, { maxLength: 12, size: 'max' }), (tags) => {
    const [fast, slow] = [(name) => name, (name) => name.toUpperCase()].map((spell) => {
      const html = tags.map(
        ({ name, attributes, space, end, text }) => `<${[spell(name), ...attributes].join(space)}${end}${text}`,
      );
      const links = new LinkSet(100);
      const summary = scanPage(
        MarkupSource.fromBytes(Buffer.from(`<p>${html.join('')}`), 'utf-8', 'html'),
        PAGE_URL,
        links,
      );
      return { ...summary, ...links.toFoundLinks(), signs: links.signs };
    });
    expect(fast).toEqual(slow);
  });
  fc.assert(property, { seed: 3, numRuns: isFullSoak ? 5000 : 1000 });
});

test('a document read in pieces gives the tokens of the whole', () => {
  const read = (tokens: Tokenizer) => {
    const all = [];
    for (let token = tokens.next(); token !== 'eof'; token = tokens.next()) {
      const isTag = token === 'start' || token === 'end';
      const tag = isTag && [tokens.name, tokens.attribute('href'), tokens.slice(tokens.tagStart, tokens.position + 9)];
      all.push([token, tag || tokens.text()]);
    }
    return all;
  };
  const syntaxes = fc.constantFrom('html' as const, 'xml' as const);
  const property = fc.property(soup(HTML_PIECES), fc.integer({ min: 1, max: 40 }), syntaxes, (html, size, syntax) => {
    const bytes = Buffer.from(html);
    expect(read(new PieceTokenizer(bytes, syntax, size))).toEqual(
      read(new Tokenizer(bytes.toString('latin1'), syntax)),
    );
  });
  fc.assert(property, { seed: 4, numRuns: isFullSoak ? 20_000 : 2000 });
});

test('a link keeps its address and its meaning wherever a piece ends', () => {
  const anchors = '<a href="/out"><span class="a">Log out</span></a><a href="/é" title="Delete"><i>delete_all</i></a>';
  for (let before = 65_536 - anchors.length - 5; before <= 65_536; before++) {
    const links = new LinkSet(100);
    scanPage(MarkupSource.fromBytes(Buffer.from('<p>'.padEnd(before) + anchors), 'utf-8', 'html'), PAGE_URL, links);
    expect(Object.fromEntries(links.signs)).toEqual({ [`${SITE}/out`]: 'sign-out', [`${SITE}/%C3%A9`]: 'delete' });
  }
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
    await fc.assert(property, { seed: 2, numRuns: isFullSoak ? 500 : 150 });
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
