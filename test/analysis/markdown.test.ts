import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'cheerio';
import { expect, onTestFinished, test } from 'vitest';
import { mainContent } from '../../src/analysis/content/main-content.ts';
import { toMarkdown } from '../../src/analysis/content/markdown.ts';
import { openCollection } from '../../src/index.ts';
import { cli, crawl, tempDir } from '../support/crawl.ts';
import { pdf } from '../support/pdf.ts';
import { page, startSite, typed } from '../support/site.ts';

function markdown(html: string) {
  const $ = load(html);
  return toMarkdown($, mainContent($), 'http://docs.example/guide/tea');
}

const PROSE = 'Warm the pot, measure the leaves, and pour the water just before it boils. '.repeat(10).trim();
const MENU = '<a href=/>Home</a> <a href=/shop>Shop</a> <a href=/about>About</a>';

test('headings, lists, tables, code and links are kept, and text stays text', () => {
  expect(
    markdown(`<main><h1>Tea <a href="#top">¶</a></h1><p>See <a href="../a_(b)?c=(">max_rate</a> or
      <a href="javascript:go()">&lt;script&gt;</a>, 10<sup>3</sup>. <img src=p.png alt="A pot">
      <ol start=3><li>one<ul><li>inner</ul><li><p>two</ol>
      <table><caption>Prices</caption><tr><th>Name<th>Price<tr><td rowspan=2>a|b<td>1<br>2<tr><td><del>3</del></table>
      <div class=highlight-python><div><pre><span>if</span> a &lt; b:\n    <span class=nav><a href=x>x</a></span> = "\`\`\`"</pre></div></div>
      <table role=presentation><tr><td>Left<td>Right</table></main>`),
  ).toBe(`# Tea

See [max_rate](http://docs.example/a_(b)?c=%28) or \\<script>, 10<sup>3</sup>. ![A pot](http://docs.example/guide/p.png)

3. one
   - inner
4. two

Prices

| Name | Price |
| --- | --- |
| a\\|b | 1<br>2 |
| a\\|b | ~~3~~ |

\`\`\`\`python
if a < b:
    x = "\`\`\`"
\`\`\`\`

Left

Right`);
});

test.each([
  ['<ul><li>a</li><ul><li>b</ul><li>c</ul>', '- a\n  - b\n- c'],
  ['<ul><li>a<ol start=9><li>b</ol></ul>', '- a\n\n  9. b'],
  ['<ul><li><input type=checkbox disabled checked>a<li><input type=checkbox disabled>b</ul>', '- [x] a\n- [ ] b'],
  ['<details><summary>Why?</summary>Because.</details>', 'Why?\n\nBecause.'],
  ['<p>~~a~~ <strike>b</strike> \x1bc', '\\~\\~a\\~\\~ ~~b~~ c'],
])('%j keeps its meaning', (html, expected) => expect(markdown(`<main>${html}</main>`)).toBe(expected));

test.each([
  ['a landmark', `<header>Site ${MENU}</header><main><nav>${MENU}</nav><h1>Tea</h1><p>${PROSE}</main><footer>Legal`],
  ['a heading outside it', `<h1><a href=/>Site</a></h1><h1>Tea</h1><div role=main><p>${PROSE}<p hidden>Later</div>`],
  ['an article', `<div>${MENU}</div><article><h1>Tea</h1><p>${PROSE}<div class=share>${MENU}</div></article><p>Legal`],
  [
    'class names',
    `<div id=header>Site</div><div class=cookie-banner>We use cookies</div><h1>Tea</h1><p>${PROSE}<div class=footer>Legal`,
  ],
  ['no names at all', `<div>${MENU}</div><div><h1>Tea</h1><p>${PROSE}</div><div>Legal</div>`],
  ['a layout table', `<table><tr><td>${MENU}<td><h1>Tea</h1><p>${PROSE}</table><center>Legal</center>`],
])('navigation is left out of a page with %s', (_name, html) => expect(markdown(html)).toBe(`# Tea\n\n${PROSE}`));

