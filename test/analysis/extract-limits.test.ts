import { execFile } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { withinCpuTime } from '../../src/analysis/extract/extract-rows.ts';
import { parseField } from '../../src/analysis/extract/field.ts';
import { previewRecipe } from '../../src/analysis/extract/preview.ts';
import { Collection } from '../../src/collection/collection.ts';
import { lazyRequire } from '../../src/system/process.ts';
import { CLI, cli, crawl, tempDir } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';

async function crawlPages(pages: Record<string, string>, config = {}) {
  const site = await startSite(pages);
  return (await crawl({ seeds: Object.keys(pages).map((path) => site.origin + path), ...config })).dir;
}

test('monstrous pages are refused by name, and large ones and the rest get their rows', async () => {
  const dir = await crawlPages({
    '/deep': page('Deep') + '<div>'.repeat(100_000),
    '/table': `${page('Table')}<table>${'<td>'.repeat(400_000)}`,
    '/wide': `${page('Wide')}<p ${Array.from({ length: 2000 }, (_, index) => `a${index}`).join(' ')}>`,
    '/long': `${page('Long')}<img alt=${'a'.repeat(10_000_001)}>`,
    '/large': page('Large') + '<div>'.repeat(3000) + '<br>'.repeat(30_000),
    '/plain': page('Plain'),
  });
  const { code, stdout, stderr } = await cli('extract', dir, '--field=title=h1');
  expect(stdout.match(/\w+(?=\r\n)/g)?.sort()).toEqual(['Large', 'Plain', 'title']);
  expect(stderr).toContain('/deep: The page has over 10,000 levels of nesting.');
  expect(stderr).toContain('/table: The page has over 400,000 elements.');
  expect(stderr).toContain('/wide: The page has over 1,000 attributes on one tag.');
  expect(stderr).toContain('/long: The page has over 10,000,000 characters in one text or attribute.');
  expect(code).toBe(1);
});

test('the time limit counts work, and not waiting', () => {
  const cell = new Int32Array(new SharedArrayBuffer(4));
  expect(withinCpuTime(200, () => Atomics.wait(cell, 0, 0, 300))).toBe('timed-out');
  expect(
    withinCpuTime(20, () => {
      for (;;);
    }),
  ).toBeNull();
});

test('a package whose loading the timer stopped is loaded afresh', () => {
  const dir = tempDir();
  const wait = 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300)';
  writeFileSync(join(dir, 'slow.cjs'), `${wait}; module.exports = 'whole';`);
  writeFileSync(join(dir, 'outer.cjs'), "module.exports = [require('./slow.cjs')];");
  expect(withinCpuTime(200, lazyRequire(join(dir, 'outer.cjs')))).toEqual(['whole']);
});

test('a truncated capture gets its row and a warning', async () => {
  const pages = { '/cut': page('Cut') + '<p>more'.repeat(5000), '/zo%C3%AB': page('Whole') };
  const dir = await crawlPages(pages, { maxBodyBytes: 20_000 });
  const { code, stdout, stderr } = await cli('extract', dir, '--field=title=h1');
  expect([code, stdout]).toEqual([0, expect.stringContaining(',Cut\r\n')]);
  expect(stderr.match(/warning: .*/g)).toEqual([expect.stringContaining('/cut: The capture is truncated (length)')]);

  const collection = Collection.openForReading(dir);
  onTestFinished(() => collection.close());
  const recipe = {
    fields: [parseField('title=h1')],
    match: '^(?!.*zoë)',
    fromMs: null,
    toMs: null,
    allCaptures: false,
  };
  expect((await previewRecipe(collection, recipe, 10)).rows).toMatchObject([{ warning: expect.any(String) }]);
});

test.runIf(existsSync('/dev/full'))('output that fails, or is cut short, is reported', async () => {
  const dir = await crawlPages({ '/': page('word '.repeat(30_000)) });
  for (const script of ['"$@" > /dev/full', `ulimit -f 100; "$@" > ${join(tempDir(), 'rows.csv')}`]) {
    const args = ['-c', script, 'sh', process.execPath, CLI, 'extract', dir, '--field=title=h1'];
    await expect(promisify(execFile)('sh', args)).rejects.toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/The output is incomplete.*(ENOSPC|EFBIG)/),
    });
  }
});
