import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { output } from '../archive/support.ts';
import { startCli, tempDir, until } from '../support/crawl.ts';
import { hasRedis, startRedis } from '../support/redis.ts';
import { startSite, tree } from '../support/site.ts';
import { canOpenWindow, openApp, PATIENTLY } from './app.ts';
import { hasAxe, startAudit } from './audit.ts';

describe.runIf(canOpenWindow && hasAxe && hasRedis())('a fleet in the window', () => {
  test('lists its workers, and gives the line that merges their captures', { timeout: 120_000 }, async () => {
    const [site, redis, home] = [await startSite(tree(100_000)), await startRedis(), tempDir()];
    const dirs = [join(home, 'part-1'), join(home, 'part 2')];
    const work = (dir: string, ...more: string[]) =>
      startCli('worker', '--redis', redis.url, '--name', 'shop', '--out', dir, ...more);
    const first = work(dirs[0] as string, `${site.origin}/0`, '--rate', '10');
    await until(() => site.paths().length > 0);
    const second = work(dirs[1] as string);
    const opened = await openApp();
    const { window, button, go, errors } = opened;
    const { check, findings } = await startAudit(opened);
    await button('Watch a fleet…').click();
    await window.getByLabel('Redis URL').fill(redis.url);
    await button('Find fleets').click();
    await window.getByRole('dialog').getByRole('button', { name: 'Watch', exact: true }).click();

    const row = (folder: string) => window.getByRole('grid', { name: 'Workers' }).getByRole('row', { name: folder });
    for (const folder of ['part-1', 'part 2']) await row(folder).getByText('Crawling').waitFor();
    second.child.kill('SIGINT');
    await row('part 2').getByText('Left').waitFor();
    await check('workers');
    await go('Exits');
    await window.getByText(/^\d+ requests and .* so far/).waitFor();
    for (const screen of ['Archive', 'Extract']) {
      await go(screen);
      const line = () => window.getByText(/^andante import/).innerText();
      for (const word of [dirs[0], `'${dirs[1]}'`]) await expect.poll(line, PATIENTLY).toContain(` ${word}`);
    }
    await check('merging');
    await button('Stop').click();
    await button('Stop the fleet').click();
    await first.result;
    await output('import', join(home, 'merged'), ...dirs);
    const saved = (await output('ls', join(home, 'merged'))).trim().split('\n');
    expect(saved.sort()).toEqual([...new Set(site.paths())].map((path) => site.origin + path).sort());
    expect([...errors, ...findings]).toEqual([]);
  });
});
