import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { queryHandlers } from '../../src/analysis/queries.ts';
import { Collection } from '../../src/collection/collection.ts';
import { runJob } from '../../src/engine/jobs.ts';
import { contents, foreignRecord, output, revisitableSite } from '../archive/support.ts';
import { capturesIn, cli, crawl, startCli, tempDir, until, warcsIn } from '../support/crawl.ts';
import { hasSharedData, sharedData } from '../support/shared-data.ts';
import { page } from '../support/site.ts';

const sample = (name: string) => sharedData(`warc/${name}`);
const importInto = (dir: string, ...paths: string[]) => runJob(dir, { type: 'import', paths });

function fileOf(name: string, ...parts: Buffer[]) {
  const path = join(tempDir(), name);
  writeFileSync(path, Buffer.concat(parts));
  return path;
}

async function replay(dir: string, url: string, timeMs: number, captureId: number | null = null) {
  const collection = Collection.openForReading(dir);
  try {
    const replayed = await queryHandlers(collection).replay({ url, timeMs, captureId });
    return { status: replayed?.capture.status, text: Buffer.from(replayed?.body ?? []).toString() };
  } finally {
    collection.close();
  }
}

describe.skipIf(!hasSharedData)("other tools' files", () => {
  test.each([
    ['iana.warc.gz', 171],
    ['wget-angle-uri.warc.gz', 1],
    ['warcio-example.warc.gz', 2],
    ['chunked.warc', 1],
    ['gowarc-chunked-gzip.warc.gz', 1],
    ['brotli-collection.warc', 18],
    ['truncated-field.warc.gz', 1],
    ['warc11-redirect.warc', 1],
    ['py-wacz.wacz', 1],
    ['browsertrix-signed.wacz', 2],
    ['archivewebpage.wacz', 2],
  ])('%s imports, replays and verifies', async (name, count) => {
    const dir = tempDir();
    expect((await importInto(dir, sample(name))).problems).toEqual([]);
    const captures = capturesIn(dir);
    expect(captures).toHaveLength(count);
    for (const { id, url, timeMs, mime, verdict, status } of captures) {
      const { text } = await replay(dir, url, timeMs, id);
      expect(verdict === 'ok', url).toBe(status === 200);
      if (verdict === 'ok' && mime === 'text/html') expect(text, url).toMatch(/<(!doctype|html|head|div|script)/i);
    }
    const good = captures.findLast(({ verdict }) => verdict === 'ok');
    if (good) expect(await output('cat', dir, good.url)).toBe((await replay(dir, good.url, Date.now())).text);
    expect((await runJob(dir, { type: 'verify' })).problems).toEqual([]);
    expect((await importInto(dir, sample(name))).message).toMatch(/^Imported 0 captures. Left out/);
  });

  test.each([2013, 2014])('a revisit of %i finds its original in either order', async (year) => {
    const files = ['original', 'revisit'].map((part) => sample(`heritrix-${year}-${part}.warc.gz`));
    for (const order of [files, files.toReversed()]) {
      const dir = tempDir();
      for (const file of order) await importInto(dir, file);
      const bodies = (await contents(dir)).map((line) => line.split(' ').slice(2).join(' '));
      expect(bodies).toEqual([expect.stringContaining('<html'), bodies[0]]);
    }
  });

  test('a revisit with no original says so until one arrives', async () => {
    const dir = tempDir();
    expect((await importInto(dir, sample('heritrix-not-modified.warc.gz'))).message).toContain('1 revisit will replay');
    const url = capturesIn(dir)[0]?.url ?? '';
    expect(await cli('cat', dir, url)).toMatchObject({ code: 1, stdout: '' });
    await expect(replay(dir, url, 0)).rejects.toThrow('original is not in this collection');
    await importInto(dir, sample('heritrix-2013-original.warc.gz'));
    expect(await contents(dir)).toHaveLength(2);
  });

  test.each([
    ['bad-length.warc', 1197, 0],
    ['bad-clipped.warc.gz', 0, 0],
    ['bad-single-gzip.warc.gz', 0, 2],
  ])('%s yields what is readable, and its damage is named', async (name, offset, count) => {
    const dir = tempDir();
    expect(await cli('import', dir, sample(name))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`${name} at offset ${offset}: `),
    });
    expect(readdirSync(dir).length > 0 ? await contents(dir) : []).toHaveLength(count);
  });
});

test('junk and empty files are named, and records after damage are kept', async () => {
  const [dir, first] = [tempDir(), foreignRecord('http://a.test/1', 1000, '200 OK', page('One'))];
  const { problems } = await importInto(
    dir,
    fileOf('empty.warc'),
    fileOf('junk.warc', Buffer.from('Not an archive')),
    fileOf('junk.wacz', Buffer.from('PK, and no more')),
    fileOf('holed.warc.gz', first, Buffer.alloc(99), foreignRecord('http://a.test/2', 2000, '200 OK', page('Two'))),
  );
  expect(problems.map((problem) => problem.split(':')[0])).toEqual([
    ...['empty.warc', 'junk.warc', 'junk.wacz'].map((name) => `${name} at offset 0`),
    `holed.warc.gz at offset ${first.length}`,
  ]);
  expect(await contents(dir)).toHaveLength(2);
  expect((await cli('import', join(dir, 'new'), join(dir, 'missing.warc'))).code).toBe(2);
  expect(existsSync(join(dir, 'new'))).toBe(false);
});

