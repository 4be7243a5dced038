import { execFile, execFileSync, spawnSync } from 'node:child_process';
import { appendFileSync, existsSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { extname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { DATABASE_NAME } from '../../src/collection/collection.ts';
import { readDecoded } from '../../src/collection/read-capture.ts';
import { capturesIn, cli, crawl, tempDir, warcsIn } from '../support/crawl.ts';
import { has } from '../support/needs.ts';
import { hasReplayWeb, openReplayWeb } from '../support/replay-web.ts';
import { startSite } from '../support/site.ts';
import { output, recordsOf } from './support.ts';

const DOCS = '/usr/share/doc/python3.11/html';
const hasPrograms = ['wget', 'gzip'].every((program) => !spawnSync(program, ['--version']).error);

const TYPES: Record<string, string> = {
  '.html': 'text/html',
  '.css': 'text/css',
  '.js': 'text/javascript',
  '.svg': 'image/svg+xml',
};
const fileOf = (path: string) => join(DOCS, decodeURIComponent(new URL(path, 'http://localhost').pathname));
const isFile = (path: string) => statSync(fileOf(path), { throwIfNoEntry: false })?.isFile();

const serveDocs = () =>
  startSite((path, request) => {
    if (!isFile(path)) return undefined;
    const ETag = `"${statSync(fileOf(path)).size}"`;
    if (request.headers['if-none-match'] === ETag) return { status: 304, headers: { ETag } };
    const type = TYPES[extname(fileOf(path))] ?? 'application/octet-stream';
    return { headers: { 'Content-Type': type, ETag }, body: readFileSync(fileOf(path)) };
  });

test.runIf(has('wget, gzip and python3.11-doc', hasPrograms && existsSync(DOCS)))(
  "Python's documentation is archived as completely as wget fetches it",
  { timeout: 180_000 },
  async () => {
    const site = await serveDocs();
    const [seed, dir] = [`${site.origin}/index.html`, tempDir()];
    // wget exits with 8 for the links that are broken in the package itself.
    await promisify(execFile)('wget', ['-q', '--no-proxy', '-r', '-l', 'inf', '-p', '-P', tempDir(), seed]).catch(
      () => {},
    );
    const byWget = [...new Set(site.paths().filter(isFile))];
    expect(byWget.length).toBeGreaterThan(500);

    site.hits.length = 0;
    await crawl({ seeds: [seed], warcSize: 4_000_000 }, { dir });
    expect(new Set(site.paths()).size).toBe(site.paths().length);
    const bodies = new Map<string | null, Buffer>();
    for (const file of warcsIn(dir)) {
      execFileSync('gzip', ['-t', file]);
      for (const { type, url, body } of await recordsOf(file)) if (type === 'response') bodies.set(url, body);
    }
    expect(byWget.filter((path) => !bodies.get(site.origin + path)?.equals(readFileSync(fileOf(path))))).toEqual([]);
    expect((await cli('verify', dir)).code).toBe(0);
  },
);

test.runIf(hasReplayWeb && has('python3.11-doc', existsSync(DOCS)))(
  "Python's documentation is crawled twice, pruned, damaged, repaired, exported and replayed in ReplayWeb.page",
  { timeout: 300_000 },
  async () => {
    const [site, dir, wacz] = [await serveDocs(), tempDir(), join(tempDir(), 'docs.wacz')];
    for (const _visit of [1, 2]) {
      const { engine } = await crawl({ seeds: [`${site.origin}/index.html`], warcSize: 4_000_000 }, { dir });
      await engine.request('close', {});
    }
    await site.close();
    const listed = () =>
      capturesIn(dir)
        .map(({ url, timeMs, status }) => `${url} ${timeMs} ${status}`)
        .sort();
    const all = listed();
    const kept = all.filter((line) => !line.includes('/c-api/'));
    expect(kept.filter((line) => line.endsWith(' 304')).length).toBeGreaterThan(400);
    expect(await output('prune', dir, '--match', '/c-api/', '--yes')).toContain(
      `Deleted ${all.length - kept.length} captures`,
    );

    // The damage: a writer died inside a record, and the database's second half is overwritten.
    const last = warcsIn(dir).at(-1) as string;
    renameSync(last, `${last}.open`);
    appendFileSync(`${last}.open`, readFileSync(`${last}.open`).subarray(0, 100));
    const database = readFileSync(join(dir, DATABASE_NAME));
    writeFileSync(join(dir, DATABASE_NAME), database.fill(0xaa, database.length >> 1));
    const damaged = await cli('verify', dir);
    expect([damaged.code, damaged.stdout + damaged.stderr]).toEqual([1, expect.stringContaining('andante reindex')]);

    await output('reindex', dir);
    await output('verify', dir);
    expect(listed()).toEqual(kept);
    const wrong = [];
    for (const capture of capturesIn(dir).filter(({ verdict }) => verdict === 'ok')) {
      const { bytes } = await readDecoded(dir, capture, Infinity);
      if (!bytes.equals(readFileSync(fileOf(capture.url)))) wrong.push(capture.url);
    }
    expect(wrong).toEqual([]);

    await output('export', dir, wacz);
    const replay = await openReplayWeb(wacz);
    const { frame, failed } = await replay(`${site.origin}/library/json.html`);
    expect(await frame.locator('h1').first().innerText()).toContain('JSON encoder and decoder');
    // The font comes from a style sheet that the second crawl got as a 304.
    expect(await frame.evaluate(() => getComputedStyle(document.body).fontFamily)).toContain('Lucida Grande');
    expect(failed).toEqual([]);
    expect((await replay(`${site.origin}/c-api/index.html`)).failed).toEqual([`${site.origin}/c-api/index.html`]);
  },
);
