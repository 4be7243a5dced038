import { readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { SUSPECT } from '../../src/capture/suspect-pages.ts';
import { DATABASE_NAME } from '../../src/collection/collection.ts';
import { contents, output, revisitableSite } from '../archive/support.ts';
import { capturesIn, cli, crawl, tempDir, warcsIn } from '../support/crawl.ts';
import { page, startSite, tree } from '../support/site.ts';

const overwrite = (from: number, to?: number) => (path: string) =>
  writeFileSync(path, readFileSync(path).fill(0x55, from, to));

test('the index is the same whether the database was there, deleted or corrupted', async () => {
  const paths = Array.from({ length: 12 }, (_, index) => `/p${index}`);
  let count = 0;
  const site: Awaited<ReturnType<typeof startSite>> = await startSite((path, request) => {
    if (path === '/robots.txt') return undefined;
    if (/^\/p[456]$/.test(path) && ++count <= 3)
      return `<title>Hmm</title><p>The elves are napping. Ticket ${900_000 + count}f.</p>`;
    if (path === '/p11' && site.paths().filter((other) => other === path).length === 1) return page('Very busy');
    if (request.headers['if-none-match']) return { status: 304 };
    return { headers: path === '/p1' ? {} : { ETag: '"1"' }, body: path === '/' ? page('home', ...paths) : page(path) };
  });
  const targets = { '127.0.0.1': { rules: [{ type: 'forbid-text' as const, value: 'Very busy' }] } };
  const first = await crawl({
    seeds: [site.origin],
    concurrency: 1,
    mode: 'fixed',
    maxRate: 20,
    burst: 1,
    warcSize: 9000,
    targets,
  });
  const { dir, engine } = await crawl({ seeds: [site.origin] }, { dir: first.dir });
  await Promise.all([engine, first.engine].map((each) => each.request('close', {})));
  const reasons = first.captures.filter(({ verdict }) => verdict !== 'ok').map(({ reason }) => reason);
  expect(reasons).toEqual(expect.arrayContaining([SUSPECT.reason, expect.stringContaining('Very busy')]));
  const [listed, bodies] = [await output('ls', dir, '--json'), await contents(dir)];
  for (const harm of [() => {}, rmSync, overwrite(0, 100), overwrite(4096), overwrite(200, 4096)]) {
    harm(join(dir, DATABASE_NAME));
    await output('reindex', dir);
    expect(await output('ls', dir, '--json')).toBe(listed);
    expect(await contents(dir)).toEqual(bodies);
  }
  expect(JSON.parse(await output('crawl', '--out', dir, '--json'))).toMatchObject({ run: 3, saved: 13 });
  await output('verify', dir);
});

test('a run whose database was lost resumes without fetching any page again', async () => {
  const [site, dir] = [await startSite(tree(30)), join(tempDir(), 'imported-cars')];
  await output('crawl', `${site.origin}/0`, '--out', dir, '--preset=own-site', '--max-pages=10');
  rmSync(join(dir, DATABASE_NAME));
  expect(await cli('ls', dir)).toMatchObject({ code: 2, stderr: expect.stringContaining('andante reindex') });
  await output('reindex', dir);
  expect(JSON.parse(await output('resume', dir, '--max-pages=100', '--json'))).toMatchObject({ run: 1, saved: 30 });
  expect(site.paths()).toHaveLength(30);
});

test('damage early in an open file costs one record, and a revisit without its original is not good', async () => {
  const [site, dir] = [await revisitableSite({ '/': page('Home', '/a'), '/a': page('A') }), tempDir()];
  await output('crawl', site.origin, '--out', dir, '--preset=own-site');
  await output('crawl', '--out', dir);
  const home = capturesIn(dir).find(({ url }) => url === `${site.origin}/`);
  const [file = '', offset = 0] = [warcsIn(dir)[0], home?.offset];
  overwrite(offset + 50, offset + 60)(file);
  renameSync(file, `${file}.open`);
  rmSync(join(dir, DATABASE_NAME));
  expect(await cli('reindex', dir)).toMatchObject({ code: 1, stderr: expect.stringContaining(`offset ${offset}`) });
  expect(await output('ls', dir)).toBe(`${site.origin}/a\n`);
  expect(await contents(dir)).toHaveLength(2);
});
