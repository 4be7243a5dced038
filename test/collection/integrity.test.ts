import { spawnSync } from 'node:child_process';
import {
  appendFileSync,
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { basename, join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { newRecordId, smallRecord } from '../../src/archive/records.ts';
import { Collection, DATABASE_NAME } from '../../src/collection/collection.ts';
import { Database } from '../../src/collection/database.ts';
import { folderWarning, isDiskFull } from '../../src/collection/disk.ts';
import { setRetentionDays } from '../../src/collection/prune/retention.ts';
import { runJob, runMaintenance } from '../../src/engine/jobs.ts';
import { needsMaintenance } from '../../src/engine/reader.ts';
import { openCollection } from '../../src/index.ts';
import { newPartPath } from '../../src/system/files.ts';
import { contents, filesHolding, foreignRecord, output, shown, warcBytes } from '../archive/support.ts';
import { CLI, capturesIn, cli, crawl, startCrawl, tempDir, testEngine, warcsIn } from '../support/crawl.ts';
import { disk, diskError } from '../support/faults.ts';
import { page, startSite, tree } from '../support/site.ts';

vi.mock('node:fs', async (original) => (await import('../support/faults.ts')).faultyFs(await original()));
vi.mock('node:fs/promises', async (original) =>
  (await import('../support/faults.ts')).faultyPromises(await original()),
);
afterEach(() => {
  disk.before = null;
});

const DAY_MS = 86_400_000;
const byPattern = (match: string) => ({ type: 'prune', pruning: { olderThanDays: null, match } }) as const;
const problemsOf = async (dir: string) => (await runJob(dir, { type: 'verify' })).problems.join('\n');

async function crawled(pages: number, config = {}) {
  const site = await startSite(tree(pages));
  const { dir, engine } = await crawl({ seeds: [`${site.origin}/0`], ...config });
  await engine.request('close', {});
  return { site, dir, file: warcsIn(dir)[0] as string, all: await contents(dir) };
}

async function setPolicy(dir: string, days: number | null) {
  const collection = Collection.openForWriting(dir, { create: false });
  await setRetentionDays(collection, days).finally(() => collection.close());
}

/** One file with an old secret and an old page, and another with a recent revisit of that page. */
async function aged() {
  const [dir, source, oldMs] = [tempDir(), tempDir(), Date.now() - 40 * DAY_MS];
  const old = ['Zanzibar', 'Calm'].map((title) =>
    foreignRecord(`http://a.test/${title}`, oldMs, '200 OK', page(title)),
  );
  writeFileSync(join(source, 'a.warc.gz'), Buffer.concat(old));
  writeFileSync(
    join(source, 'b.warc.gz'),
    foreignRecord('http://a.test/Calm', Date.now(), '200 OK', page('Calm'), 'revisit'),
  );
  await runJob(dir, { type: 'import', paths: [source] });
  await setPolicy(dir, 30);
  return { dir, source };
}

test.each(['/\\d*[02468]$', '/(1[5-9]|2\\d)$'])(
  'a file put back after pruning %s is indexed again, not cut',
  async (match) => {
    const { dir, file, all } = await crawled(30, { concurrency: 1 });
    const bytes = readFileSync(file);
    expect((await runJob(dir, byPattern(match))).message).toContain('Deleted 15 captures');
    writeFileSync(file, bytes);
    expect(await problemsOf(dir)).toContain('andante reindex');
    expect((await output('ls', dir)).trim().split('\n')).toHaveLength(30);
    await runMaintenance(dir, Date.now());
    expect(readFileSync(file).equals(bytes)).toBe(true);
    expect([await contents(dir), await problemsOf(dir)]).toEqual([all, '']);
  },
);

test.each(['rename', 'write', 'sync'])(
  'a prune whose %s fails hides its pages, and is finished with the right count',
  async (failing) => {
    const { dir, all } = await crawled(30, { warcSize: 20_000 });
    const kept = all.filter((line) => !/^\S+[02468] /.test(line));
    let renamed = 0;
    disk.before = (operation) => {
      if (operation === failing && renamed > 0) throw diskError('ENOSPC');
      if (operation === 'rename') renamed++;
    };
    await expect(runJob(dir, byPattern('[02468]$'))).rejects.toThrow(/could not be finished/);
    await expect(runJob(dir, byPattern('/1$'))).rejects.toThrow(/could not be finished/);
    expect(await shown(dir)).toEqual({ lines: kept, gaps: [] });
    disk.before = null;
    const [exported, again] = [join(tempDir(), 'a.wacz'), tempDir()];
    await runJob(dir, { type: 'export', path: exported });
    await runJob(again, { type: 'import', paths: [exported] });
    expect(await contents(again)).toEqual(kept);
    expect((await runMaintenance(dir, Date.now())).at(-1)?.text).toContain('Deleted 15 captures');
    expect([await contents(dir), await problemsOf(dir)]).toEqual([kept, '']);
  },
);

test('readers leave a torn tail alone, a writer keeps it aside, and a prune takes it with its page', async () => {
  const { site, dir, file, all } = await crawled(3);
  const whole = readFileSync(file);
  const url = `${site.origin}/secret`;
  const request = smallRecord(
    [
      ['WARC-Type', 'request'],
      ['WARC-Target-URI', url],
    ],
    Buffer.from('GET /secret'),
  );
  const torn = Buffer.concat([request, foreignRecord(url, 1, '200 OK', page('Zanzibar')).subarray(0, -20)]);
  renameSync(file, `${file}.open`);
  appendFileSync(`${file}.open`, torn);
  const before = warcBytes(dir);
  const opened = openCollection(dir);
  let count = 0;
  for await (const _page of opened.pages()) count++;
  opened.close();
  await runJob(dir, { type: 'export', path: join(tempDir(), 'a.wacz') });
  expect([count, await shown(dir), warcBytes(dir)]).toEqual([3, { lines: all, gaps: [] }, before]);

  expect((await runMaintenance(dir, Date.now()))[0]?.text).toContain('torn record');
  const [aside = ''] = filesHolding(dir, 'Zanzibar');
  expect([readFileSync(file), readFileSync(join(dir, aside))]).toEqual([whole, torn]);
  await runJob(dir, byPattern('/1$'));
  expect(filesHolding(dir, 'Zanzibar')).toEqual([aside]);
  await runJob(dir, byPattern('/secret'));
  expect(filesHolding(dir, 'Zanzibar')).toEqual([]);
});

test('a copy made during a crawl and again after it has each capture once', async () => {
  const { dir, file, all } = await crawled(5);
  writeFileSync(`${file}.open`, readFileSync(file).subarray(0, 3000));
  await runMaintenance(dir, Date.now());
  expect([warcsIn(dir), await contents(dir)]).toEqual([[file], all]);
});

test.each([
  ['deleted', (path: string) => rmSync(path)],
  ['emptied', (path: string) => writeFileSync(path, '')],
])('with the database %s, readers and verify say so and a writer indexes the files', async (_name, harm) => {
  const { dir, all } = await crawled(6);
  harm(join(dir, DATABASE_NAME));
  expect((await cli('ls', dir)).stderr).toContain(`andante reindex ${dir}`);
  const exported = await cli('export', dir, join(tempDir(), 'a.wacz'));
  expect([exported.code > 0, exported.stderr]).toEqual([true, expect.stringContaining('andante reindex')]);
  expect(await problemsOf(dir)).toContain(`andante reindex ${dir}`);
  expect(await output('prune', dir, '--match=/5$', '--yes')).toContain('Deleted 1 capture ');
  expect(filesHolding(dir, 'Page 5')).toEqual([]);
  expect([await contents(dir), await problemsOf(dir)]).toEqual([all.filter((line) => !line.includes('Page 5')), '']);
});

test('verify fails on a damaged database, which the window can have rebuilt on opening', async () => {
  const { dir, all } = await crawled(6);
  const path = join(dir, DATABASE_NAME);
  const db = new Database(path, true);
  const { rootpage } = db.get(`SELECT rootpage FROM sqlite_schema WHERE name = 'captures_by_url'`);
  db.close();
  writeFileSync(path, readFileSync(path).fill(0x55, (rootpage - 1) * 4096, rootpage * 4096));
  expect(await problemsOf(dir)).toMatch(/database is damaged; "andante reindex/);
  expect((await cli('ls', dir)).stderr).toMatch(/is damaged .* "andante reindex/);
  await testEngine().engine.request('open', { dir, reindex: true });
  expect([await contents(dir), await problemsOf(dir)]).toEqual([all, '']);
});

test("another collection's file in the folder is adopted outside this one's runs", async () => {
  const [own, other] = [await crawled(2), await crawled(3)];
  cpSync(other.file, join(own.dir, `other-${basename(other.file)}`));
  await runMaintenance(own.dir, Date.now());
  const pages = capturesIn(own.dir).filter(({ kind }) => kind === 'page');
  expect(pages.map(({ run }) => run)).toEqual([1, 1, null, null, null]);
});

test('readers honour the policy without deleting, and it outlives the database', async () => {
  const { dir } = await aged();
  const before = warcBytes(dir);
  expect(await output('ls', dir)).toBe('http://a.test/Calm\n');
  expect(await output('cat', dir, 'http://a.test/Calm')).toBe(page('Calm'));
  expect(await output('search', dir, 'Zanzibar')).toBe('');
  const out = tempDir();
  for (const name of ['a.wacz', 'a.cdxj']) await runJob(dir, { type: 'export', path: join(out, name) });
  expect([readdirSync(out), filesHolding(out, 'Zanzibar'), warcBytes(dir)]).toEqual([['a.cdxj', 'a.wacz'], [], before]);
  rmSync(join(dir, DATABASE_NAME));
  await runMaintenance(dir, Date.now());
  expect(filesHolding(dir, 'Zanzibar')).toEqual([]);
  expect((await shown(dir)).lines).toEqual([expect.stringContaining('<title>Calm')]);
});

test('a policy in the database of the first release is honoured, and moves to its own file', async () => {
  const { dir } = await aged();
  rmSync(join(dir, 'retention.json'));
  const collection = Collection.openForWriting(dir, { create: false });
  collection.db.run(`INSERT INTO meta VALUES ('retentionDays', '30')`);
  collection.close();
  expect((await shown(dir)).lines).toHaveLength(1);
  await runMaintenance(dir, Date.now());
  expect(JSON.parse(readFileSync(join(dir, 'retention.json'), 'utf8'))).toEqual({ days: 30 });
});

test.each([0, 1])('retention settles while file %i is missing, and goes on when it is back', async (index) => {
  const { dir } = await aged();
  const [file = '', away] = [warcsIn(dir)[index], join(tempDir(), 'away')];
  renameSync(file, away);
  await runMaintenance(dir, Date.now());
  expect(needsMaintenance(dir, Date.now())).toBe(false);
  expect((await shown(dir)).gaps).toEqual([expect.stringContaining(basename(file))]);
  renameSync(away, file);
  await runMaintenance(dir, Date.now());
  expect(filesHolding(dir, 'Zanzibar')).toEqual([]);
  expect(await shown(dir)).toEqual({ lines: [expect.stringContaining('<title>Calm')], gaps: [] });
});

test('a prune deletes from a damaged file, and keeps the damaged bytes of a page that stays', async () => {
  const { dir, file, all } = await crawled(6);
  const bytes = readFileSync(file);
  const [gone, stays] = ['/2', '/3'].map((end) => capturesIn(dir).find(({ url }) => url.endsWith(end)));
  for (const { offset } of [gone, stays]) bytes.fill(0x55, offset + 60, offset + 70);
  writeFileSync(file, bytes);
  const { message, problems } = await runJob(dir, byPattern('/[24]$'));
  expect([message, problems]).toEqual([
    expect.stringContaining('Deleted 2 '),
    [expect.stringContaining(`offset ${stays.offset}`)],
  ]);
  const holds = ({ offset, length }) => readFileSync(file).includes(bytes.subarray(offset, offset + length));
  expect([holds(gone), holds(stays)]).toEqual([false, true]);
  const readable = (await shown(dir)).lines.filter((line) => !line.includes('UNREADABLE'));
  expect(readable).toEqual(all.filter((line) => !/Page [234]/.test(line)));
});

test('a prune takes referrer lines in imported files, and URLs that only deleted pages gave', async () => {
  const site = await startSite({
    '/': page('Home', '/users/zoë/', '/about'),
    '/users/zo%C3%AB/': page('Zoë', 'http://friend.test/private', 'http://both.test/'),
    '/about': page('About', '/team'),
    '/team': page('Team', 'http://both.test/'),
  });
  const { dir, engine } = await crawl({ seeds: [site.origin], concurrency: 1 });
  await engine.request('close', {});
  const [path, referrer] = [join(tempDir(), 'a.warc.gz'), `${site.origin}/users/zo%C3%AB/`];
  const fields = [
    ['WARC-Date', new Date().toISOString()],
    ['WARC-Target-URI', 'http://a.test/'],
  ];
  const record = (type: string, block: string) =>
    smallRecord([['WARC-Type', type], ['WARC-Record-ID', newRecordId()], ...fields], Buffer.from(block));
  const notes = [
    record('request', `GET / HTTP/1.1\r\nReferer: ${referrer}\r\nHost: a.test\r\n\r\n`),
    record('metadata', `via: ${referrer}\r\nhops: L\r\n`),
  ];
  writeFileSync(path, Buffer.concat([foreignRecord('http://a.test/', Date.now(), '200 OK', page('A')), ...notes]));
  await runJob(dir, { type: 'import', paths: [path] });
  expect(filesHolding(dir, referrer)).toHaveLength(3);
  expect((await runJob(dir, byPattern('/users/zoë/'))).message).toContain('Deleted 1 capture ');
  expect([filesHolding(dir, referrer), filesHolding(dir, 'friend.test')]).toEqual([[], []]);
  expect(filesHolding(dir, 'GET / HTTP/1.1\r\nHost: a.test\r\n\r\n')).toHaveLength(1);
  await engine.request('open', { dir });
  expect((await engine.request('why', { url: 'http://both.test/' })).referrers[0]).toBe(`${site.origin}/team`);
  expect(await problemsOf(dir)).toBe('');
});

test('importing what the policy would delete warns first', async () => {
  const { dir, source } = await aged();
  expect((await cli('import', dir, source)).stderr).toMatch(
    /^This collection's retention policy of 30 days would delete 2 captures/,
  );
  expect((await runJob(dir, { type: 'previewImport', paths: [join(source, 'b.warc.gz')] })).problems).toEqual([]);
});

test('a failed sync ends the run, is not tried again, and what it covered is fetched again', async () => {
  const site = await startSite(tree(20));
  let syncs = 0;
  disk.before = (operation) => {
    if (operation === 'sync' && site.paths().length > 3 && ++syncs === 1) throw diskError('ENOSPC');
  };
  const run = await startCrawl({ seeds: [`${site.origin}/0`] });
  await expect(run.ended()).rejects.toThrow(/could not be synced/);
  expect(syncs).toBe(1);
  run.events.length = 0;
  await run.engine.request('resume', {});
  expect(await run.ended()).toMatchObject({ saved: 20, failed: 0 });
  expect(site.paths().length).toBeGreaterThan(20);
  expect(await problemsOf(run.dir)).toBe('');
});

test('figures and decisions outlast a commit that a full disk rolled back', async () => {
  const site = await startSite(tree(1));
  const exec = Database.prototype.exec;
  let failures = 0;
  const spy = vi.spyOn(Database.prototype, 'exec').mockImplementation(function (sql) {
    const isLast = sql === 'COMMIT' && this.get(`SELECT 1 FROM captures WHERE kind = 'page'`);
    if (isLast && failures++ === 0) throw new Error('database or disk is full');
    exec.call(this, sql);
  });
  const run = await startCrawl({ seeds: [`${site.origin}/0`] });
  await vi.waitUntil(() => failures > 1, 10_000).finally(() => spy.mockRestore());
  await run.engine.request('resume', {});
  expect(await run.ended()).toMatchObject({ saved: 1, requests: 2 });
  expect(await problemsOf(run.dir)).toBe('');
});

test("SQLite's I/O error counts as a full disk only when the disk is full", () => {
  expect([1e9, 0].map((freeBytes) => isDiskFull(new Error('disk I/O error'), () => freeBytes))).toEqual([false, true]);
});

test('the part file that a killed process left is removed by the next write, and a live one is not', async () => {
  const [{ dir }, out] = [await crawled(1), tempDir()];
  const live = newPartPath(join(out, 'b.wacz'));
  const dead = live.replace(`-${process.pid}-`, `-${spawnSync(process.execPath, ['-v']).pid}-`);
  for (const path of [live, dead]) writeFileSync(path, 'x');
  await runJob(dir, { type: 'export', path: join(out, 'a.wacz') });
  expect(readdirSync(out)).toEqual(['a.wacz', basename(live)]);
});

test.skipIf(process.platform !== 'linux')('a read-only collection is read, and refuses changes in words', async () => {
  const { dir } = await crawled(3);
  // As after a crash: a database in WAL mode cannot be opened without making files beside it.
  const db = new Database(join(dir, DATABASE_NAME));
  db.exec('PRAGMA journal_mode = WAL');
  db.close();
  for (const name of readdirSync(dir)) chmodSync(join(dir, name), 0o400);
  chmodSync(dir, 0o500);
  // Root ignores permissions unless it gives up that privilege.
  const prefix = process.getuid() === 0 ? ['setpriv', '--bounding-set=-dac_override'] : [];
  const run = (...args: string[]) => {
    const [program, ...rest] = [...prefix, process.execPath, CLI, ...args];
    return spawnSync(program, rest, { encoding: 'utf8' });
  };
  const [listed, found, resumed] = [run('ls', dir), run('search', dir, 'page'), run('resume', dir)];
  chmodSync(dir, 0o700);
  for (const { stdout } of [listed, found]) expect(stdout).toContain('/2');
  expect([resumed.status, resumed.stderr]).toEqual([
    1,
    expect.stringContaining('is read-only, so it can be read but not changed'),
  ]);
});

test('a crawl into a cloud-synced folder is warned of it', async () => {
  const [root, site] = [tempDir(), await startSite(tree(1))];
  const run = await crawl({ seeds: [`${site.origin}/0`] }, { dir: join(root, 'OneDrive - Work', 'crawl') });
  expect((await run.decisions()).map(({ text }) => text).join()).toContain('synced to the cloud');
  mkdirSync(join(root, 'dropbox-blog'));
  expect(folderWarning(join(root, 'dropbox-blog'))).toBeNull();
});

test('a file put in the folder by hand is not indexed, and so not deleted, under a policy that would take it', async () => {
  const { dir, source } = await aged();
  const path = join(dir, 'mine.warc.gz');
  cpSync(join(source, 'a.warc.gz'), path);
  expect((await runMaintenance(dir, Date.now()))[0]?.text).toMatch(/^mine.warc.gz was not indexed/);
  await runJob(dir, { type: 'import', paths: [path] });
  await runMaintenance(dir, Date.now());
  expect(filesHolding(dir, 'Zanzibar')).toEqual(['mine.warc.gz']);
});

test.each(['missing', 'damaged'])('importing a backup brings back what is %s, with its revisits', async (harm) => {
  const { site, dir, file } = await crawled(4);
  await (await crawl({ seeds: [`${site.origin}/0`] }, { dir })).engine.request('close', {});
  const [all, backup] = [await contents(dir), join(tempDir(), 'backup.wacz')];
  await runJob(dir, { type: 'export', path: backup });
  const { offset } = capturesIn(dir).find(({ kind }) => kind === 'page');
  if (harm === 'missing') rmSync(file);
  else writeFileSync(file, readFileSync(file).fill(0x55, offset + 60, offset + 70));
  const partial = await runJob(dir, { type: 'export', path: join(tempDir(), 'partial.wacz') });
  expect(partial.problems.join()).toContain(basename(file));
  const { message } = await runJob(dir, { type: 'import', paths: [backup] });
  expect(message).toContain(harm === 'missing' ? 'Imported 5 captures' : 'Imported 1 capture.');
  expect(await shown(dir)).toEqual({ lines: all, gaps: [] });
});

async function failPrune(dir: string, job) {
  disk.before = (operation) => {
    if (operation === 'write') throw diskError('ENOSPC');
  };
  await expect(runJob(dir, job)).rejects.toThrow(/could not be finished/);
  disk.before = null;
}

test('an unfinished deletion is named, outlasts a cancelled command, and is finished by reindex', async () => {
  const { dir, site } = await crawled(4);
  await failPrune(dir, byPattern('/3$'));
  await expect(runJob(dir, byPattern('/2$'), { signal: AbortSignal.abort() })).rejects.toThrow();
  expect(await cli('ls', dir)).toMatchObject({ code: 0, stderr: expect.stringContaining('A deletion is unfinished') });
  expect(await problemsOf(dir)).toMatch(/a deletion is unfinished; "andante reindex/);
  expect(await cli('verify', dir)).toMatchObject({ code: 1, stdout: expect.stringContaining('but not damaged') });
  await runJob(dir, { type: 'reindex' });
  expect([filesHolding(dir, 'Page 3'), (await shown(dir)).lines.length, await problemsOf(dir)]).toEqual([[], 3, '']);
  expect((await cli('why', dir, `${site.origin}/3`)).stdout).toMatch(/^It was deleted, or/);
});

test("switching the policy off calls off the policy's unfinished deletion", async () => {
  const { dir } = await aged();
  await failPrune(dir, { type: 'prune', pruning: { olderThanDays: 30, match: null } });
  await setPolicy(dir, null);
  await runMaintenance(dir, Date.now());
  expect((await shown(dir)).lines).toHaveLength(3);
});

test.each([
  ['http://a.test/s?tags=a|b', '/s?tags=a|b'],
  ['http://a.test/Foo_(bar)', '/Foo_(bar)'],
  ['http://a.test/Foo_bar#top', '/Foo_bar'],
  ['x\\|y', '/x%7Cy'],
  ['/b$|(?=a)(a+)+\\1$', '/b'],
])('pruning %s deletes %s alone', async (match, goes) => {
  const [dir, path] = [tempDir(), join(tempDir(), 'a.warc.gz')];
  const urls = ['/s?tags=a|b', '/b', '/Foo_(bar)', '/Foo_bar', '/x|y'].map((end) => `http://a.test${end}`);
  const records = [...urls, `dns:${'a'.repeat(40)}!`].map((url) => foreignRecord(url, 1000, '200 OK', page('A')));
  writeFileSync(path, Buffer.concat(records));
  await runJob(dir, { type: 'import', paths: [path] });
  const before = capturesIn(dir).map(({ url }) => url);
  await runJob(dir, byPattern(match));
  await runJob(dir, { type: 'reindex' });
  expect(capturesIn(dir).map(({ url }) => url)).toEqual(before.filter((url) => url !== `http://a.test${goes}`));
  expect(before).toContain(`http://a.test${goes}`);
});

test.each([
  [
    'a value',
    DATABASE_NAME,
    (bytes: Buffer) => bytes.fill('!', bytes.indexOf('{"preset"'), bytes.indexOf('{"preset"') + 1),
  ],
  ['the format number', DATABASE_NAME, (bytes: Buffer) => bytes.fill(0, 60, 72)],
  ['the lock file', 'writer.lock', () => Buffer.alloc(2000, 'x')],
])('reindex repairs damage to %s', async (_name, name, harm) => {
  const { dir, all } = await crawled(2);
  writeFileSync(join(dir, name), harm(readFileSync(join(dir, name))));
  if (name === DATABASE_NAME) expect(await problemsOf(dir)).toContain('database is damaged');
  await runJob(dir, { type: 'reindex' });
  await runJob(dir, { type: 'report', path: join(tempDir(), 'report.html') });
  expect([await contents(dir), await problemsOf(dir)]).toEqual([all, '']);
});

test.skipIf(process.platform !== 'linux')('a closed collection holds none of its files open', async () => {
  const { dir } = await crawled(2);
  await runJob(dir, byPattern('/1$'));
  const open = readdirSync('/proc/self/fd').filter(
    (fd) => existsSync(`/proc/self/fd/${fd}`) && readlinkSync(`/proc/self/fd/${fd}`).startsWith(dir),
  );
  expect(open).toEqual([]);
});
