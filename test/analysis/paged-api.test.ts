import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { tableFromIPC } from '@uwdata/flechette';
import { readParquet } from 'parquet-wasm/node';
import { expect, onTestFinished, test } from 'vitest';
import { openCollection } from '../../src/index.ts';
import { cli, crawl, tempDir } from '../support/crawl.ts';
import { has } from '../support/needs.ts';
import { startSite } from '../support/site.ts';
import { providePackages } from '../support/software/installation.ts';

const json = (body: unknown, headers = {}) => ({
  headers: { 'Content-Type': 'application/json', ...headers },
  body: JSON.stringify(body),
});

test('an API is read to its last page, however it names the next, and no further', async () => {
  const LAST = 14;
  const styles: Record<string, (items: object[], next: string) => object> = {
    header: (items, next) => json(items, { Link: `</x?a=1,2>; rel="prev"; title="a, b", <${next}>; rel="next last"` }),
    django: (results, next) => json({ next: site.origin + next, previous: null, results }),
    hal: (items, href) => json({ _links: { next: { href } }, _embedded: { items } }),
    odata: (value, next) => json({ value, '@odata.nextLink': next }, { 'Content-Type': 'text/plain' }),
    links: (items, href) => json({ items, links: [{ rel: 'next', href }] }),
    large: (data, next) =>
      json(
        { data, pad: 'x'.repeat(70_000 * data.length), links: { next } },
        { 'Content-Type': 'application/vnd.api+json' },
      ),
  };
  const site = await startSite((path) => {
    if (path === '/cursor') return json({ next: 'abc123', next_page: 2, items: [{ next: '/item' }] });
    if (path === '/outside') return json({ next: 'http://elsewhere.invalid/2', items: [1] });
    const [, style = '', at = '0'] = /^\/api\/(\w+)\?format=json&action=list&after=(\d+)/.exec(path) ?? [];
    // It never stops naming a next page.
    return styles[style]?.(
      Number(at) < LAST ? [{ id: `${style} ${at}` }] : [],
      path.replace(/\d+$/, `${Number(at) + 1}`),
    );
  });
  const starts = Object.keys(styles).map((style) => `/api/${style}?format=json&action=list&after=0`);
  const { dir, urls } = await crawl({ seeds: [...starts, '/cursor', '/outside'].map((path) => site.origin + path) });
  const { stdout } = await cli('extract', dir, '--each=json:$..[?@.id]', '--field=id=json:$.id', '--format=jsonl');
  const expected = Object.keys(styles).flatMap((style) => Array.from({ length: LAST }, (_, at) => `${style} ${at}`));
  expect(stdout.match(/(?<="id":")[^"]+/g)?.sort()).toEqual(expected.sort());
  expect(site.paths()).toHaveLength(expected.length + starts.length + 2);
  expect((await urls('skipped')).map(({ url }) => url)).toEqual(['http://elsewhere.invalid/2']);
});

test('a next page may be a relative path', async () => {
  const site = await startSite((path) => json({ items: [path], next: path === '/api/' ? 'page/2' : 'a1/b2' }));
  await crawl({ seeds: [`${site.origin}/api/`] });
  expect(site.paths()).toEqual(['/api/', '/api/page/2']);
});

test('a page that has not changed is followed to the next one that it has gained', async () => {
  let last = 2;
  const site = await startSite((path, { headers }) => {
    const number = Number(/^\/api\/(\d)$/.exec(path)?.[1]);
    const reply = json([number], { ETag: '"same"', ...(number < last && { Link: `<${number + 1}>; rel=next` }) });
    return number ? { ...reply, status: headers['if-none-match'] ? 304 : 200 } : undefined;
  });
  const { dir, engine } = await crawl({ seeds: [`${site.origin}/api/1`] });
  await engine.request('close', {});
  last = 3;
  const { captures } = await crawl({ seeds: [`${site.origin}/api/1`] }, { dir });
  expect(
    captures
      .filter(({ run, kind }) => run === 2 && kind === 'page')
      .map(({ status }) => status)
      .sort(),
  ).toEqual([200, 304, 304]);
  const { stdout } = await cli('extract', dir, '--current', '--each=json:$[*]', '--field=id=json:$');
  expect(stdout.match(/\d(?=\r\n)/g)).toEqual(['1', '2', '3']);
});

test.runIf(has('sqlite3', providePackages(['sqlite3'], 'Reading SQLite output')))(
  'Parquet, SQLite and the library give the values with their types',
  async () => {
    const items = [
      {
        id: 1,
        name: 'Théière "=1"',
        price: '1.299,00 €',
        stock: true,
        tags: ['a', 'b'],
        day: '1 March 2026',
        mixed: 1,
      },
      { id: 2, name: null, price: 9.5, stock: false, tags: [], day: null, mixed: { a: 1 } },
    ];
    const site = await startSite({ '/api': json({ items }) });
    const { dir, captures } = await crawl({ seeds: [`${site.origin}/api`] });
    const timeMs = captures.find(({ kind }) => kind === 'page')?.timeMs ?? 0;
    const flags = [
      '--each=json:$.items[*]',
      ...Object.keys(items[0] ?? {}).map((name) => `--field=${name}=json:$.${name}`),
    ];
    const extract = (...more: string[]) =>
      cli('extract', dir, ...flags, '--type=price=number', '--type=day=date', ...more);
    const [parquet, sqlite] = [join(tempDir(), 'rows.parquet'), join(tempDir(), 'rows.db')];
    const page = { url: `${site.origin}/api`, time: new Date(timeMs).toISOString() };

    await extract('--out', parquet);
    const table = tableFromIPC(readParquet(readFileSync(parquet)).intoIPCStream(), { useDate: true, useBigInt: true });
    expect(table.toArray()).toEqual([
      { ...page, ...items[0], time: new Date(timeMs), id: 1n, price: 1299, day: new Date('2026-03-01'), mixed: '1' },
      { ...page, ...items[1], time: new Date(timeMs), id: 2n, mixed: '{"a":1}' },
    ]);

    await extract('--out', sqlite);
    const query = 'SELECT *, typeof(id) || typeof(price) AS types FROM rows';
    expect(JSON.parse(execFileSync('sqlite3', ['-json', sqlite, query], { encoding: 'utf8' }))).toEqual([
      {
        ...page,
        ...items[0],
        price: 1299,
        stock: 1,
        tags: '["a","b"]',
        day: '2026-03-01',
        mixed: '1',
        types: 'integerreal',
      },
      { ...page, ...items[1], stock: 0, tags: '[]', mixed: '{"a":1}', types: 'integerreal' },
    ]);
    expect((await extract('--field=URL=json:$.id', '--out', sqlite)).stderr).toContain('SQLite ignores letter case');

    const collection = openCollection(dir);
    onTestFinished(collection.close);
    const rows = collection.rows({
      match: /API/i,
      each: 'json:$.items',
      fields: { price: { select: 'price', type: 'number' } },
    });
    expect((await rows.next()).value).toEqual({ ...page, price: 1299 });
    await rows.return(null);
  },
);
