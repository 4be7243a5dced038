import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { spawnCli, tempDir } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';

// Most tests call the command line in their own process, where a thread or socket that is left open would not show.
test('each command of the build ends by itself, with its exit code', { timeout: 120_000 }, async () => {
  const { origin } = await startSite({ '/': page('Home', '/next'), '/next': page('Next') });
  const home = tempDir();
  const [dir, wacz, seeds] = ['crawl', 'site.wacz', 'seeds.txt'].map((name) => join(home, name));
  writeFileSync(seeds, origin);
  const cases: [code: number, ...args: string[]][] = [
    [0, 'seeds', seeds],
    [2, 'crawl', origin, '--out', dir, '--max-pages=0'],
    [1, 'crawl', `${origin}/gone`, '--out', tempDir()],
    [0, 'crawl', origin, '--out', dir, '--preset=own-site', '--max-pages=1'],
    [0, 'resume', dir, '--max-pages=9'],
    [1, 'diff', dir],
    [0, 'crawl', '--out', dir],
    [0, 'diff', dir],
    [0, 'ls', dir],
    [0, 'cat', dir, origin],
    [0, 'search', dir, 'next'],
    [0, 'extract', dir, '--field=title=h1'],
    [0, 'report', dir, join(home, 'report.html')],
    [0, 'export', dir, wacz],
    [0, 'import', join(home, 'copy'), wacz],
    [0, 'prune', dir, '--match=next', '--yes'],
    [0, 'reindex', dir],
    [0, 'verify', dir],
  ];
  for (const [code, ...args] of cases) expect(await spawnCli(...args), args.join(' ')).toMatchObject({ code });
});
