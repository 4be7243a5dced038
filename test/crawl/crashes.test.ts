import { cpSync, readFileSync, renameSync, statSync, truncateSync, watch, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { constants, gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { verifyPath } from '../../src/analysis/verify-path.ts';
import { Collection, DATABASE_NAME } from '../../src/collection/collection.ts';
import { closeOpenFile, listFiles, readTail } from '../../src/collection/repair.ts';
import { capturesIn, cli, crawl, startCli, tempDir, testEngine, until, warcsIn } from '../support/crawl.ts';
import { seededRandom } from '../support/random.ts';
import { startSite, tree } from '../support/site.ts';

/** The paths whose responses are whole on disk, read without repairing anything or using our own reader. */
function archivedPaths(dir: string) {
  const text = warcsIn(dir).map((file) =>
    gunzipSync(readFileSync(file), { finishFlush: constants.Z_SYNC_FLUSH }).toString(),
  );
  // A response counts once another record follows it, which proves that its gzip member was closed.
  const records = text.flatMap((file) => file.split('WARC/1.1\r\n').slice(0, -1));
  const responses = records.filter((record) => record.startsWith('WARC-Type: response'));
  return new Set(responses.map((record) => /WARC-Target-URI: http:\/\/[^/]+(\S+)/.exec(record)?.[1]));
}

test('fifty kills lose no page and repeat none that was archived', { timeout: 300_000 }, async () => {
  const [PAGES, random, dir] = [900, seededRandom(7), tempDir()];
  const pages = tree(PAGES);
  let onRequest = () => {};
  const site = await startSite((path) => {
    onRequest();
    return pages(path);
  });
  let archived = new Set<string | undefined>();
  const repeatsSince = (hit: number) => site.hits.slice(hit).filter(({ path }) => archived.has(path));
  const first = ['crawl', `${site.origin}/0`, '--out', dir, '--preset=own-site', '--concurrency=3', '--warc-size=12k'];
  for (let kill = 0; kill < 50; kill++) {
    const hitsBefore = site.hits.length;
    const { child, result } = startCli(...(kill === 0 ? first : ['resume', dir]));
    const [requests, delayMs] = [1 + Math.floor(random() * 10), random() * 8];
    // Every third kill comes as a file is renamed or created, which is in the middle of a rollover.
    const watcher = watch(dir, (event, name) => {
      if (event === 'rename' && name?.endsWith('.open') && site.hits.length > hitsBefore + 6) child.kill('SIGKILL');
    });
    if (kill % 3 !== 2) watcher.close();
    onRequest = () => {
      if (site.hits.length - hitsBefore !== (kill % 3 === 2 ? 25 : requests)) return;
      setTimeout(() => child.kill('SIGKILL'), delayMs);
    };
    const { code, stderr } = await result;
    watcher.close();
    expect(code, stderr).toBeNull();
    expect(repeatsSince(hitsBefore)).toEqual([]);
    archived = archivedPaths(dir);
  }
  onRequest = () => {};
  const hitsBefore = site.hits.length;
  const last = await cli('resume', dir, '--json');
  expect(JSON.parse(last.stdout)).toMatchObject({ endReason: 'done', saved: PAGES, failed: 0 });
  expect(repeatsSince(hitsBefore)).toEqual([]);
  expect(capturesIn(dir).filter(({ kind }) => kind === 'page')).toHaveLength(PAGES);
  expect(warcsIn(dir).filter((file) => file.endsWith('.open'))).toEqual([]);
  expect((await cli('verify', dir)).code).toBe(0);
});

async function resume(dir: string) {
  const run = testEngine();
  await run.engine.request('open', { dir });
  await run.engine.request('resume', { config: { maxPages: null } });
  return { summary: await run.ended(), log: (await run.decisions()).map(({ text }) => text).join('\n') };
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
  for (let size = synced; size <= bytes.length; size++) {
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

test('a second writer is refused, readers work, and a dead writer holds no lock', async () => {
  const [pages, dir] = [tree(7), tempDir()];
  let isHeld = true;
  const site = await startSite((path) => (path === '/2' && isHeld ? null : pages(path)));
  const { child, result } = startCli('crawl', `${site.origin}/0`, '--out', dir, '--preset=own-site');
  await until(() => site.paths().length === 5);
  expect(await cli('resume', dir)).toMatchObject({ code: 1, stderr: expect.stringContaining('another Andante') });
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
