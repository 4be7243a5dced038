import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { Collection } from '../../src/collection/collection.ts';
import { crawl, reasons, startCli, tempDir } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';

test.runIf(process.platform !== 'win32')('stopping the process again and again changes no match', async () => {
  const links = Array.from({ length: 5000 }, (_, index) => `/${index}`);
  const site = await startSite((path) => {
    if (path !== '/') return undefined;
    void stutter();
    return page('Home', ...links, '/private');
  });
  const dir = join(tempDir(), 'out');
  // Depth is judged after the patterns, so no link that passes them has to be fetched.
  const flags = ['--preset=own-site', '--max-depth=0', '--include=^(?!.*private)'];
  const { child, result } = startCli('crawl', site.origin, '--out', dir, ...flags);
  async function stutter() {
    for (let count = 0; count < 20 && child.exitCode === null; count++) {
      await sleep(40);
      child.kill('SIGSTOP');
      await sleep(150);
      child.kill('SIGCONT');
    }
  }
  expect((await result).code).toBe(0);
  const collection = Collection.openForReading(dir);
  onTestFinished(() => collection.close());
  const sql = `SELECT reason, count(*) AS count FROM urls WHERE state = 'skipped' GROUP BY 1 ORDER BY 1`;
  expect(collection.db.all(sql)).toEqual([
    { reason: expect.stringContaining('maxDepth'), count: 5000 },
    { reason: 'Matches no include pattern', count: 1 },
  ]);
});

test.each(['include', 'exclude'])('a URL that %s cannot decide is a failure with its reason', async (key) => {
  const hard = `/${'a'.repeat(40)}!`;
  const site = await startSite({ '/': page('Home', hard) });
  const run = await crawl({ seeds: [site.origin], [key]: ['/(a+)+\\1$'] });
  expect(await reasons(run, 'failed')).toEqual({ [hard]: expect.stringContaining('takes too many steps') });
  expect(run.summary).toMatchObject({ failed: 1, failedUrls: [{ url: site.origin + hard }] });
});
