import { readdirSync, readFileSync } from 'node:fs';
import { load } from 'cheerio';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeText } from '../../src/inspect/charset.ts';
import { parseTree } from '../../src/inspect/tree.ts';
import { isFullSoak } from '../support/needs.ts';
import { hasSharedData, sharedData } from '../support/shared-data.ts';

const LIMITS = { maxDepth: 10_000, maxElements: 400_000 };

function outline(node) {
  const { type, name, namespace, attributes, data, children } = node;
  return [type, name, namespace, node['x-mode'], attributes, data, children?.map(outline)];
}

function expectSameTree(html: string) {
  const [ours, theirs] = [parseTree(html, LIMITS), load(html, { scriptingEnabled: false })];
  expect(JSON.stringify(outline(ours.root()[0]))).toBe(JSON.stringify(outline(theirs.root()[0])));
  expect(ours.html()).toBe(theirs.html());
}

const NAMES =
  `html head body title p li ul dd dt a b i nobr font div h1 pre listing textarea br table tbody tr td th caption
  colgroup col select option form input button template script style noscript xmp iframe plaintext frameset frame noframes
  svg math mi desc foreignObject annotation-xml image P TABLE x-é a=b`.split(/\s+/);
const ATTRIBUTES =
  ` a| a=1| a="2"| A='3 >'| b = 4| c=| d=""|e=5| f=/|/| /| é=6| É| g="&amp;&copy=\r\n"| h=&lt| i='\0😀'| =| "| j="
  | type=hidden| xlink:href=k| viewbox=l| encoding="text/html"| __proto__=m| color=n|\to\f| p='it"s'q| r=😀`.split('|');
const TEXTS =
  `one|two words| |\n|\r\n|\r|\t\f| lead|trail |\0|😀|\ud83d|\u00a0|&|&amp;|&amp|&#10;|&#13;|&#32;|&notit;|&#x1f600;|<|</|>
  |<!--|-->|<!-- c -->|<!DOCTYPE html>|<![CDATA[ x ]]>|<?x?>|</>|<a|<a b="|"|'|=|/`.split('|');

const [name, text] = [fc.constantFrom(...NAMES), fc.constantFrom(...TEXTS)];
const attributes = fc.array(fc.constantFrom(...ATTRIBUTES), { maxLength: 3 }).map((parts) => parts.join(''));
const piece = fc.oneof(
  name.map((name) => `<${name}>`),
  name.map((name) => `</${name}>`),
  fc.tuple(fc.constantFrom('<', '<', '</'), name, attributes).map((parts) => `${parts.join('')}>`),
  { arbitrary: text, weight: 3 },
);

test('the short cuts build the tree that parse5 builds, however broken the page', () => {
  const soup = fc.array(piece, { maxLength: 30, size: 'max' }).map((parts) => parts.join(''));
  fc.assert(fc.property(soup, expectSameTree), {
    seed: 1,
    numRuns: isFullSoak ? 3000 : 600,
  });
});

test.each([
  '<table>a b<tr> c d<td>e<p>f<li>g</table><b>h<i>i</b>j</i>',
  '<template><col>one two </template>',
  '<frameset>one two </frameset>three four </html>five six ',
  '<head> one two</head><pre>\n\nthree</pre><textarea>\r\nfour five</textarea></body> six seven',
  '<html a=1><body b=2><html a=3 c=4><body b=5 d=6>',
])('and so for %j', expectSameTree);

test('and for a page so long that parse5 lets go of its start', () => {
  expectSameTree('<p title="a &amp; 😀">one &lt; two\r\n<script>if (a < b) c("</p>")</script>'.repeat(2000));
});

test.skipIf(!hasSharedData || !isFullSoak)('and for saved pages', () => {
  for (const file of readdirSync(sharedData('pages')).filter((name) => name.endsWith('.html')))
    expectSameTree(decodeText(readFileSync(sharedData(`pages/${file}`)), 'text/html'));
});
