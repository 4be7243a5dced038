import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { requireCached } from '../../src/system/code-cache.ts';
import { crawl, spawnCli, tempDir } from '../support/crawl.ts';
import { pdf } from '../support/pdf.ts';
import { page, startSite, typed } from '../support/site.ts';

const cacheFiles = (dir: string) =>
  readdirSync(dir, { recursive: true, encoding: 'utf8' })
    .map((name) => join(dir, name))
    .filter((path) => statSync(path).isFile());

test('a command keeps its compiled code, and replaces it only when it is damaged', async () => {
  const dir = tempDir();
  vi.stubEnv('XDG_CACHE_HOME', dir);
  const warc = join(
    import.meta.dirname,
    '../collection/released/format-1/collection/collection-20261225153702-00001.warc.gz',
  );
  const verify = async () => expect((await spawnCli('verify', warc)).stdout).toMatch(/^OK/);
  await spawnCli('nosuchcommand', '--help');
  await spawnCli('cat', '--help');
  await verify();
  const [path, ...others] = cacheFiles(dir);
  expect(others).toEqual([]);
  const { ino } = statSync(path);
  await verify();
  expect(statSync(path).ino).toBe(ino);

  const damaged = readFileSync(path).fill(0xff, 1000, 100_000);
  writeFileSync(path, damaged);
  await verify();
  expect(readFileSync(path).equals(damaged)).toBe(false);
});

test('the code of another build is not run, and a cache that cannot be written does no harm', () => {
  const [dir, cacheDir] = [tempDir(), tempDir()];
  const load = (answer: number) => {
    const path = join(dir, 'bundle.js');
    writeFileSync(path, `(function (module) { module.exports = ${answer}; })`);
    const { exports, saveCache } = requireCached(path, 'answer');
    saveCache();
    return exports;
  };
  vi.stubEnv('XDG_CACHE_HOME', cacheDir);
  expect([load(1), load(2), cacheFiles(cacheDir).length]).toEqual([1, 2, 1]);
  vi.stubEnv('XDG_CACHE_HOME', join(dir, 'bundle.js'));
  expect(load(3)).toBe(3);
});

test('the cached script loads the packages that are ES modules only', async () => {
  const site = await startSite({ '/': page('Home', '/a.pdf'), '/a.pdf': typed('application/pdf', pdf('A heron')) });
  const { dir } = await crawl({ seeds: [site.origin] });
  const out = join(tempDir(), 'rows.parquet');
  expect((await spawnCli('extract', dir, '--field', 'title=title', '--out', out)).code).toBe(0);
  expect(readFileSync(out, 'latin1')).toMatch(/^PAR1.*PAR1$/s);
  expect((await spawnCli('search', dir, 'heron')).stdout).toContain('/a.pdf');
});