test('a WACZ makes the round trip, and verify finds damage in it', async () => {
  const site = await revisitableSite({ '/': page('Home', '/plain', '/gone'), '/plain': page('Plain') });
  const { dir } = await crawl({ seeds: [site.origin] });
  await crawl({ seeds: [site.origin] }, { dir });
  const [wacz, copy] = [join(tempDir(), 'site.wacz'), tempDir()];
  await output('export', dir, wacz);
  await output('verify', wacz);
  await output('import', copy, wacz);
  expect(await contents(copy)).toEqual(await contents(dir));
  expect(await output('import', dir, wacz)).toMatch(/^Imported 0 captures/);

  const bytes = readFileSync(wacz);
  const cut = await cli('verify', fileOf('cut.wacz', bytes.subarray(0, -40)));
  expect(cut).toMatchObject({ code: 1, stdout: expect.stringContaining('cut.wacz at offset 0') });
  const at = bytes.indexOf(readFileSync(warcsIn(dir)[0] ?? '')) + 100;
  bytes.writeUInt8(bytes.readUInt8(at) ^ 1, at);
  const { code, stdout } = await cli('verify', fileOf('flipped.wacz', bytes));
  expect(code).toBe(1);
  expect(stdout).toMatch(/flipped.wacz\/archive\/\S+ at offset 0: .*does not match its hash/s);
});

test('a kill midway leaves nothing, and the import can be repeated', async () => {
  const records = Array.from({ length: 1500 }, (_, index) =>
    foreignRecord(`http://a.test/${index}`, 1000, '200 OK', page(randomBytes(8).toString('hex'))),
  );
  const [dir, file] = [tempDir(), fileOf('big.warc.gz', ...records)];
  const { child, result } = startCli('import', dir, file);
  const spool = join(dir, '.andante-spool');
  await until(() => existsSync(spool) && readdirSync(spool).length > 0);
  child.kill('SIGKILL');
  await result;
  expect(await output('ls', dir)).toBe('');
  expect(warcsIn(dir)).toEqual([]);
  expect(await output('import', dir, file)).toBe('Imported 1,500 captures.\n');
  await output('verify', dir);
});

describe('the capture that is replayed', () => {
  const CHALLENGE = '<title>Just a moment...</title><script>window._cf_chl_opt={}</script>';
  const at = (path: string, seconds: number, head: string, body = '') =>
    foreignRecord(`http://a.test${path}`, seconds * 1000, head, body);
  const moved = (path: string, seconds: number, to: string) => at(path, seconds, `302 Found\r\nLocation: ${to}`);

  test.each([
    ['is the nearest in time', [10, 50, 90].map((time) => at('/', time, '200 OK', `at ${time}`)), 'at 50'],
    ['is good rather than near', [at('/', 1, '200 OK', 'good'), at('/', 60, '200 OK', CHALLENGE)], 'good'],
    [
      'is not a redirect to a challenge',
      [at('/', 1, '200 OK', 'good'), moved('/', 60, '/c'), at('/c', 60, '200 OK', CHALLENGE)],
      'good',
    ],
    ['is not a redirect to itself', [at('/', 1, '200 OK', 'good'), moved('/', 60, '/')], 'good'],
    [
      'does not send a browser back and forth',
      [at('/', 1, '200 OK', 'good'), at('/b', 1, '200 OK', 'b'), moved('/', 60, '/b'), moved('/b', 60, '/')],
      'good',
    ],
  ])('%s', async (_name, records, text) => {
    const dir = tempDir();
    await importInto(dir, fileOf('a.warc.gz', ...records));
    expect(await replay(dir, 'http://a.test/', 60_000)).toEqual({ status: 200, text });
  });

  test('is found by its exact URL, and a loop with no way out is an error', async () => {
    const dir = tempDir();
    const records = [
      moved('/Doc', 1, '/doc'),
      at('/doc', 1, '200 OK', 'doc'),
      moved('/x', 1, '/y'),
      moved('/y', 1, '/x'),
    ];
    records.push(moved('/p?b=1&a=2', 1, '/p?a=2&b=1'), at('/p?a=2&b=1', 1, '200 OK', 'p'));
    await importInto(dir, fileOf('a.warc.gz', ...records));
    expect(await output('cat', dir, 'http://a.test/Doc')).toBe('doc');
    expect(await output('cat', dir, 'http://a.test/p?b=1&a=2')).toBe('p');
    await expect(replay(dir, 'http://a.test/x', 0)).rejects.toThrow('only lead back');
  });
});
