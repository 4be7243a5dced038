import { cpSync, createReadStream, readFileSync, renameSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { WARCParser } from 'warcio';
import { Collection } from '../../src/collection/collection.ts';
import { openCollection } from '../../src/index.ts';
import { contents, output, revisitableSite } from '../archive/support.ts';
import { capturesIn, crawl, tempDir, warcsIn } from '../support/crawl.ts';
import { page } from '../support/site.ts';

async function crawledTwice() {
  const pages: Record<string, string> = {
    '/robots.txt': 'User-agent: *\nDisallow: /private\n',
    '/': page('Home', '/plain', '/news', '/private'),
    '/plain': page('Plain', '/deep'),
    '/deep': page('Deep marmalade'),
    '/news': page('Monday'),
    '/private': page('Private'),
  };
  const site = await revisitableSite(pages);
  const { dir } = await crawl({ seeds: [site.origin] });
  pages['/news'] = page('Tuesday');
  site.hits.length = 0;
  return { pages, site, ...(await crawl({ seeds: [site.origin] }, { dir })) };
}

test('a new run asks conditionally, stores only what changed and still follows links and robots.txt', async () => {
  const { site, dir, summary } = await crawledTwice();
  expect(summary).toMatchObject({ run: 2, saved: 4, failed: 0 });
  expect(site.paths().sort()).toEqual(['/', '/deep', '/news', '/plain']);
  expect(JSON.parse(await output('crawl', '--out', dir, '--json'))).toMatchObject({ run: 3, saved: 4 });
  expect(site.paths()).not.toContain('/private');

  const responses = new Map<string | null, string | null>();
  const forms: Record<string, string[]> = {};
  for (const file of warcsIn(dir)) {
    for await (const record of new WARCParser(createReadStream(file))) {
      const field = (name: string) => record.warcHeader(name) ?? null;
      if (record.warcType === 'response') responses.set(field('WARC-Record-ID'), field('WARC-Payload-Digest'));
      else if (record.warcType === 'revisit')
        expect(responses.get(field('WARC-Refers-To'))).toBe(field('WARC-Payload-Digest'));
      else continue;
      const path = new URL(record.warcTargetURI ?? '').pathname;
      forms[path] = [...(forms[path] ?? []), basename(field('WARC-Profile') ?? 'response')];
    }
  }
  expect(forms).toMatchObject({
    '/': ['response', 'server-not-modified', 'server-not-modified'],
    '/plain': ['response', 'identical-payload-digest', 'identical-payload-digest'],
    '/news': ['response', 'response', 'server-not-modified'],
  });
});

test('everything that reads resolves revisits', async () => {
  const { pages, site, dir, engine, captures } = await crawledTwice();
  for (const path of ['/deep', '/plain']) {
    const url = site.origin + path;
    expect(await output('cat', dir, url)).toBe(pages[path]);
    const replayed = await engine.request('replay', { url, timeMs: Date.now(), captureId: null });
    expect(replayed?.capture).toMatchObject({ run: 2, status: 200 });
    expect(Buffer.from(replayed?.body ?? []).toString()).toBe(pages[path]);
    const detail = await engine.request('inspectCapture', { id: replayed?.capture.id ?? 0 });
    expect(detail).toMatchObject({ source: pages[path], damage: null, problem: null });
    expect(detail.requestHead).toContain(`GET ${path} `);
  }
  expect(await output('cat', dir, `${site.origin}/deep`, '--headers')).toMatch(/^HTTP\/1.1 200 OK\r\n.*marmalade/s);
  expect((await output('ls', dir)).trim().split('\n')).toHaveLength(4);
  const rows = await output('extract', dir, '--field', 'title=h1', '--format', 'jsonl', '--all');
  expect(rows.match(/Deep marmalade/g)).toHaveLength(2);
  expect(await output('search', dir, 'marmalade')).toMatch(/^\S+\/deep\t.*marmalade.*\n$/);
  expect(await output('diff', dir)).toBe(`changed\t${site.origin}/news\n`);
  expect(await output('diff', dir, `${site.origin}/news`)).toMatch(/-Monday.*\+Tuesday/s);
  expect(await output('verify', dir)).toMatch(/^OK/);
  const index = join(tempDir(), 'index.cdxj');
  await output('export', dir, index);
  expect(readFileSync(index, 'utf8').match(/warc\/revisit/g)).toHaveLength(
    captures.filter((row) => row.payloadId).length,
  );
  const collection = openCollection(dir);
  const texts = [];
  for await (const { text } of collection.pages({ match: /deep/, all: true })) texts.push(text());
  collection.close();
  expect(texts).toEqual([pages['/deep'], pages['/deep']]);
});

test('revisits that were written but never committed are recovered', async () => {
  const crawled = await crawledTwice();
  const dir = join(tempDir(), 'killed');
  await crawled.engine.request('close', {});
  cpSync(crawled.dir, dir, { recursive: true });
  const collection = Collection.openForWriting(dir, { create: false });
  collection.db.exec(`DELETE FROM captures WHERE run_id = 2; UPDATE files SET indexed_bytes = 0 WHERE run_id = 2;
    UPDATE urls SET state = 'queued' WHERE run_id = 2 AND state = 'done'`);
  collection.close();
  const last = warcsIn(dir).at(-1) ?? '';
  renameSync(last, `${last}.open`);
  await output('ls', dir);
  expect(await contents(dir)).toEqual(await contents(crawled.dir));
  expect(capturesIn(dir).filter(({ payloadId }) => payloadId)).toHaveLength(4);
});
