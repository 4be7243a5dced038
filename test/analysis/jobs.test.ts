import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, crawl, tempDir } from '../support/crawl.ts';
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
