import * as fs from 'node:fs';
import { rename } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Collection } from '../../src/collection/collection.ts';
import { writeMeta } from '../../src/collection/meta.ts';
import { finishSwap, stagedPath, warcName } from '../../src/collection/warc-files.ts';
import { renameFile } from '../../src/system/files.ts';
import { quoted } from '../../src/system/process.ts';
import { tempDir } from '../support/crawl.ts';

vi.mock('node:fs', async (load) => {
  const real = await load<typeof fs>();
  return { ...real, renameSync: vi.fn(real.renameSync), rmSync: vi.fn(real.rmSync) };
});
vi.mock('node:fs/promises', async (load) => {
  const real = await load<typeof fs.promises>();
  return { ...real, rename: vi.fn(real.rename) };
});

function pretend(platform: string) {
  const real = process.platform;
  Object.defineProperty(process, 'platform', { value: platform });
  onTestFinished(() => void Object.defineProperty(process, 'platform', { value: real }));
}

/** The next calls fail as they do on Windows while another program has the file open. */
function hold(call: (...args: never[]) => unknown, codes = ['EPERM', 'EACCES', 'EBUSY']) {
  for (const code of codes)
    vi.mocked(call).mockImplementationOnce(() => {
      throw Object.assign(new Error(code), { code });
    });
}

function twoFiles() {
  const [from, to] = ['new', 'old'].map((name) => join(tempDir(), name));
  fs.writeFileSync(from, 'new');
  fs.writeFileSync(to, 'old');
  return [from, to];
}

test('on Windows a rename waits for whoever holds the file', async () => {
  const [from, to] = twoFiles();
  pretend('win32');
  hold(rename);
  await renameFile(from, to);
  expect(fs.readFileSync(to, 'utf8')).toBe('new');
});

test('elsewhere a lack of permission is reported at once', async () => {
  const [from, to] = twoFiles();
  pretend('darwin');
  hold(rename, ['EPERM']);
  await expect(renameFile(from, to)).rejects.toThrow('EPERM');
  expect(fs.readFileSync(to, 'utf8')).toBe('old');
});

test('on Windows a WARC file that a reader holds is still replaced, and deleted', () => {
  const collection = Collection.openForWriting(tempDir(), { create: true });
  onTestFinished(() => collection.close());
  const { db, dir, spoolDir } = collection;
  const name = 'a.warc.gz';
  fs.mkdirSync(spoolDir);
  fs.writeFileSync(join(dir, name), 'old');
  fs.writeFileSync(stagedPath(spoolDir, name), 'new');
  pretend('win32');

  writeMeta(db, 'swap', { names: [name], isEmpty: false });
  hold(fs.renameSync);
  finishSwap(db, dir, spoolDir);
  expect(fs.readFileSync(join(dir, name), 'utf8')).toBe('new');

  writeMeta(db, 'swap', { names: [name], isEmpty: true });
  hold(fs.rmSync);
  finishSwap(db, dir, spoolDir);
  expect(fs.existsSync(join(dir, name))).toBe(false);
});

test.each([
  ['a<b>:c"d|e?f*g\\h/i', 'a_b_c_d_e_f_g_h_i'],
  ['AUX.example.org', 'AUX_example.org'],
  ['com1.example', 'com1_example'],
  ['console.example', 'console.example'],
  ['cafe\u0301', 'café'],
  [`a${'𠮷'.repeat(80)}`, `a${'𠮷'.repeat(49)}`],
])('a collection named %s gets WARC files that every system can hold', (collection, prefix) => {
  const name = warcName(collection, new Date(0), 1);
  expect(name).toBe(`${prefix}-19700101000000-00001.warc.gz`);
  expect(Buffer.byteLength(`${name}.open`)).toBeLessThanOrEqual(255);
});

test.each([
  ['C:\\crawls\\shop', 'C:\\crawls\\shop'],
  ['C:\\my crawls\\', '"C:\\my crawls\\."'],
  ['a&b,c', '"a&b,c"'],
  ["$it's", "'$it''s'"],
])('on Windows %s is printed as %s', (word, typed) => {
  pretend('win32');
  expect(quoted(word)).toBe(typed);
});
