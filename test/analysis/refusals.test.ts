import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { worstTenMinutes } from '../../src/analysis/refusals.ts';
import { Collection } from '../../src/collection/collection.ts';
import { lastRun } from '../../src/collection/runs.ts';
import { cli, crawl, tempDir } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';

test('the worst ten minutes count refusals, and no private or broken page', async () => {
  const { dir } = await crawl({ seeds: [(await startSite({ '/': page('Home') })).origin] });
  using collection = Collection.openForWriting(dir, { create: false });
  const { db } = collection;
  const captures: [target: string, path: string, seconds: number, status: number, verdict: string, run?: number][] = [
    ['a', '/early', 0, 429, 'throttled'],
    ['a', '/1', 600, 200, 'challenge'],
    ['a', '/2', 700, 403, 'blocked'],
    ['a', '/3', 800, 403, 'client-error'],
    ['a', '/4', 1199, 503, 'server-error'],
    ['a', '/3', 2000, 200, 'ok'],
    ['a', '/4', 2000, 301, 'redirect'],
    ['a', '/private', 900, 403, 'client-error'],
    ['a', '/private', 5000, 200, 'ok', 2],
    ['a', '/withdrawn', 10, 200, 'ok'],
    ['a', '/withdrawn', 900, 403, 'client-error'],
    ['a', '/flaky', 900, 500, 'server-error'],
    ['a', '/flaky', 901, 200, 'ok'],
    ['b', '/1', 900, 429, 'throttled'],
    ['c', '/1', 900, 429, 'throttled', 2],
  ];
  for (const [index, [target, path, seconds, status, verdict, run = 1]] of captures.entries()) {
    db.run(
      `INSERT INTO captures (run_id, url, target, kind, time_ms, status, verdict, mime, bytes, file_id, offset, length)
      VALUES (?, ?, ?, 'page', ?, ?, ?, 'text/html', 0, 99, ?, 0)`,
      ...[run, `http://${target}${path}`, target, seconds * 1000, status, verdict, index],
    );
  }
  expect([...worstTenMinutes(db, 1).values()]).toEqual([
    { target: 'a', count: 4, fromMs: 600_000 },
    { target: 'b', count: 1, fromMs: 900_000 },
  ]);
});

test('the report shows them beside the budget that the flag gave', async () => {
  let hasRefused = false;
  const site = await startSite((path, _request, response) => {
    if (path !== '/') return undefined;
    if (hasRefused) return page('Home');
    hasRefused = true;
    response.writeHead(403, { 'Retry-After': '1' }).end();
    return null;
  });
  const [dir, path] = [join(tempDir(), 'crawl'), join(tempDir(), 'report.html')];
  expect(
    await cli('crawl', site.origin, '--out', dir, '--preset', 'own-site', '--refusal-budget', '900'),
  ).toMatchObject({ code: 0 });
  await cli('report', dir, path);
  expect(readFileSync(path, 'utf8')).toMatch(/Worst ten minutes<\/td><td>1 refusal from .*900 in ten minutes/s);
});

test('--refusal-budget takes none, and turns down what is no count', async () => {
  const [{ origin }, dir] = [await startSite({ '/': page('Home') }), join(tempDir(), 'crawl')];
  for (const text of ['0', '1.5', 'many']) {
    const result = await cli('crawl', origin, '--out', dir, '--refusal-budget', text);
    expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('--refusal-budget') });
  }
  await cli('crawl', origin, '--out', dir, '--rate', '10', '--refusal-budget', 'none');
  using collection = Collection.openForReading(dir);
  expect(lastRun(collection.db)?.config.refusalBudget).toBeNull();
});
