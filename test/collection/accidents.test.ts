// ANDANTE_TEST_SEEDS=200 runs more sequences than either suite has time for.
import { cpSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { Collection, DATABASE_NAME } from '../../src/collection/collection.ts';
import { readMeta } from '../../src/collection/meta.ts';
import { repairCollection, runJob, runMaintenance } from '../../src/engine/jobs.ts';
import { foreignRecord, revisitableSite, shown, warcBytes } from '../archive/support.ts';
import { tempDir, testEngine } from '../support/crawl.ts';
import { disk, diskError } from '../support/faults.ts';
import { isFullSoak } from '../support/needs.ts';
import { seededRandom } from '../support/random.ts';
import { page } from '../support/site.ts';

vi.mock('node:fs', async (original) => (await import('../support/faults.ts')).faultyFs(await original()));
vi.mock('node:fs/promises', async (original) =>
  (await import('../support/faults.ts')).faultyPromises(await original()),
);
afterEach(() => {
  disk.before = null;
});

const SEEDS = Array.from(
  { length: Number(process.env.ANDANTE_TEST_SEEDS ?? (isFullSoak ? 12 : 2)) },
  (_, index) => index + 1,
);
const STEPS = 16;
const PATHS = ['/a1', '/a2', '/b1', '/b2', '/c1', '/plain1', '/plain2'];

function copyOf(dir: string) {
  const copy = tempDir();
  cpSync(dir, copy, { recursive: true });
  return copy;
}

function isDeleting(dir: string) {
  const collection = Collection.openForReading(dir);
  const pruning = readMeta(collection.db, 'pruning');
  collection.close();
  return pruning !== null;
}

test.each(SEEDS)('random accidents lose nothing and bring nothing deleted back (seed %i)', async (seed) => {
  const random = seededRandom(seed * 7919);
  const pick = <Item>(items: Item[]) => items[Math.floor(random() * items.length)] as Item;
  const pages = { '/': page('Home', ...PATHS), ...Object.fromEntries(PATHS.map((path) => [path, page(path)])) };
  const site = await revisitableSite(pages);
  const history: string[] = [];
  const backups: { dir: string; kept: Set<string> }[] = [];
  let [dir, kept, deleted] = [tempDir(), new Set<string>(), new Set<string>()];

  /** Runs `work` with one accident. A kill is a copy of the folder at that moment, which then takes its place. */
  async function withAccident(work: () => Promise<unknown>, operations: number) {
    const accident = pick(['none', 'kill', 'kill', 'write', 'sync', 'rename']);
    let countdown = Math.floor(random() * (accident === 'rename' ? 4 : accident === 'sync' ? 8 : operations));
    let [killed, struck] = [null as string | null, false];
    history.push(`${accident} after ${countdown}`);
    disk.before = (operation) => {
      if ((accident !== 'kill' && accident !== operation) || countdown-- !== 0) return;
      struck = true;
      if (accident !== 'kill') throw diskError('EIO');
      killed = copyOf(dir);
    };
    const failure = await work().then(
      () => null,
      (error) => error,
    );
    disk.before = null;
    if (!struck) expect(failure, history.join()).toBeNull();
    dir = killed ?? dir;
    return !struck;
  }

  async function crawl(isResumed: boolean) {
    const { engine, ended } = testEngine();
    try {
      if (isResumed) {
        await engine.request('open', { dir });
        await engine.request('resume', {});
      } else
        await engine.request('start', { dir, config: { seeds: [site.origin], preset: 'own-site', warcSize: 7000 } });
      await ended();
    } finally {
      await engine.request('close', {});
    }
  }

  async function prune(
    pruning: { olderThanDays: number | null; match: string | null },
    goes: (line: string) => boolean,
  ) {
    const isWhole = await withAccident(() => runJob(dir, { type: 'prune', pruning }), 60);
    const { lines } = await shown(dir);
    const matching = [...kept].filter(goes);
    // One that failed before it began has deleted nothing. Any other has hidden all.
    if (!isWhole && matching.every((line) => lines.includes(line))) return;
    for (const line of matching) kept.delete(line) && deleted.add(line);
  }

  function restore(wanted: (name: string) => boolean) {
    const backup = backups.length > 0 && !isDeleting(dir) ? pick(backups) : null;
    if (!backup) return;
    const names = readdirSync(backup.dir).filter(wanted);
    if (names.includes(DATABASE_NAME))
      for (const end of ['-wal', '-shm']) rmSync(join(dir, DATABASE_NAME + end), { force: true });
    for (const name of names) cpSync(join(backup.dir, name), join(dir, name), { recursive: true });
    if (names.some((name) => name.includes('.warc'))) for (const line of backup.kept) deleted.delete(line);
  }

  const steps: Record<string, () => unknown> = {
    async crawl() {
      const path = pick(PATHS);
      pages[path] = page(`${path} edition ${history.length}`);
      await withAccident(() => crawl(false), 40);
    },
    resume: () => withAccident(() => crawl(true), 10),
    pruneByPattern() {
      const match = pick(['/a', '/b', '1$', '/plain']);
      return prune({ olderThanDays: null, match }, (line) => new RegExp(match).test(line.split(' ')[0] ?? ''));
    },
    async pruneByAge() {
      const timeOf = (line: string) => Number(line.split(' ')[1]);
      const cutoffMs = (kept.size > 0 ? timeOf(pick([...kept])) : 0) + 0.5;
      vi.useFakeTimers({ toFake: ['Date'] });
      const pruning = { olderThanDays: (Date.now() - cutoffMs) / 86_400_000, match: null };
      await prune(pruning, (line) => timeOf(line) < cutoffMs).finally(() => vi.useRealTimers());
    },
    async import() {
      const [path, timeMs] = [join(tempDir(), 'other.warc.gz'), Date.now()];
      const urls = ['a', 'b'].map((name) => `http://other.test/${name}${history.length}`);
      writeFileSync(path, Buffer.concat(urls.map((url) => foreignRecord(url, timeMs, '200 OK', page(url)))));
      const isWhole = await withAccident(() => runJob(dir, { type: 'import', paths: [path] }), 8);
      if (isWhole) for (const url of urls) kept.add(`${url} ${timeMs} ${page(url)}`);
    },
    reindex: () => withAccident(() => runJob(dir, { type: 'reindex' }), 4),
    maintenance: () => withAccident(() => runMaintenance(dir, Date.now()), 10),
    backup: () => isDeleting(dir) || backups.push({ dir: copyOf(dir), kept: new Set(kept) }),
    restoreWarcs: () => restore((name) => name.includes('.warc')),
    restoreDatabase: () => restore((name) => name.startsWith(DATABASE_NAME)),
    restoreAll: () => restore(() => true),
    loseDatabase() {
      if (isDeleting(dir)) return;
      for (const end of ['-wal', '-shm']) rmSync(join(dir, DATABASE_NAME + end), { force: true });
      writeFileSync(join(dir, DATABASE_NAME), '');
    },
  };

  await crawl(false);
  kept = new Set((await shown(dir)).lines);
  expect(kept.size).toBe(PATHS.length + 1);
  for (let step = 0; step < STEPS; step++) {
    const name = pick([...Object.keys(steps), 'crawl', 'crawl', 'backup']);
    history.push(name);
    await steps[name]?.();
    // On a copy, so that the next step meets what this one left.
    const checked = copyOf(dir);
    const [before, story] = [warcBytes(checked), history.join(', ')];
    let { lines, gaps } = await shown(checked);
    expect(warcBytes(checked), story).toEqual(before);
    if (gaps.length > 0) {
      await repairCollection(checked);
      await runJob(checked, { type: 'reindex' });
      ({ lines, gaps } = await shown(checked));
    }
    expect(gaps, story).toEqual([]);
    expect(
      lines.filter((line) => deleted.has(line) || !line.endsWith('>')),
      story,
    ).toEqual([]);
    expect(
      [...kept].filter((line) => !lines.includes(line)),
      story,
    ).toEqual([]);
    if (random() < 0.3) dir = checked;
    kept = new Set(lines);
  }
  await runMaintenance(dir, Date.now());
  await runJob(dir, { type: 'reindex' });
  expect(new Set((await shown(dir)).lines), history.join(', ')).toEqual(kept);
  expect((await runJob(dir, { type: 'verify' })).problems, history.join(', ')).toEqual([]);
});
