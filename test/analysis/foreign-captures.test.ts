import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openPromise } from 'yauzl';
import { queryHandlers } from '../../src/analysis/queries.ts';
import { verifyPath } from '../../src/analysis/verify-path.ts';
import { digestOf } from '../../src/archive/digest.ts';
import { newRecordId, smallRecord, type WarcFields } from '../../src/archive/records.ts';
import { warcsIn } from '../../src/archive/wacz-reader.ts';
import { capturesByRequest } from '../../src/collection/capture-index.ts';
import { Collection } from '../../src/collection/collection.ts';
import { readRequest } from '../../src/collection/read-request.ts';
import { runJob } from '../../src/engine/jobs.ts';
import { openCollection } from '../../src/index.ts';
import { hasProgram } from '../../src/system/system-packages.ts';
import { contents, foreignRecord, output } from '../archive/support.ts';
import { capturesIn, crawl, tempDir } from '../support/crawl.ts';
import { has } from '../support/needs.ts';
import { page, startSite } from '../support/site.ts';

function fileOf(name: string, ...parts: Buffer[]) {
  const path = join(tempDir(), name);
  writeFileSync(path, Buffer.concat(parts));
  return path;
}

async function imported(name: string, ...parts: Buffer[]) {
  const [dir, path] = [tempDir(), fileOf(name, ...parts)];
  return { dir, path, ...(await runJob(dir, { type: 'import', paths: [path] })) };
}

async function replayed(dir: string, url: string) {
  const collection = Collection.openForReading(dir);
  onTestFinished(() => collection.close());
  const answer = await queryHandlers(collection).replay({ url, timeMs: Date.now(), captureId: null });
  return answer && Buffer.from(answer.body).toString();
}