test('a heading that links back to the contents, and a footnote of links, are content', () => {
  const note = '<aside class=footnote><a href=#r>1</a> <a href=/source>Source</a></aside>';
  const text = markdown(
    `<main><article><h2><a class=toc-backref href=#c>Brewing</a></h2>${PROSE}${note}</article><aside>Subscribe`,
  );
  expect(text).toMatch(/^## Brewing\n.*\[Source\]\(\S+\)$/s);
});

test('a list of products is content, though it is mostly links', () => {
  const items = ['Jug', 'Pot', 'Cup'].map(
    (name) => `<article><header class=card-header><h2><a href=/${name}>${name}</a></h2></header>$3</article>`,
  );
  expect(markdown(`<nav>${MENU}</nav><h1>Shop</h1>${items.join('')}`).match(/^#.*|\$3/gm)).toHaveLength(7);
});

test('pages and PDFs are printed, exported and searched', async () => {
  const paths = ['/Tea', '/tea', '/tea/', '/a%2F..%2F..%2Fb?x=1', '/manual', '/get/list.pdf', '/get/7', '/broken.pdf'];
  const files: Record<string, object> = {
    '/manual': typed('application/pdf', pdf('Descale the ket-', 'tle monthly', '急須の手入れ')),
    '/get/list.pdf': typed('application/octet-stream', pdf('Samovar prices')),
    '/get/7': typed('application/octet-stream', pdf('Sencha prices')),
    '/broken.pdf': typed('application/pdf', '%PDF-1.4 and nothing more'),
  };
  const site = await startSite(
    (path) => files[path] ?? (paths.includes(path) ? `${page(path)}<nav>Menu</nav>` : undefined),
  );
  const { dir } = await crawl({ seeds: paths.map((path) => site.origin + path) });

  expect((await cli('cat', dir, `${site.origin}/tea`, '--markdown')).stdout).toMatch(/^# \/tea\n\nThis is.* say\.\n$/);
  const found = await cli('search', dir, 'kettle');
  expect(found.stdout).toBe(`${site.origin}/manual\tDescale the kettle monthly 急須の手入れ\n`);
  expect(found.stderr).toContain('1 page could not be read');
  expect((await cli('search', dir, '急須')).stdout).toContain('/manual\t');
  expect((await cli('search', dir, 'samovar')).stdout).toContain('/get/list.pdf\t');
  expect((await cli('search', dir, 'sencha')).stdout).toContain('/get/7\t');

  const out = tempDir();
  const exported = await cli('export', dir, join(out, 'pages'), '--markdown');
  expect(exported).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("/broken.pdf: The PDF's text cannot be read (Invalid PDF structure)"),
  });
  const host = join(out, 'pages', `127.0.0.1-${site.port}`);
  const names = readdirSync(host, { recursive: true }).map((name) => String(name).toLowerCase().replace(/~\w+/, '~'));
  expect(names.sort()).toEqual([
    'a-..-..-b-x-1.md',
    'get',
    'get/7.md',
    'get/list.pdf.md',
    'manual.md',
    'tea',
    'tea.md',
    'tea/index.md',
    'tea~.md',
  ]);
  expect(readFileSync(join(host, 'tea/index.md'), 'utf8')).toMatch(
    /^---\nurl: ".*\/tea\/"\ntime: .*Z\ntitle: "\/tea\/"\n---\n\n# \/tea\//,
  );
  expect((await cli('export', dir, join(out, 'pages'), '--markdown', '--match=tea')).code).toBe(0);
  writeFileSync(join(host, 'manual.md'), 'My notes');
  expect((await cli('export', dir, join(out, 'pages'), '--markdown')).stderr).toContain('would be overwritten');

  await cli('export', dir, join(out, 'pages.jsonl'), '--markdown', '--match=Tea');
  const line = JSON.parse(readFileSync(join(out, 'pages.jsonl'), 'utf8'));
  expect(line).toEqual({
    url: `${site.origin}/Tea`,
    time: expect.stringMatching(/Z$/),
    title: '/Tea',
    markdown: expect.stringMatching(/^# \/Tea/),
  });
  const collection = openCollection(dir);
  onTestFinished(collection.close);
  const { value } = await collection.pages({ match: /Tea/ }).next();
  expect(await value.markdown()).toBe(line.markdown);
});
