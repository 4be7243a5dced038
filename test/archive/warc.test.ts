import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { verifyPath } from '../../src/analysis/verify-path.ts';
import { storedMember } from '../../src/archive/gzip-member.ts';
import { crawl, tempDir, warcsIn } from '../support/crawl.ts';
import { isFullSoak } from '../support/needs.ts';
import { seededRandom } from '../support/random.ts';
import { hasSharedData, sharedData } from '../support/shared-data.ts';
import { page, startSite, tree } from '../support/site.ts';

import { recordsOf } from './support.ts';

test('a file holds warcinfo, then linked records that the index points to', async () => {
  const site = await startSite({ '/': page('Home') });
  const { dir, captures } = await crawl({ seeds: [site.origin], operator: 'The library' });
  const [file = ''] = warcsIn(dir);
  expect(basename(file)).toMatch(/^crawl-\d{14}-00001\.warc\.gz$/);
  const records = await recordsOf(file);
  expect(new Set(records.map(({ version }) => version))).toEqual(new Set(['WARC/1.1']));
  expect(records[0]?.fields).toMatchObject({ 'warc-type': 'warcinfo', 'warc-filename': basename(file) });
  expect(records[0]?.body.toString()).toMatch(/software: Andante.*operator: The library.*exit: direct.*settings: \{/s);
  const [request, response, metadata] = records.filter(({ url }) => url === `${site.origin}/`);
  const digest = expect.stringMatching(/^sha1:[A-Z2-7]{32}$/);
  const id = response?.fields['warc-record-id'];
  expect(request?.fields).toMatchObject({ 'warc-type': 'request', 'warc-concurrent-to': id });
  expect(response?.fields).toMatchObject({
    'warc-concurrent-to': request?.fields['warc-record-id'],
    'warc-ip-address': '127.0.0.1',
    'warc-block-digest': digest,
    'warc-payload-digest': digest,
  });
  expect(metadata?.fields['warc-refers-to']).toBe(id);
  expect(metadata?.body.toString()).toContain('verdict: ok');
  const { offset = 0, length = 0 } = captures.at(-1) ?? {};
  const member = gunzipSync(readFileSync(file).subarray(offset, offset + length)).toString();
  expect(member).toMatch(/^WARC\/1\.1\r\nWARC-Type: response/);
  expect(member.endsWith(`\r\n\r\n${page('Home')}\r\n\r\n`)).toBe(true);
});

test.each([{ warcSize: 6000 }, { warcAgeSeconds: 0.1 }])('files roll over at %j', async (config) => {
  const pages = tree(15);
  const site = await startSite((path) => sleep(150, pages(path)));
  const { dir } = await crawl({ seeds: [`${site.origin}/0`], ...config });
  expect(warcsIn(dir).length).toBeGreaterThan(2);
  for (const file of warcsIn(dir)) {
    const types = (await recordsOf(file)).map(({ type }) => type).join(' ');
    expect(types).toMatch(/^warcinfo( request response| metadata)+$/);
    expect(file).toMatch(/\.warc\.gz$/);
  }
  expect((await verifyPath(dir)).problems).toEqual([]);
});

test('the reader finds seeded damage, and neither throws nor hangs', async () => {
  const site = await startSite(tree(3));
  const zipped = readFileSync(warcsIn((await crawl({ seeds: [`${site.origin}/0`] })).dir)[0] ?? '');
  const [random, file] = [seededRandom(11), join(tempDir(), 'fuzzed.warc')];
  const below = (limit: number) => Math.floor(random() * limit);
  const rounds = isFullSoak ? 600 : 160;
  let noticed = 0;
  for (let round = 0; round < rounds; round++) {
    const whole = round % 2 ? zipped : gunzipSync(zipped);
    const [at, from] = [below(whole.length), below(whole.length)];
    const junk = [
      Buffer.from([below(256), below(256)]),
      whole.subarray(from, from + below(900)),
      Buffer.alloc(below(99)),
    ];
    const parts = [whole.subarray(0, at), junk[below(3)] as Buffer, whole.subarray(at + below(4) ** below(8))];
    writeFileSync(file, Buffer.concat(parts));
    const { problems } = await verifyPath(file);
    for (const { offset } of problems) expect(offset).toBeLessThanOrEqual(statSync(file).size);
    noticed += Number(problems.length > 0);
  }
  // No digest covers a plain record's own fields.
  expect(noticed).toBeGreaterThan(rounds * 0.75);
});

describe.runIf(hasSharedData)("other tools' files", () => {
  const names = hasSharedData ? readdirSync(sharedData('warc')).filter((name) => /\.warc(\.gz)?$/.test(name)) : [];
  test.each(names)('%s', async (name) => {
    const { problems } = await verifyPath(sharedData(`warc/${name}`));
    expect(problems.length > 0, JSON.stringify(problems)).toBe(name.startsWith('bad-'));
  });
});

test('a stored member unpacks to its parts, wherever they meet the size of a block', () => {
  const size = fc.oneof(fc.constantFrom(0, 1, 65_534, 65_535, 65_536, 131_070), fc.nat(200_000));
  fc.assert(
    fc.property(fc.array(size, { maxLength: 4 }), (sizes) => {
      const parts = [
        ...sizes.map((bytes) => Buffer.alloc(bytes, `part of ${bytes}`)),
        Buffer.from(new ArrayBuffer(0)),
        Buffer.from('end'),
      ];
      expect(gunzipSync(storedMember(parts)).equals(Buffer.concat(parts))).toBe(true);
    }),
    { seed: 1, numRuns: 100 },
  );
});
