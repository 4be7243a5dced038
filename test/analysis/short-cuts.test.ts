// Extraction and indexing take short cuts, which must give what the long way gives.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { selectInside } from '../../src/analysis/extract/select.ts';
import { indexableText, termsOf } from '../../src/collection/search/tokens.ts';
import { parseTree } from '../../src/inspect/tree.ts';

const soup = (pieces: string[], maxLength: number) =>
  fc.array(fc.constantFrom(...pieces), { maxLength, size: 'max' }).map((parts) => parts.join(''));

test('a selector finds what cheerio finds, in a page and in each of its elements', () => {
  const page = soup(
    '<p>|</p>|<b class="x y">|</b>|<li id=x>|<a href="u">|<table>|<td>|</table>|<template>|</template>|<script>s</script>|<svg>|t|<!---->'.split(
      '|',
    ),
    25,
  );
  const step = fc.constantFrom(
    ...'p B * li td tbody script template .x #x b.y [href] a[href="u"] [class~=y] :empty :root li:first-child p:last-of-type :nth-child(2) :not(p) :has(b) :has(+li) :is(p,b) :contains(t) p:first li:eq(1) :not(:last) :scope'.split(
      ' ',
    ),
  );
  const selector = fc
    .tuple(
      fc.constantFrom('', '', '> ', '+ '),
      step,
      fc.array(fc.tuple(fc.constantFrom(' ', ' > ', ' + ', ' ~ ', ', ', ', > '), step), { maxLength: 2 }),
    )
    .map((parts) => parts.flat(2).join(''));
  let compared = 0;
  fc.assert(
    fc.property(page, selector, (html, selector) => {
      const $ = parseTree(html, { maxDepth: 500, maxElements: 1000 });
      const all = [$.root()[0], ...$('*')];
      const numbers = (elements) => elements.map((element) => all.indexOf(element)).join();
      for (const scope of all) {
        const found = selectInside(scope, selector, Infinity);
        if (!found) return;
        expect(numbers(found)).toBe(numbers($(scope).find(selector).toArray()));
        expect(numbers(selectInside(scope, selector, 2))).toBe(numbers(found.slice(0, 2)));
        compared += found.length;
      }
    }),
    { seed: 1, numRuns: 400 },
  );
  expect(compared).toBeGreaterThan(200);
});

test('SQLite is given the terms that a query is cut into', () => {
  const text = soup([...' \n\0_-.=¶éßЖ日本のก한😀①\u0301\u0338\u00ad\u200b\u00a0', 'Word', 'x1', 'n'.repeat(100)], 20);
  // As SQLite's `ascii` tokenizer reads.
  const asIndexed = (text: string) =>
    (text.match(/[a-zA-Z\d\x80-\uffff]+/g) ?? []).map((term) =>
      term.replace(/[A-Z]/g, (letter) => letter.toLowerCase()),
    );
  fc.assert(
    fc.property(text, (text) => {
      expect(indexableText(text)).not.toContain('\0');
      expect(asIndexed(indexableText(text))).toEqual(asIndexed(termsOf(text).join(' ')));
    }),
    { seed: 1, numRuns: 2000 },
  );
});
