import { createHash } from 'node:crypto';
import { appendFileSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { openPromise } from 'yauzl';
import { exportCollection } from '../../src/analysis/export.ts';
import { cdxjLine, indexEntriesOf } from '../../src/archive/cdxj.ts';
import { SeekableFile } from '../../src/archive/seekable-file.ts';
import { Collection } from '../../src/collection/collection.ts';
import { crawl, tempDir } from '../support/crawl.ts';
import { hasSharedData, sharedData } from '../support/shared-data.ts';
import { page, startSite } from '../support/site.ts';

const sha256 = (bytes: Buffer) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
const linesOf = (bytes: Buffer) => bytes.toString().trimEnd().split('\n');

function parseLine(line: string) {
  const [key, time] = line.split(' ');
  return { key, time, ...JSON.parse(line.slice(line.indexOf(' {'))) };
}

async function crawled() {
  const site = await startSite({
    '/': page('Home', '/Z', '/a', '/gate'),
    '/Z': page('Z'),
    '/a': page('A'),
    '/gate': { headers: { 'cf-mitigated': 'challenge' }, body: '<title>Just a moment...</title>' },
  });
  const { dir, engine, captures } = await crawl({ seeds: [site.origin], maxPages: 4 });
  await engine.request('close', {});
  const collection = Collection.openForReading(dir);
  onTestFinished(() => collection.close());
  return { site, captures, collection, warcPath: join(dir, captures[0]?.file ?? ''), out: tempDir() };
}

async function unzip(path: string) {
  const zip = await openPromise(path);
  const entries = new Map<string, Buffer>();
  for await (const entry of zip.eachEntry()) {
    expect(entry.compressionMethod).toBe(0);
    entries.set(entry.fileName, await buffer(await zip.openReadStreamPromise(entry)));
  }
  return entries;
}

test.skipIf(!hasSharedData)("the lines for iana.warc.gz are pywb's", async () => {
  const source = new SeekableFile(sharedData('warc/iana.warc.gz'));
  onTestFinished(() => source.close());
  const lines: string[] = [];
  for await (const entry of indexEntriesOf(source, 'iana.warc.gz', async () => {}, expect.fail))
    lines.push(cdxjLine(entry));
  expect(lines.sort().map(parseLine)).toEqual(linesOf(readFileSync(sharedData('warc/iana.cdxj'))).map(parseLine));
});

test('a CDXJ is sorted, and each line addresses its record', async () => {
  const { captures, collection, warcPath, out } = await crawled();
  expect(await exportCollection(collection, join(out, 'a.cdxj'))).toEqual({ captures: captures.length, problems: [] });
  const lines = linesOf(readFileSync(join(out, 'a.cdxj')));
  expect(lines).toEqual(lines.toSorted());
  for (const { url, offset, length } of lines.map(parseLine)) {
    const record = gunzipSync(readFileSync(warcPath).subarray(Number(offset), Number(offset) + Number(length)));
    expect(record.toString()).toContain(`WARC-Target-URI: ${url}\r\n`);
  }
});

test('a WACZ holds the committed bytes, the good pages and true hashes', async () => {
  const { site, captures, collection, warcPath, out } = await crawled();
  const committed = readFileSync(warcPath);
  appendFileSync(warcPath, 'half a record');
  renameSync(warcPath, `${warcPath}.open`);
  await exportCollection(collection, join(out, 'a.wacz'));
  if (process.platform !== 'win32') expect(statSync(join(out, 'a.wacz')).mode & 0o777).toBe(0o600);

  const entries = await unzip(join(out, 'a.wacz'));
  const entry = (path: string) => entries.get(path) ?? Buffer.alloc(0);
  expect(entry(`archive/${captures[0]?.file}`).equals(committed)).toBe(true);
  const [head, ...pages] = linesOf(entry('pages/pages.jsonl')).map((line) => JSON.parse(line));
  expect(head.format).toBe('json-pages-1.0');
  expect(captures.map(({ verdict }) => verdict)).toContain('challenge');
  expect(pages.map(({ url }) => url.slice(site.origin.length)).sort()).toEqual(['/', '/Z', '/a']);
  const { resources, wacz_version } = JSON.parse(entry('datapackage.json').toString());
  expect([wacz_version, resources.length]).toEqual(['1.1.1', entries.size - 2]);
  for (const { path, hash, bytes } of resources)
    expect([hash, bytes]).toEqual([sha256(entry(path)), entry(path).length]);
  expect(JSON.parse(entry('datapackage-digest.json').toString()).hash).toBe(sha256(entry('datapackage.json')));
});

test('an export that fails or is cancelled leaves nothing behind', async () => {
  const { collection, warcPath, out } = await crawled();
  const path = join(out, 'a.wacz');
  await expect(exportCollection(collection, join(out, 'a.zip'))).rejects.toThrow(/\.wacz/);
  await expect(exportCollection(collection, path, { signal: AbortSignal.abort() })).rejects.toThrow(/abort/);
  // Removed after it was opened for the index, so it is the copying that fails.
  const onProgress = () => rmSync(warcPath, { force: true });
  await expect(exportCollection(collection, path, { onProgress })).rejects.toThrow(/is missing/);
  expect(readdirSync(out)).toEqual([]);
});
