import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/bundles.ts';
import { quoted } from '../../src/system/process.ts';
import { crawl, tempDir } from '../support/crawl.ts';
import { startSite, tree } from '../support/site.ts';
import { run } from './support.ts';

const isPosix = process.platform !== 'win32';

test.runIf(isPosix)('a printed word reaches the command as it is', () => {
  const words = ['plain/path', 'my site', "it's", '$HOME `id` "x" !!', 'back\\slash\\', '*.example.com', '~', 'é;&|'];
  const line = `printf '%s\\n' ${words.map(quoted).join(' ')}`;
  expect(execFileSync('sh', ['-c', line], { encoding: 'utf8' })).toBe(`${words.join('\n')}\n`);
});

test.runIf(isPosix)('"node andante" suggests commands that run as they are printed', async () => {
  const [site, cwd] = [await startSite(tree(3)), tempDir()];
  const { engine } = await crawl({ seeds: [`${site.origin}/0`], maxPages: 1 }, { dir: join(cwd, 'my $ite') });
  await engine.request('close', {});
  const status = await run(cwd, process.execPath, join(ROOT, 'andante'), 'status', 'my $ite');
  expect(status).toContain(
    `To continue: node ${quoted(relative(cwd, join(ROOT, 'andante')))} resume 'my $ite' --max-pages N\n`,
  );
});

test.runIf(isPosix)('flags that npm has kept are named, but not the settings of an .npmrc', () => {
  const cwd = tempDir();
  writeFileSync(join(cwd, 'npmrc'), 'proxy=http://127.0.0.1:1/\njson=false\n');
  const env = { ...process.env, npm_config_userconfig: join(cwd, 'npmrc') };
  // What is left once PowerShell has dropped the "--".
  const args = ['start', '--prefix', ROOT, 'crawl', 'http://127.0.0.1:1', '--out', 'site', '--max-pages', '5'];
  const { status, stderr } = spawnSync('npm', args, { cwd, env, encoding: 'utf8' });
  expect([status, stderr]).toEqual([
    2,
    expect.stringMatching(/npm kept --out, --max-pages for itself.*"node andante"/),
  ]);
  expect(existsSync(join(cwd, 'site'))).toBe(false);
});
