import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { cssReferences } from '../../src/inspect/links/css.ts';
import { scriptReferences } from '../../src/inspect/links/script.ts';
import { resolverFor, resolveUrl } from '../../src/inspect/links/url.ts';
import { linksOf, PROSE, SITE, serve } from './support.ts';

// Text in front switches the scanner to its fast path, which must find the same.
describe.each([
  ['a short page', ''],
  ['a wordy page', PROSE],
])('HTML links on %s', (_name, prefix) => {
  test.each<[string, string[], string[]]>([
    ['<base href="/shop/"><a href="item"><img src="p.png">', ['/shop/item'], ['/shop/p.png']],
    ['<a href="x"></a><base target=_top><base href="/one/"><base href="/two/">', ['/one/x'], []],
    ['<base href="javascript:1"><a href="x">', ['/dir/x'], []],
    [
      '<img srcset="/i/w_1,h_2/a.png 1x,/i/fit(3,4)/b.png 2x, data:image/gif;base64,AAAA 3x">',
      [],
      ['/i/w_1,h_2/a.png', '/i/fit(3,4)/b.png'],
    ],
    ['<picture><source srcset="/a.webp, /b.webp 2x"><img src=/c.png></picture>', [], ['/a.webp', '/b.webp', '/c.png']],
    [`<script>s='<a href="/p?a=1&#38;b=2">'</script><a href="/q?a=1&amp;b=2&copy=3">`, ['/q?a=1&b=2&copy=3'], []],
    ['<A HREF = " /a#x "><a href="/a#y"><a href="#top"><a href=""><area href=/b href=/c>', ['/a', '/b'], []],
    ['<a href="/a #x"><a href="/b?">', ['/a%20', '/b?'], []],
    [
      '<a href="http://me:secret@Other.test:80/@x"><a href="mailto:a@b"><a href="http://">',
      ['http://other.test/@x'],
      [],
    ],
    [
      '<video src=/v poster=/p><track src=/t></video><object data=/o></object><embed src=/e>',
      [],
      ['/v', '/p', '/t', '/o', '/e'],
    ],
    ['<iframe src=/i><a href=/no></iframe><frame src=/f><noframes><a href=/n></noframes>', ['/n'], ['/i', '/f']],
    ['<iframe srcdoc="<img src=in.png><a href=&quot;/z&quot;>"></iframe>', ['/z'], ['/dir/in.png']],
    [
      `<link rel=canonical href=/c><link rel="alternate stylesheet" href=/s><link rel="Shortcut Icon" href=/i>
       <link rel=search href=/o><link rel="preconnect dns-prefetch" href=//cdn.test><link rel=preload imagesrcset="/l 2x">`,
      ['/c', '/o'],
      ['/s', '/i', '/l'],
    ],
    [
      '<img data-src=/a.png data-lazy=true data-srcset="b.png 1x"><p data-bg="#fff" data-src="{{a}}/b">',
      [],
      ['/a.png', '/dir/b.png'],
    ],
    [
      '<p style="background:url(&quot;/a&quot;)"><style>@import "/b";</style><noscript><img src=/c></noscript>',
      [],
      ['/a', '/b', '/c'],
    ],
    [`<meta http-equiv=Refresh content="5; URL='/next'"><form action=/no></form>`, ['/next'], []],
    [
      '<svg><title/><use xlink:href="/s.svg#i"/><style><![CDATA[a{fill:url(/f)}]]></style><a href=/a /></svg>',
      ['/a'],
      ['/s.svg', '/f'],
    ],
    ['<!-- <a href=/no> --><!--><a href=/a><textarea><a href=/no></textarea><a href="/cut', ['/a'], []],
    ['<script><!-- <script> </script> <a href=/no> --></script><a href=/a>', ['/a'], []],
    [
      '<script type=importmap>{"imports":{"a":"/a.js","b/":"/b/"}}</script><script type=module>import "./m.js"</script>',
      [],
      ['/a.js', '/dir/m.js'],
    ],
  ])('%s', async (html, pages, requisites) => {
    expect(await linksOf(prefix + html)).toEqual({ pages, requisites, sitemaps: [] });
  });
});

