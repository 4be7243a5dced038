import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { runJob } from '../../src/engine/jobs.ts';
import { contents, output } from '../archive/support.ts';
import { capturesIn, cli, crawl, startCli, tempDir, until, warcsIn } from '../support/crawl.ts';
import { startSite, tree } from '../support/site.ts';
import { folderOf, recordsOf, SITE, warcinfo } from './worker-files.ts';

const merge = (dir: string, ...paths: string[]) => runJob(dir, { type: 'import', paths });
const facts = (dir: string) =>
  capturesIn(dir).map(({ url, verdict, exit, country }) => `${url.slice(SITE.length)} ${verdict} ${exit} ${country}`);
const countRecords = (dir: string, type: string) =>
  warcsIn(dir).reduce(
    (sum, path) => sum + gunzipSync(readFileSync(path)).toString().split(`WARC-Type: ${type}`).length - 1,
    0,
  );

test('a file that is imported again and again as it grows gives each record once', async () => {
  const [first, second] = [await recordsOf('/1', 'One', 'berlin de'), await recordsOf('/2', 'Two', 'boston us')];
  const records = [warcinfo(), ...first.all, ...second.all, first.relabel];
  const [worker, dir] = [tempDir(), tempDir()];
  for (const [index, record] of records.entries()) {
    for (const tail of [record.subarray(0, 0), record.subarray(0, 25), record]) {
      folderOf({ 'w.warc.gz.open': [...records.slice(0, index), tail] }, worker);
      expect((await merge(dir, worker)).problems).toEqual([]);
    }
  }
  const expected = ['/1 suspect berlin de', '/2 ok boston us'];
  expect(facts(dir)).toEqual(expected);
  expect(['request', 'response'].map((type) => countRecords(dir, type))).toEqual([2, 2]);

  const files = warcsIn(dir);
  await merge(dir, worker, folderOf({ 'older-copy.warc.gz': records.slice(0, -1) }));
  expect(warcsIn(dir)).toEqual(files);
  await runJob(dir, { type: 'reindex' });
  expect(facts(dir)).toEqual(expected);
});

test('files of the same name merge, and a verdict in a later file counts', async () => {
  const [first, second] = [await recordsOf('/1', 'One', 'berlin de'), await recordsOf('/2', 'Two', 'direct')];
  const dir = tempDir();
  await merge(
    dir,
    folderOf({ 'w-1.warc.gz': [warcinfo(), ...first.all], 'w-2.warc.gz': [warcinfo(), first.relabel] }),
    folderOf({ 'w-1.warc.gz': [warcinfo(), ...second.all] }),
  );
  expect(facts(dir)).toEqual(['/1 suspect berlin de', '/2 ok direct null']);
});

test('damage is still named in a closed file, and before the tail of an open one', async () => {
  const { all } = await recordsOf('/1', 'One', 'direct');
  const cut = warcinfo().subarray(0, 40);
  const worker = folderOf({ 'a.warc.gz': [warcinfo(), cut], 'b.warc.gz.open': [warcinfo(), cut, ...all] });
  const { problems } = await merge(tempDir(), worker);
  expect(problems).toEqual([expect.stringContaining('a.warc.gz'), expect.stringContaining('b.warc.gz.open')]);
});

test('a folder without WARC files is refused before a collection is made', async () => {
  const dir = join(tempDir(), 'merged');
  const { code, stderr } = await cli('import', dir, tempDir());
  expect([code, existsSync(dir)]).toEqual([2, false]);
  expect(stderr).toContain('nor a folder with WARC files');
});

test('a killed crawl and a finished one merge into a collection that every command reads', async () => {
  const [slow, quick] = [await startSite(tree(60)), await startSite(tree(5))];
  const [killed, dir] = [join(tempDir(), 'crawl'), tempDir()];
  const { child, result } = startCli('crawl', `${slow.origin}/0`, '--out', killed, '--rate', '40', '--max-rate', '40');
  await until(() => slow.paths().length >= 20);
  child.kill('SIGKILL');
  await result;
  const finished = await crawl({ seeds: [`${quick.origin}/0`] });
  expect(warcsIn(killed)[0]).toMatch(/\.open$/);
  await output('import', dir, killed, finished.dir);

  await output('resume', killed, '--rate', '500', '--max-rate', '500');
  await output('import', dir, killed, finished.dir);
  const kinds = (...dirs: string[]) =>
    dirs
      .flatMap((each) => capturesIn(each).map(({ url, timeMs, kind, verdict }) => [url, timeMs, kind, verdict].join()))
      .sort();
  expect(kinds(dir)).toEqual(kinds(killed, finished.dir));
  expect(await contents(dir)).toEqual([...(await contents(killed)), ...(await contents(finished.dir))].sort());

  rmSync(killed, { recursive: true });
  expect((await output('ls', dir)).trim().split('\n')).toHaveLength(65);
  expect(await output('verify', dir)).toMatch(/^OK/);
  expect(await output('cat', dir, `${slow.origin}/59`)).toContain('Page 59');
  expect(await output('search', dir, '"called Page 42"')).toContain(`${slow.origin}/42`);
  expect(await output('extract', dir, '--field', 'title=h1')).toContain('Page 59');
});
