import { cpSync, readFileSync, renameSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { verifyPath } from '../../src/analysis/verify-path.ts';
import { Collection, DATABASE_NAME } from '../../src/collection/collection.ts';
import { closeOpenFile, listFiles, readTail } from '../../src/collection/repair.ts';
import { cli, crawl, startCli, tempDir, testEngine, until, warcsIn } from '../support/crawl.ts';
import { isFullSoak } from '../support/needs.ts';
import { startSite, tree } from '../support/site.ts';

async function resume(dir: string) {
  const run = testEngine();
  await run.engine.request('open', { dir });
  await run.engine.request('resume', { config: { maxPages: null } });
  const summary = await run.ended();
  const { targets } = await run.engine.request('snapshot', {});
  return { summary, targets, log: (await run.decisions()).map(({ text }) => text).join('\n') };
}

async function finishedCrawl(pages: number) {
  const site = await startSite(tree(pages));
  const { dir, engine, captures } = await crawl({ seeds: [`${site.origin}/0`], order: 'dfs', concurrency: 1 });
  await engine.request('close', {});
  return { site, dir, captures, file: warcsIn(dir)[0] as string };
}

test('an open file that is cut at any byte past its synced offset is repaired', async () => {
  const { dir, file, captures } = await finishedCrawl(2);
  const bytes = readFileSync(file);
  const [synced, last] = captures.slice(-2).map(({ offset, length }) => offset + length) as [number, number];
  const collection = Collection.openForWriting(dir, { create: false });
  collection.db.run('UPDATE files SET indexed_bytes = ?', synced);
  collection.db.run('DELETE FROM captures WHERE offset >= ?', synced);
  const sizes = Array.from({ length: bytes.length - synced + 1 }, (_, index) => synced + index);
  const isNearEdge = (size: number) => [synced, last, bytes.length].some((edge) => Math.abs(size - edge) <= 20);
  for (const size of sizes.filter((size) => isFullSoak || isNearEdge(size) || size % 37 === 0)) {
    renameSync(file, `${file}.open`);
    writeFileSync(`${file}.open`, bytes.subarray(0, size));
    const [row] = listFiles(collection);
    const tail = await readTail(collection, row);
    expect(tail?.unindexed).toHaveLength(Number(size >= last));
    // Closing syncs, so it is tried at only some of the sizes.
    if (size % 16 !== 0) {
      expect(gunzipSync(bytes.subarray(0, tail.endOffset)).toString()).toMatch(/\r\n\r\n$/);
      expect(tail.endOffset).toBeGreaterThanOrEqual(size >= last ? last : synced);
      renameSync(`${file}.open`, file);
      continue;
    }
    await closeOpenFile(collection, { ...row, indexedBytes: tail.endOffset });
    expect(gunzipSync(readFileSync(file)).toString()).toMatch(/\r\n\r\n$/);
    expect(statSync(file).size).toBeGreaterThanOrEqual(size >= last ? last : synced);
  }
  collection.close();
});

test.each([
  ['its last record', 0],
  ['its last response', 1],
])(
  'a closed file that is torn in %s is reported and left as it is, and its lost page is fetched again',
  async (_name, refetches) => {
    const { site, dir, file, captures } = await finishedCrawl(3);
    const { offset = 0, length = 0 } = captures.at(-1) ?? {};
    truncateSync(file, (refetches ? offset + length : statSync(file).size) - 12);
    expect((await verifyPath(dir)).problems).toMatchObject([{ file: basename(file) }]);
    const bytes = readFileSync(file);
    const { summary, log } = await resume(dir);
    expect(log).toContain('the file ends in the middle of this record');
    expect([summary.saved, site.paths().length]).toEqual([3, 3 + refetches]);
    expect(readFileSync(file)).toEqual(bytes);
    expect((await verifyPath(dir)).problems).toMatchObject([{ file: basename(file) }]);
  },
);

test('commits that a power cut rolled back are rebuilt from the WARC file', async () => {
  const [pages, dir, before] = [tree(40), tempDir(), tempDir()];
  let isHeld = true;
  const site = await startSite(async (path) => {
    if (path === '/1' || path === '/2') await until(() => !isHeld);
    return pages(path);
  });
  const { result } = startCli('crawl', `${site.origin}/0`, '--out', dir, '--preset=own-site');
  await until(() => site.paths().length === 3);
  const names = [DATABASE_NAME, `${DATABASE_NAME}-wal`];
  for (const name of names) cpSync(join(dir, name), join(before, name));
  isHeld = false;
  await result;
  for (const name of names) cpSync(join(before, name), join(dir, name));
  const { summary, log } = await resume(dir);
  expect(log).toMatch(/Recovered 39 captures/);
  expect([summary.saved, site.paths().length]).toEqual([40, 40]);
});

test('a refusal that was written but never committed still spends from the budget', async () => {
  const [dir, before] = [tempDir(), tempDir()];
  let isHeld = true;
  const site = await startSite(async (path) => {
    if (path !== '/') return undefined;
    await until(() => !isHeld);
    return { status: 429, headers: { 'Retry-After': '86400' } };
  });
  const { result } = startCli('crawl', site.origin, '--out', dir, '--preset=own-site', '--refusal-budget=4');
  await until(() => site.paths().length === 1);
  const names = [DATABASE_NAME, `${DATABASE_NAME}-wal`];
  for (const name of names) cpSync(join(dir, name), join(before, name));
  isHeld = false;
  await result;
  for (const name of names) cpSync(join(before, name), join(dir, name));
  const { log, targets } = await resume(dir);
  expect(log).toMatch(/Recovered 1 capture/);
  expect(targets).toMatchObject([{ refusalsLeft: 3 }]);
});

test('a second writer is refused, readers work, and a dead writer holds no lock', async () => {
  const [pages, dir] = [tree(7), tempDir()];
  let isHeld = true;
  const site = await startSite((path) => (path === '/2' && isHeld ? null : pages(path)));
  const { child, result } = startCli('crawl', `${site.origin}/0`, '--out', dir, '--preset=own-site');
  await until(() => site.paths().length === 5);
  expect(await cli('crawl', site.origin, '--out', dir)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('another Andante'),
  });
  expect((await cli('ls', dir)).stdout).toContain(`${site.origin}/1\n`);
  expect((await cli('cat', dir, `${site.origin}/1`)).stdout).toBe(pages('/1'));
  expect((await cli('verify', dir)).code).toBe(0);
  const [open = ''] = warcsIn(dir);
  expect(open).toMatch(/\.open$/);
  child.kill('SIGKILL');
  await result;
  isHeld = false;
  const bytes = readFileSync(open);
  expect((await resume(dir)).summary.saved).toBe(7);
  expect(readFileSync(open.replace(/\.open$/, ''))).toEqual(bytes);
});

test.skipIf(process.platform === 'win32')('requests that time out while the machine sleeps cost nothing', async () => {
  const [pages, dir] = [tree(3), tempDir()];
  let isAsleep = true;
  const site = await startSite((path) => (path === '/0' && isAsleep ? null : pages(path)));
  writeFileSync(join(dir, 'c.yaml'), 'maxAttempts: 1\nheaderTimeoutSeconds: 3\npreset: own-site');
  const { child, result } = startCli(
    'crawl',
    `${site.origin}/0`,
    '--out',
    dir,
    '--config',
    join(dir, 'c.yaml'),
    '--json',
  );
  await until(() => site.paths().length === 1);
  child.kill('SIGSTOP');
  await sleep(5500);
  isAsleep = false;
  child.kill('SIGCONT');
  expect(JSON.parse((await result).stdout)).toMatchObject({ saved: 3, failed: 0 });
});
