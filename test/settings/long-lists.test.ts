import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readSeeds, SeedReader } from '../../src/settings/seeds.ts';
import { decodeTextFile, decodeTextPieces } from '../../src/settings/text-file.ts';
import { cli, tempDir } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';

const rows = (count: number, row: (number: number) => string) =>
  Array.from({ length: count }, (_, number) => row(number));
const LISTS = [
  rows(1500, (number) =>
    number % 700 === 699 ? `https://a.org/${number},https://b:c@d.org/` : `https://example.org/${number}`,
  ),
  ['My sites', ...rows(1500, (number) => (number % 97 === 0 ? 'not an address' : `example.org/é/${number}`))],
  [
    'note;url',
    ...rows(
      900,
      (number) =>
        `"Two lines,\nsee other.example/${number}";${number % 89 === 0 ? '' : `https://example.org/${number}`}`,
    ),
  ],
  [
    '<urlset>',
    ...rows(900, (number) => `<url><loc>\n${number % 89 ? 'https' : 'ftp'}://example.org/${number}</loc></url>`),
    '</urlset>',
  ],
];

test('a list that is read in pieces gives what it gives when it is read whole', async () => {
  const cases = fc.record({
    lines: fc.constantFrom(...LISTS),
    lineEnd: fc.constantFrom('\n', '\r\n', '\r'),
    encoding: fc.constantFrom('utf8', 'latin1', 'utf16le'),
    chunkBytes: fc.integer({ min: 50, max: 3000 }),
  });
  const property = fc.asyncProperty(cases, async ({ lines, lineEnd, encoding, chunkBytes }) => {
    const bytes = Buffer.from((encoding === 'latin1' ? '' : '\uFEFF') + lines.join(lineEnd), encoding);
    async function* chunks() {
      // Each in a turn of its own, as from a file, since a stream joins chunks that come together.
      for (let at = 0; at < bytes.length; at += chunkBytes) yield await nextTurn(bytes.subarray(at, at + chunkBytes));
    }
    const [reader, pieces] = [new SeedReader(), []];
    for await (const { text, isLast } of decodeTextPieces(chunks(), 8000)) pieces.push(reader.read(text, isLast));
    expect(pieces.length).toBeGreaterThan(1);
    const joined = { urls: pieces.flatMap(({ urls }) => urls), problems: pieces.flatMap(({ problems }) => problems) };
    expect(joined).toEqual(await readSeeds(decodeTextFile(bytes)));
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test('a pasted list of several pieces has each URL once, and its lines counted through', async () => {
  const urls = rows(12_000, (number) => `https://example.org/${'long'.repeat(20)}/${number}`);
  const list = await readSeeds([...urls, 'ftp://example.org/', urls[0]].join('\r\n'));
  expect(list.urls.join() === urls.join()).toBe(true);
  expect(list.problems).toMatchObject([{ line: 12_001, text: 'ftp://example.org/' }]);
});

test('every seed of a list of several pieces is queued once, also in the next run', async () => {
  const site = await startSite((path) => (path === '/robots.txt' ? undefined : page(path)));
  const [list, dir] = [join(tempDir(), 'seeds.txt'), join(tempDir(), 'crawl')];
  const urls = rows(12_000, (number) => `${site.origin}/${'a-long-path'.repeat(18)}/${number}`);
  writeFileSync(list, [...urls, urls[0]].join('\n'));
  expect((await cli('seeds', list)).stdout).toBe(`${urls.join('\n')}\n`);
  for (const flags of [['--seeds', list, '--preset', 'own-site', '--max-pages', '1'], []]) {
    expect(JSON.parse((await cli('crawl', '--out', dir, '--json', ...flags)).stdout)).toMatchObject({
      saved: 1,
      queued: 11_999,
    });
  }
});