/** The URL and status of each capture in a WACZ's index, and the URLs of its pages. */
async function exported(dir: string) {
  const path = join(tempDir(), 'a.wacz');
  await runJob(dir, { type: 'export', path });
  const zip = await openPromise(path);
  const entries: Record<string, Buffer> = {};
  for await (const entry of zip.eachEntry())
    entries[entry.fileName] = await buffer(await zip.openReadStreamPromise(entry));
  const objects = (bytes?: Buffer) => `${bytes}`.match(/\{.*/g)?.map((json) => JSON.parse(json)) ?? [];
  const lines = objects(gunzipSync(entries['indexes/index.cdx.gz'] ?? ''));
  return {
    indexed: [
      ...new Map(
        lines.map(({ offset, url, status, method }) => [offset, [url, status, method ?? []].flat().join(' ')]),
      ).values(),
    ],
    extraPages: objects(entries['pages/extraPages.jsonl']).flatMap(({ url }) => url ?? []),
    pages: objects(entries['pages/pages.jsonl']).flatMap(({ url }) => url ?? []),
  };
}

describe('only a whole answer to a GET stands for a URL', () => {
  const NEWS = page('News');
  const STYLES = ['request names', 'response names', 'neither names'].flatMap((link) =>
    ['request first', 'response first'].map((order) => [link, order]),
  );

  function exchange([link, order]: string[], url: string, seconds: number, method: string, head: string, body: string) {
    const [requestId, responseId] = [newRecordId(), newRecordId()];
    const common: WarcFields = [
      ['WARC-Target-URI', url],
      ['WARC-Date', new Date(seconds * 1000).toISOString()],
    ];
    const record = (type: string, id: string, partnerId: string, block: string) =>
      smallRecord(
        [
          ...common,
          ['WARC-Type', type],
          ['WARC-Record-ID', id],
          ['WARC-Concurrent-To', link === `${type} names` ? partnerId : null],
          ['WARC-Payload-Digest', type === 'response' ? digestOf(Buffer.from(body)) : null],
        ],
        Buffer.from(block),
      );
    const records = [
      record(
        'request',
        requestId,
        responseId,
        `${method} /news HTTP/1.1\r\n\r\n${method === 'POST' ? `at=${seconds}` : ''}`,
      ),
      record('response', responseId, requestId, `HTTP/1.1 ${head}\r\nContent-Type: text/html\r\n\r\n${body}`),
    ];
    return order === 'request first' ? records : records.reverse();
  }

  const session = (style: string[], url = 'http://a.test/news') => [
    ...exchange(style, url, 1, 'POST', '200 OK', 'posted early'),
    ...exchange(style, url, 2, 'GET', '200 OK', NEWS),
    ...exchange(style, url, 3, 'POST', '200 OK\r\nETag: "post"', 'posted'),
    ...exchange(style, url, 4, 'POST', '303 See Other\r\nLocation: /thanks', ''),
    ...exchange(style, url, 5, 'HEAD', '200 OK', ''),
    ...exchange(style, url, 6, 'OPTIONS', '204 No Content', ''),
    ...exchange(style, url, 7, 'GET', '206 Partial Content\r\nContent-Range: bytes 0-3/900', '<!do'),
    ...exchange(style, url, 8, 'GET', '304 Not Modified', ''),
    ...exchange(style, `${url}/form`, 9, 'POST', '200 OK', 'posted only'),
  ];

  test.each(STYLES)('when %s the other, %s', async (...style) => {
    const { dir } = await imported('a.warc.gz', ...session(style));
    expect(capturesIn(dir)).toHaveLength(9);
    expect(await contents(dir)).toEqual([`http://a.test/news 2000 ${NEWS}`]);
    using collection = Collection.openForReading(dir);
    const posts = capturesByRequest(collection.db, 'POST', 'http://a.test/news');
    const described = posts.map(async (post) => `${(await readRequest(collection, post))?.body} ${post.verdict}`);
    expect(await Promise.all(described)).toEqual(['at=1 ok', 'at=3 ok', 'at=4 redirect']);
  });

  test('in everything that reads, after a reindex too', async () => {
    const site = await startSite({ '/news': NEWS });
    const url = `${site.origin}/news`;
    const { dir } = await imported('a.warc.gz', ...session(['request names', 'response first'], url));
    await runJob(dir, { type: 'reindex' });
    expect([await replayed(dir, url), await replayed(dir, `${url}/form`)]).toEqual([NEWS, null]);
    const indexed = [' 200', '/form 200 POST', ' 200 POST', ' 200 POST', ' 303 POST'].map((rest) => url + rest);
    expect(await exported(dir)).toEqual({ indexed, pages: [url], extraPages: [] });
    const commands = [
      ['cat', dir, url],
      ['ls', dir],
      ['search', dir, 'news'],
      ['extract', dir, '--field', 'title=h1', '--format', 'jsonl'],
    ];
    expect(await Promise.all(commands.map((args) => output(...args)))).toEqual([
      NEWS,
      `${url}\n`,
      expect.stringContaining(url),
      expect.stringMatching(/^.*"title":"News".*\n$/),
    ]);
    const collection = openCollection(dir);
    const texts = [];
    for await (const { text } of collection.pages({ all: true })) texts.push(text());
    collection.close();
    expect(texts).toEqual([NEWS]);
    await crawl({ seeds: [url] }, { dir });
    expect(site.hits.filter(({ path }) => path === '/news').map(({ headers }) => headers['if-none-match'])).toEqual([
      undefined,
    ]);
  });

  test("a range that is the whole file does, and so does a revisit of a POST's body", async () => {
    const style = ['request names', 'request first'];
    const { dir } = await imported(
      'a.warc.gz',
      ...exchange(style, 'http://a.test/clip', 1, 'GET', '206 Partial Content\r\nContent-Range: bytes 0-3/4', 'clip'),
      ...exchange(style, 'http://a.test/news', 2, 'POST', '200 OK', NEWS),
      foreignRecord('http://a.test/news', 3000, '200 OK', NEWS, 'revisit'),
    );
    expect(await contents(dir)).toEqual(['http://a.test/clip 1000 clip', `http://a.test/news 3000 ${NEWS}`]);
  });
});

test("a WACZ's index has only what replay would choose", async () => {
  const at = (path: string, seconds: number, head: string) =>
    foreignRecord(`http://a.test${path}`, seconds * 1000, head, page(path));
  const { dir } = await imported(
    'a.warc.gz',
    ...[at('/bounce', 1, '302 Found\r\nLocation: /bounce'), at('/bounce', 2, '200 OK')],
    ...[at('/busy', 1, '429 Too Many Requests'), at('/busy', 2, '200 OK'), at('/busy', 3, '500 Oops')],
    at('/gone', 1, '404 Not Found'),
    ...[at('/moved', 1, '200 OK'), at('/moved', 2, '301 Moved\r\nLocation: /busy')],
    foreignRecord('http://a.test/orphan', 1000, '200 OK', 'elsewhere', 'revisit'),
  );
  expect((await exported(dir)).indexed).toEqual(
    ['/bounce 200', '/busy 200', '/gone 404', '/moved 200', '/moved 301'].map((line) => `http://a.test${line}`),
  );
});

test('pages past the first thousand are listed apart', async () => {
  const urls = Array.from({ length: 1002 }, (_, index) => `http://a.test/${index}`);
  const { dir } = await imported('a.warc.gz', ...urls.map((url) => foreignRecord(url, 1000, '200 OK', 'text')));
  expect(await exported(dir)).toMatchObject({ pages: urls.slice(0, 1000), extraPages: urls.slice(1000) });
});

describe('| and ^ in a path', () => {
  test('are asked for and stored as Chromium spells them', async () => {
    const site = await startSite(() => page('Any', '/a|b^/c?d|e^', '/a%7Cb%5E/c?d|e^'));
    const { captures } = await crawl({ seeds: [`${site.origin}/a|b^/`] });
    const paths = ['/a%7Cb%5E/', '/a%7Cb%5E/c?d|e^'];
    expect(site.paths()).toEqual(paths);
    expect(captures.filter(({ kind }) => kind === 'page').map(({ url }) => url)).toEqual(
      paths.map((path) => site.origin + path),
    );
  });

  const SPELLINGS = ['/a|b^c|d?e|f', '/a|b%5Ec|d?e|f', '/a%7Cb^c|d?e|f', '/a%7Cb%5Ec%7Cd?e|f'].map(
    (path) => `http://a.test${path}`,
  );
  test.each(SPELLINGS)('are found in any spelling where an earlier release stored %s', async (stored) => {
    const { dir, path } = await imported('a.warc.gz', foreignRecord(stored, 1000, '200 OK', 'found'));
    const collection = Collection.openForWriting(dir, { create: false });
    collection.db.run('UPDATE captures SET url = ?', stored);
    collection.close();
    for (const url of SPELLINGS) expect(await replayed(dir, url)).toBe('found');
    expect(await replayed(dir, 'http://a.test/a|b^c|d?e%7Cf')).toBeNull();
    expect((await runJob(dir, { type: 'import', paths: [path] })).message).toMatch(/^Imported 0/);
  });
});

describe("other tools' containers", () => {
  const bodies = Array.from({ length: 24 }, (_, index) => page(`Page ${index}`).repeat(index === 5 ? 400 : 1));
  const urlOf = (index: number) => `http://a.test/${index}`;
  const expected = (...lost: number[]) =>
    bodies.flatMap((body, index) => (lost.includes(index) ? [] : `${urlOf(index)} 1000000000000 ${body}`)).sort();

  /** `parts` has one more than `bodies` if it begins with a description or a dictionary. */
  async function expectImported(name: string, parts: Buffer[]) {
    const { dir, path, problems } = await imported(name, ...parts);
    expect([problems, await contents(dir)]).toEqual([[], expected()]);
    expect(await verifyPath(path)).toMatchObject({ records: bodies.length, problems: [] });
    expect((await runJob(dir, { type: 'import', paths: [path] })).message).toMatch(/^Imported 0/);

    const at = parts.length - 3;
    const offsetOf = (index: number) => Buffer.concat(parts.slice(0, index)).length;
    const damaged = await imported(
      name,
      Buffer.concat(parts)
        .fill(0, offsetOf(at), offsetOf(at) + 20)
        .subarray(0, -20),
    );
    expect(damaged.problems.map((problem) => problem.split(':')[0])).toEqual([
      `${name} at offset ${offsetOf(at)}`,
      expect.stringContaining(name),
    ]);
    expect(await contents(damaged.dir)).toEqual(expected(21, 23));
    const scratchDir = tempDir();
    for await (const _warc of warcsIn(path, scratchDir, [])) expect(readdirSync(scratchDir)).toHaveLength(1);
    expect(readdirSync(scratchDir)).toEqual([]);
  }

  test.each([
    ['a.arc.gz', '', gzipSync],
    ['version-2.arc.gz', ' 200 - - 0 a.arc', gzipSync],
    ['a.arc', '', Buffer.from],
  ])('%s', async (name, more, pack) => {
    const record = (url: string, mime: string, block: string) =>
      (pack as (text: string) => Buffer)(`${url} 192.0.2.1 20010909014640 ${mime}${more} ${block.length}\n${block}\n`);
    await expectImported(name, [
      record('filedesc://a.arc', 'text/plain', '1 0 Test\nURL IP-address Archive-date Content-type Archive-length\n'),
      ...bodies.map((body, index) =>
        record(urlOf(index), 'text/html', `HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n${body}`),
      ),
    ]);
  });

  describe.runIf(has('zstd', hasProgram('zstd')))('a .warc.zst', () => {
    test.each(['no dictionary', 'a dictionary', 'a compressed dictionary'])('with %s', async (form) => {
      const cwd = tempDir();
      const zstd = (...args: string[]) => execFileSync('zstd', ['-q', ...args], { cwd, stdio: 'pipe' });
      const names = bodies.map((body, index) => {
        writeFileSync(join(cwd, `${index}`), gunzipSync(foreignRecord(urlOf(index), 1e12, '200 OK', body)));
        return `${index}`;
      });
      const lead: Buffer[] = [];
      if (form === 'no dictionary') zstd('--no-content-size', ...names);
      else {
        zstd('--train', '--maxdict=2000', '-o', 'words', ...names);
        zstd('-D', 'words', ...names);
        const words = form === 'a dictionary' ? readFileSync(join(cwd, 'words')) : zstd('-c', 'words');
        const head = Buffer.from('5d2a4d1800000000', 'hex');
        head.writeUInt32LE(words.length, 4);
        lead.push(Buffer.concat([head, words]));
      }
      await expectImported('a.warc.zst', [...lead, ...names.map((name) => readFileSync(join(cwd, `${name}.zst`)))]);
    });

    test('with a frame past the limit is refused by name', async () => {
      await expect(imported('a.warc.zst', Buffer.from('28b52ffda0000000f0010000', 'hex'))).rejects.toThrow(
        /a.warc.zst at offset 0: .*limit of 256 MiB/,
      );
    });
  });
});
