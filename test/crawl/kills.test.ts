import { readFileSync, watch } from 'node:fs';
import { constants, gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { capturesIn, cli, startCli, tempDir, warcsIn } from '../support/crawl.ts';
import { isFullSoak } from '../support/needs.ts';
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

const KILLS = isFullSoak ? 50 : 3;

test(`${KILLS} kills lose no page and repeat none that was archived`, { timeout: 300_000 }, async () => {
  const [PAGES, random, dir] = [isFullSoak ? 900 : 80, seededRandom(7), tempDir()];
  const pages = tree(PAGES);
  let onRequest = () => {};
  const site = await startSite((path) => {
    onRequest();
    return pages(path);
  });
  let archived = new Set<string | undefined>();
  const repeatsSince = (hit: number) => site.hits.slice(hit).filter(({ path }) => archived.has(path));
  const first = ['crawl', `${site.origin}/0`, '--out', dir, '--preset=own-site', '--concurrency=3', '--warc-size=12k'];
  for (let kill = 0; kill < KILLS; kill++) {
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
