import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { type CrawlProgress, crawl } from '../src/index.ts';
import { cli, tempDir, until } from './support/crawl.ts';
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

test('a crawl reports its progress, and is steered through its promise and from a terminal', async () => {
  const [site, out, states] = [await startSite(tree(8)), tempDir(), new Set<string>()];
  const onProgress = ({ state }: CrawlProgress) => states.add(state);
  const running = crawl({ out, seeds: [`${site.origin}/3`], maxRate: 0.02, onProgress });
  await running.pause();
  await until(() => states.has('paused'));
  expect(JSON.parse((await cli('status', out, '--json')).stdout).state).toBe('paused');
  expect(await running.add([`${site.origin}/0`, 'ftp://a.test/'])).toMatchObject({ added: 1, refused: [{}] });
  expect(await running.add('junk url')).toMatchObject({ added: 0, refused: [{ url: 'junk url' }] });
  await expect(running.set({ maxRate: -1 })).rejects.toThrow('maxRate');
  await running.set({ rate: 50, maxRate: 50 }, site.origin);
  expect((await running.status()).targets).toMatchObject([{ maxRate: 50, saved: 0 }]);
  expect(await running.why(`${site.origin}/0`)).toMatch(/^It is/);
  await running.resume();
  expect(await running).toMatchObject({ endReason: 'done', saved: 8 });
  expect([...states].at(-1)).toBe('ended');
  await expect(running.pause()).rejects.toThrow('has ended');

  const failing = crawl({ out, seeds: [site.origin], onProgress: () => expect.unreachable('mine') });
  await expect(failing).rejects.toThrow('mine');
});
