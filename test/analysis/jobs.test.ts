import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runJob } from '../../src/engine/jobs.ts';
import { cli, crawl, tempDir, warcsIn } from '../support/crawl.ts';
import { startSite, tree } from '../support/site.ts';

test('a report that cannot be written names the cause and the fix', async () => {
  const { dir } = await crawl({ seeds: [`${(await startSite(tree(1))).origin}/0`] });
  expect(await cli('report', dir, join(tempDir(), 'missing', 'report.html'))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('its folder does not exist'),
  });
  expect(await cli('report', dir, tempDir())).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('is a folder'),
  });
});

test('an extraction counts all unreadable pages, though it lists only a thousand', async () => {
  const { dir } = await crawl({ seeds: [`${(await startSite(tree(1005))).origin}/0`] });
  for (const file of warcsIn(dir)) rmSync(file);
  const recipe = { fields: [{ name: 'h', spec: 'h1' }], match: null, fromMs: null, toMs: null, allCaptures: false };
  const { message, problems } = await runJob(dir, { type: 'extract', recipe, path: join(tempDir(), 'rows.csv') });
  expect([message, problems.length]).toEqual(['Saved 0 rows to rows.csv. 1,005 pages could not be read.', 1000]);
});
