import { RE2JS } from 're2js';
import { expect, test } from 'vitest';
import { shapeOf } from '../../src/frontier/families/pattern.ts';
import { exclusionFor } from '../../src/protocol/families.ts';
import { compileUrlPattern } from '../../src/settings/pattern.ts';

/** Each row is of another family, and none is a special case of another. */
const FAMILIES = [
  ['/index.php?title=A&action=edit', '/index.php?action=edit&title=B%20C', '/index.php?title&action=edit&'],
  ['/index.php?title=A&action=history', '/index.php?action=history;title='],
  ['/index.php?title=Special:Log', '/index.php?title=Special%3ALog/a'],
  ['/wiki/Special:Log', '/wiki/Special%3aLog', '/wiki/Special:Log?'],
  ['/shop/list?tag[]=a&sort=1', '/shop/list?tag[]=a&sort=2&tag[]=b'],
  ['/shop/view?1234', '/shop/view?99'],
  ['/shop/odd?a+(b)|c?=1'],
  ['/news/2024/story.html', '/news/2025/%E7%B7%91%E8%8C%B6.html'],
  ['/notes/%E7%B7%91:a', '/notes/%E7%B7%91:b'],
  ['/deep/1/2/3/4/5/6/7', '/deep/1/2/3/4/5/6/7/8/9'],
  [`/many?${[...'bcdeghijklnuvw'].map((name) => `${name}=1`).join('&')}`],
];

test.each(['http://example.org', 'https://[::1]:8443'])(
  'an exclusion takes its family on %s, and no other',
  (origin) => {
    const all = FAMILIES.flat().map((path) => new URL(origin + path).href);
    for (const paths of FAMILIES) {
      const urls = paths.map((path) => new URL(origin + path).href);
      const source = exclusionFor(shapeOf(new URL(urls[0])).pattern);
      // The crawl tries it by RE2, and the window as JavaScript.
      for (const pattern of [compileUrlPattern(source), RE2JS.compile(source), new RegExp(source)])
        expect(
          all.filter((url) => pattern.test(url)),
          source,
        ).toEqual(urls);
    }
  },
);