test.each<[string, string[]]>([
  ['.a{background:url();top:0}.b{background:url("ok.png")}', ['ok.png']],
  [
    `@import url( sub/two.css ); @IMPORT/**/'../one.css' screen; @font-face{src:URL(f.woff) format("woff")}`,
    ['sub/two.css', '../one.css', 'f.woff'],
  ],
  ['/* url(no) */ a{content:"url(no)";b:myurl(no);c:url(a b);d:url(yes)}', ['yes']],
  ['a{b:\\75rl(a\\)b\\20 c);d:url("e\\\nf")}', ['a)b c', 'ef']],
  ['a{b:image-set("a.png" 1x, url(b.png) 2x, "c.avif" type("image/avif"))}', ['a.png', 'b.png', 'c.avif']],
  ['@namespace svg url(http://www.w3.org/2000/svg); a{b:"open\n;c:url(x)} d{e:url(cut', ['x']],
])('CSS %j', (css, references) => {
  expect(cssReferences(css)).toEqual(references);
});

test('a style sheet resolves against its own URL', async () => {
  const serving = { type: 'text/css', kind: 'requisite', url: `${SITE}/c/sub/two.css` } as const;
  const { requisites } = await linksOf(`@import '../one.css';a{b:url(f.woff);c:url(#id)}`, serving);
  expect(requisites).toEqual(['/c/one.css', '/c/sub/f.woff']);
});

test.each<[string, string[]]>([
  [`import a,{b} from './a.js';import"/b.js";export*from"../c.js";import 'react'`, ['./a.js', '/b.js', '../c.js']],
  [
    'import("./a.js");import(`./b.js`,{});import("./no/"+x);x.import("./no.js");Array.from("./no")',
    ['./a.js', './b.js'],
  ],
  [
    `// import "./no.js"\n/* import "./no.js" */ s = 'import "./no.js"'; r = /["'/]/; a = b / 2; import "./a.js"`,
    ['./a.js'],
  ],
  // biome-ignore lint/suspicious/noTemplateCurlyInString: it is the code under test
  ['t = `import "./no.js" ${ {a: import("./a.js")} } import "./no.js"`; import(`./${x}.js`)', ['./a.js']],
  [`new URL('w.js', import.meta.url); new URL('/no', location)`, ['w.js']],
])('script %j', (code, references) => {
  expect(scriptReferences(code)).toEqual(references);
});

test('SVG and XHTML honour self-closing tags', async () => {
  const svg = '<?xml-stylesheet href="/s.css"?><svg><script href="/j"/><image href="/i"/></svg>';
  expect((await linksOf(svg, { type: 'image/svg+xml' })).requisites).toEqual(['/s.css', '/j', '/i']);
  const xhtml = '<html><script src="/j"/><a href="/a">a</a></html>';
  expect((await linksOf(xhtml, { type: 'application/xhtml+xml' })).pages).toEqual(['/a']);
});

test('feeds', async () => {
  const rss = `<rss><channel><title>News</title><link>/home</link><item><link><![CDATA[/a?x=1&y=2]]></link>
    <guid isPermaLink="false">http://site.test/no</guid><enclosure url="/a.mp3"/>
    <description>&lt;img src="/i.png"&gt;</description></item></channel></rss>`;
  expect(await linksOf(rss)).toMatchObject({ pages: ['/home', '/a?x=1&y=2'], requisites: ['/a.mp3', '/i.png'] });
  expect((await serve(rss)).title).toBe('News');
  const atom = '<feed xml:base="/f/"><entry xml:base="e/"><link href="1"/></entry><link href="2"/></feed>';
  expect((await linksOf(atom, { type: 'application/atom+xml' })).pages).toEqual(['/f/e/1', '/f/2']);
});

