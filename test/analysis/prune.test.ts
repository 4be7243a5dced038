import { cpSync, existsSync, readFileSync, statSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test, vi } from 'vitest';
import { runJob, runMaintenance } from '../../src/engine/jobs.ts';
import { systemClock } from '../../src/system/clock.ts';
import { contents, filesHolding, filesIn, foreignRecord, output, revisitableSite, shown } from '../archive/support.ts';
import { capturesIn, cli, crawl, startCli, startCrawl, tempDir, testEngine, until, warcsIn } from '../support/crawl.ts';
import { isFullSoak } from '../support/needs.ts';
import { seededRandom } from '../support/random.ts';
import { page, startSite, tree } from '../support/site.ts';

const DAY_MS = 86_400_000;
const daysSince = (timeMs: number) => (Date.now() - timeMs) / DAY_MS;

async function expectSound(dir: string, bodies: string[]) {
  expect(await contents(dir)).toEqual(bodies);
  expect((await runJob(dir, { type: 'verify' })).problems).toEqual([]);
  await runJob(dir, { type: 'reindex' });
  expect(await contents(dir)).toEqual(bodies);
}

test('pruning by URL previews first, and then leaves no trace of the page', async () => {
  const pages = tree(9);
  const site = await startSite((path) => {
    if (path === '/') return page('Home', '/people/%61lice');
    return path.startsWith('/people') ? page('Zanzibar', '/0') : pages(path);
  });
  const dir = join(tempDir(), 'crawl');
  await output('crawl', site.origin, '--out', dir, '--preset=own-site', '--warc-size=3k');
  await output('crawl', '--out', dir);
  expect(await output('search', dir, 'zanzibar')).toContain('/people/');
  const [before, bytes] = [await contents(dir), warcsIn(dir).map((file) => readFileSync(file))];
  expect(await output('prune', dir, '--match', '/people/')).toContain('2 captures would go');
  expect(warcsIn(dir).map((file) => readFileSync(file))).toEqual(bytes);
  expect(filesHolding(dir, 'Zanzibar').length).toBeGreaterThan(1);

  expect(await output('prune', dir, '--match', '/people/', '--yes')).toContain('Deleted 2 captures');
  for (const trace of ['Zanzibar', 'zanzibar', `${site.origin}/people`]) expect(filesHolding(dir, trace)).toEqual([]);
  expect(readFileSync(join(dir, 'deletions.log'), 'utf8')).toMatch(/^\S+Z Deleted 2 captures matching \/people\//);
  expect(await output('search', dir, 'zanzibar')).toBe('');
  if (process.platform !== 'win32')
    expect(['.', ...filesIn(dir)].filter((name) => statSync(join(dir, name)).mode & 0o077)).toEqual([]);
  await expectSound(
    dir,
    before.filter((line) => !line.includes('Zanzibar')),
  );
});

/** Three runs, of which the later two are nearly all revisits of the first. */
async function threeRuns() {
  const paths = ['/plain', '/news', ...Array.from({ length: 10 }, (_, index) => `/${index}`)];
  const pages = { '/': page('Home', ...paths), ...Object.fromEntries(paths.map((path) => [path, page(path)])) };
  const site = await revisitableSite(Object.assign(pages, { '/news': page('Zanzibar', 'http://127.0.0.2/zanzibar') }));
  const dir = join(tempDir(), 'crawl');
  let cutoffMs = 0;
  for (let run = 1; run <= 3; run++) {
    await (await crawl({ seeds: [site.origin], warcSize: 6000 }, { dir })).engine.request('close', {});
    cutoffMs ||= Date.now() - 1;
    Object.assign(pages, { '/news': page('Calm') });
  }
  return { site, dir, cutoffMs, kept: (await contents(dir)).filter((line) => Number(line.split(' ')[1]) > cutoffMs) };
}

test('pruning by age hands each body on to a revisit that stays', async () => {
  const { site, dir, cutoffMs, kept } = await threeRuns();
  vi.useFakeTimers({ toFake: ['Date'] });
  const pruning = { olderThanDays: daysSince(cutoffMs), match: null };
  const { problems } = await runJob(dir, { type: 'prune', pruning }).finally(() => vi.useRealTimers());
  expect(problems).toEqual([]);
  expect(kept).toHaveLength(26);
  expect(filesHolding(dir, 'anzibar')).toEqual([]);
  expect(capturesIn(dir).filter(({ payloadId }) => payloadId)).toHaveLength(13);
  await expectSound(dir, kept);
  expect((await crawl({ seeds: [site.origin] }, { dir })).summary).toMatchObject({ run: 4, saved: 13 });
});

/** Old pages, each with a recent revisit, and old secrets with none. Returns the bodies that are recent. */
async function agedCollection(dir: string, fileCount: number) {
  const paths = Array.from({ length: fileCount * 2 }, (_, index) => {
    const [isOld, url, path] = [index < fileCount, `http://a.test/${index % fileCount}`, join(tempDir(), 'a.warc.gz')];
    const timeMs = Date.now() - (isOld ? 40 : 1) * DAY_MS;
    const records = [foreignRecord(url, timeMs, '200 OK', page(url), isOld ? 'response' : 'revisit')];
    records.push(foreignRecord(`${url}/other`, timeMs, '200 OK', page(isOld ? 'Zanzibar' : 'Calm')));
    writeFileSync(path, Buffer.concat(records));
    return path;
  });
  await runJob(dir, { type: 'import', paths });
  return (await contents(dir)).filter((line) => daysSince(Number(line.split(' ')[1])) < 30);
}

test('a kill midway loses nothing else, and the next writer finishes the deletion', async () => {
  const [original, random] = [tempDir(), seededRandom(5)];
  const kept = await agedCollection(original, 12);
  let unfinished = 0;
  for (let kill = 0; kill < (isFullSoak ? 6 : 2); kill++) {
    const dir = tempDir();
    cpSync(original, dir, { recursive: true });
    const { child, result } = startCli('prune', dir, '--older-than=30', '--yes');
    let [swapsLeft, delayMs] = [1 + Math.floor(random() * 18), random() * 5];
    const watcher = watch(dir, (_event, name) => {
      if (name?.endsWith('.warc.gz') && --swapsLeft === 0) setTimeout(() => child.kill('SIGKILL'), delayMs);
    });
    await result.finally(() => watcher.close());
    if (!existsSync(join(dir, 'deletions.log'))) unfinished++;
    expect((await shown(dir)).lines).toEqual(kept);
    await runMaintenance(dir, Date.now());
    expect(readFileSync(join(dir, 'deletions.log'), 'utf8')).toContain('Deleted 24 captures');
    expect(filesHolding(dir, 'Zanzibar')).toEqual([]);
    await expectSound(dir, kept);
  }
  expect(unfinished).toBeGreaterThan(0);
});

test('an uncompressed file that was put in the folder by hand stays readable', async () => {
  const dir = tempDir();
  const records = [1000, Date.now()].map((timeMs, index) =>
    foreignRecord('http://a.test/', timeMs, '200 OK', page('A'), index ? 'revisit' : 'response'),
  );
  writeFileSync(join(dir, 'plain.warc'), gunzipSync(Buffer.concat(records)));
  await runJob(dir, { type: 'reindex' });
  const kept = (await contents(dir)).slice(1);
  await runJob(dir, { type: 'prune', pruning: { olderThanDays: 1, match: null } });
  await expectSound(dir, kept);
});

test('the policy applies on opening, until it is switched off', async () => {
  const dir = tempDir();
  await agedCollection(dir, 1);
  await output('prune', dir, '--policy=30', '--yes');
  await agedCollection(dir, 2);
  await testEngine().engine.request('open', { dir });
  expect(filesHolding(dir, 'Zanzibar')).toEqual([]);
  await output('prune', dir, '--policy=off');
  await agedCollection(dir, 1);
  expect(await output('search', dir, 'Zanzibar')).toContain('/other');
  for (const flags of [[], ['--match=('], ['--older-than=soon'], ['--policy=0']])
    expect((await cli('prune', dir, ...flags)).code).toBe(2);
});

test('the policy applies daily during a crawl, which then goes on', async () => {
  const [site, dir] = [await startSite(tree(40)), tempDir()];
  const file = join(tempDir(), 'old.warc.gz');
  writeFileSync(file, foreignRecord('http://a.test/', Date.now() - 29.5 * DAY_MS, '200 OK', page('Zanzibar')));
  await runJob(dir, { type: 'import', paths: [file] });
  let [aheadMs, endDay] = [0, () => {}];
  const clock = {
    nowMs: () => systemClock.nowMs() + aheadMs,
    at(atMs: number, callback: () => void) {
      if (atMs - clock.nowMs() > DAY_MS / 2) endDay = callback;
      return systemClock.at(atMs - aheadMs, callback);
    },
  };
  const run = await startCrawl({ seeds: [`${site.origin}/0`], mode: 'fixed', maxRate: 20 }, { dir, clock });
  await run.engine.request('setRetention', { days: 30 });
  await until(() => site.paths().length > 3);
  expect(capturesIn(dir)[0]?.title).toBe('Zanzibar');

  aheadMs = DAY_MS;
  endDay();
  expect(await run.ended()).toMatchObject({ endReason: 'done', saved: 40 });
  expect(filesHolding(dir, 'Zanzibar')).toEqual([]);
  expect((await run.decisions()).map(({ text }) => text).join()).toContain('Deleted 1 capture older than 30 days');
  expect(
    run.events.filter((event) => event.type === 'snapshot' && event.snapshot.run?.endReason === 'stopped'),
  ).toEqual([]);
});
