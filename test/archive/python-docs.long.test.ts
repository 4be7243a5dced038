import { execFile, execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { extname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { cli, crawl, tempDir, warcsIn } from '../support/crawl.ts';
import { has } from '../support/needs.ts';
import { startSite, typed } from '../support/site.ts';

import { recordsOf } from './support.ts';

const DOCS = '/usr/share/doc/python3.11/html';
const hasPrograms = ['wget', 'gzip'].every((program) => !spawnSync(program, ['--version']).error);

test.runIf(has('wget, gzip and python3.11-doc', hasPrograms && existsSync(DOCS)))(
  "Python's documentation is archived as completely as wget fetches it",
  { timeout: 180_000 },
  async () => {
    const types: Record<string, string> = { '.html': 'text/html', '.css': 'text/css', '.js': 'text/javascript' };
    const fileOf = (path: string) => join(DOCS, decodeURIComponent(new URL(path, 'http://localhost').pathname));
    const isFile = (path: string) => statSync(fileOf(path), { throwIfNoEntry: false })?.isFile();
    const site = await startSite((path) =>
      isFile(path)
        ? typed(types[extname(fileOf(path))] ?? 'application/octet-stream', readFileSync(fileOf(path)))
        : undefined,
    );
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