describe('sitemaps', () => {
  const urlset = `<?xml version="1.0"?><urlset><url><loc> ${SITE}/a?x=1&amp;y=2 </loc>
    <image:image><image:loc>${SITE}/i.png</image:loc></image:image></url><url><loc>${SITE}/cut`;
  const found = { pages: ['/a?x=1&y=2'], requisites: ['/i.png'], sitemaps: [] };
  const gzip: [string, string][] = [['Content-Encoding', 'gzip']];

  test.each(['sitemap', 'page'] as const)('are read as a %s, however they are packed', async (kind) => {
    expect(await linksOf(urlset, { kind, type: 'text/html' })).toEqual(found);
    expect(await linksOf(gzipSync(urlset), { kind, type: 'application/x-gzip' })).toEqual(found);
    expect(await linksOf(gzipSync(urlset), { kind, type: 'application/gzip', headers: gzip })).toEqual(found);
    expect(await linksOf(gzipSync(gzipSync(urlset)), { kind, type: 'text/xml', headers: gzip })).toEqual(found);
  });

  test('an index names sitemaps', async () => {
    const index = `<s:sitemapindex><s:sitemap><s:loc>${SITE}/1.xml</s:loc></s:sitemap></s:sitemapindex>`;
    expect((await linksOf(index, { kind: 'sitemap', type: null })).sitemaps).toEqual(['/1.xml']);
  });

  test('text counts as a page only by its name and with nothing but URLs', async () => {
    const text = `\ufeff${SITE}/a\r\n\r\n${SITE}/b`;
    const named = { type: 'text/plain', url: `${SITE}/sitemap.txt` };
    expect((await linksOf(`${text}\nnote`, { kind: 'sitemap', type: 'text/plain' })).pages).toEqual(['/a', '/b']);
    expect((await linksOf(text, named)).pages).toEqual(['/a', '/b']);
    expect((await linksOf(text, { ...named, partial: true })).pages).toEqual(['/a']);
    expect((await linksOf(`${text}\nnote`, named)).pages).toEqual([]);
    expect((await linksOf(text, { type: 'text/plain' })).pages).toEqual([]);
  });

  test('a bomb names the limit, and an ordinary download is left packed', async () => {
    const bomb = Buffer.concat(Array(200).fill(gzipSync(Buffer.alloc(1 << 20, ' '))));
    const serving = { type: 'application/gzip', limits: { maxSitemapBytes: 1 << 20 } };
    expect((await serve(bomb, { ...serving, kind: 'sitemap' })).problem).toMatch(/sitemap.*limit of 1048576/);
    expect(await serve(bomb, serving)).toMatchObject({ verdict: 'ok', problem: null });
  });
});

test('limits are named and keep what came before', async () => {
  const html = '<a href=/a><a href=/b><a href=/ccccc>';
  const capped = await serve(html, { limits: { maxLinksPerPage: 2 } });
  expect([capped.links.pages.length, capped.problem]).toEqual([2, expect.stringMatching(/limit is 2/)]);
  const cut = await serve(html, { limits: { maxParseBytes: 33 } });
  expect([cut.links.pages.length, cut.problem]).toEqual([2, expect.stringMatching(/parse limit/)]);
  expect((await serve(html, { limits: { maxLinksPerPage: 3 } })).problem).toBeNull();
});

test('a Refresh header is a link, and a redirect when immediate', async () => {
  const links = { pages: [`${SITE}/b`] };
  expect(await serve('', { headers: [['Refresh', '0;url=/b']] })).toMatchObject({ redirectTo: `${SITE}/b`, links });
  expect(await serve('', { headers: [['Refresh', '9, /b']] })).toMatchObject({ redirectTo: null, links });
  expect((await serve('', { headers: [['Refresh', '0']] })).redirectTo).toBeNull();
});

test('a missing type is sniffed, and plain text is not read as HTML', async () => {
  expect(await serve('<!DOCTYPE html><title> A &amp;\n é </title>', { type: null })).toMatchObject({
    mime: 'text/html',
    title: 'A & é',
  });
  expect((await serve('%PDF-1.4', { type: null })).mime).toBe('application/pdf');
  expect((await linksOf('<a href=/a>', { type: 'text/plain' })).pages).toEqual([]);
});

test('references that are joined by hand come out as the URL parser has them', () => {
  const pieces = [
    '/',
    '//',
    '../',
    './',
    '..',
    '.',
    'a',
    'b.html',
    'c.',
    '~d-e',
    '?',
    '?q=1',
    '&',
    '#f',
    ':',
    '%2e',
    ...'https://example.org http://a.b-c.de/ https://xn--a.de https://A.de http://1.2 .0x1 :80 @ ; ( %7C +'.split(' '),
    '\\',
    ' ',
    '\n',
    'é',
    "'",
  ];
  const bases = [
    'http://a/',
    'https://example.org:8443/x/y/z.html?p=/q/r#s/t',
    'http://u:p@[::1]//x//',
    'https://h/x/',
    'ftp://h/x/',
    'about:blank',
  ];
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 6 }), fc.constantFrom(...bases), (parts, base) => {
      const reference = parts.join('');
      expect(resolverFor(base)(reference, 'utf-8')).toBe(resolveUrl(reference, base));
    }),
    { seed: 1, numRuns: 20_000 },
  );
});
