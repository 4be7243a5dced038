import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'cheerio';
import { expect, test } from 'vitest';
import { output } from '../archive/support.ts';
import { cli, crawl, tempDir } from '../support/crawl.ts';
import { page, startSite, typed } from '../support/site.ts';

test('wrong usage exits with 2, and a question with no answer with 1', async () => {
  const { dir } = await crawl({ seeds: [(await startSite({ '/': page('Home') })).origin] });
  const cases: [code: number, command: string, ...rest: string[]][] = [
    [2, 'extract'],
    [2, 'extract', '--field=x=a['],
    [2, 'search', ' '],
    [0, 'search', 'absent'],
    [1, 'diff'],
    [2, 'diff', '--runs=1'],
    [2, 'export', join(tempDir(), 'out.zip')],
    [2, 'report'],
  ];
  for (const [code, command, ...rest] of cases)
    expect(await cli(command, dir, ...rest), `${command} ${rest}`).toMatchObject({ code, stdout: '' });
});

test("a site's markup stays text in the report", async () => {
  const hostile = '</pre></title><script>alert(1)</script><img src=x>';
  const site = await startSite({
    '/robots.txt': typed('text/plain', `# ${hostile}`),
    '/': page(hostile, `/${hostile}`),
  });
  const { dir } = await crawl({ seeds: [site.origin], operator: hostile });
  const path = join(tempDir(), 'report.html');
  await output('report', dir, path);
  const $ = load(readFileSync(path, 'utf8'));
  expect($('script, img, link, a')).toHaveLength(0);
  expect($('pre').text()).toContain(hostile);
  expect($('svg')).toHaveLength(5);
});
