import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { crawl } from '../src/index.ts';
import { cli, tempDir } from './support/crawl.ts';
import { page, startSite, tree } from './support/site.ts';

test('the extractor in the docs runs as it is written', async () => {
  const site = await startSite({
    '/': page('Shop', '/product/1'),
    '/product/1': `${page('Jug')}<b class="price">€12.50</b>`,
  });
  const out = tempDir();
  await crawl({ out, seeds: [site.origin], preset: 'own-site' });
  const [, code = ''] =
    /```js\n(.*?)\n```/s.exec(readFileSync(new URL('../docs/library.md', import.meta.url), 'utf8')) ?? [];
  expect(code.split('\n')).toHaveLength(10);
  const args = ['--input-type=module', '--eval', code, 'prices.mjs', out];
  const { stdout } = await promisify(execFile)(process.execPath, args, {
    cwd: fileURLToPath(new URL('..', import.meta.url)),
  });
  expect(JSON.parse(stdout)).toEqual({ url: `${site.origin}/product/1`, name: 'Jug', price: 12.5 });
});

test('an aborted crawl stops and can be resumed', async () => {
  const [abort, pages, out] = [new AbortController(), tree(60), tempDir()];
  const site = await startSite((path) => {
    if (path === '/2') abort.abort();
    return pages(path);
  });
  const options = { out, seeds: [`${site.origin}/0`], preset: 'own-site' as const, signal: abort.signal };
  expect(await crawl(options)).toMatchObject({ endReason: 'stopped', resumable: true });
  await expect(crawl(options)).rejects.toThrow('aborted');
  expect(JSON.parse((await cli('resume', out, '--json')).stdout)).toMatchObject({ saved: 60 });
});
