import { createHash } from 'node:crypto';
import zlib from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { DecodeError } from '../../src/inspect/compression.ts';
import { decodeBody, decodeStream } from '../../src/inspect/decode.ts';
import type { HeaderList } from '../../src/protocol/headers.ts';
import { linksOf, serve } from './support.ts';

const hasZstd = typeof zlib.zstdCompressSync === 'function';
const lines = Array.from({ length: 6000 }, (_, index) => createHash('sha1').update(`${index}`).digest('hex'));
const content = Buffer.from(lines.join('\n'));
const labelled = (coding: string): HeaderList => [['Content-Encoding', coding]];
const brotli = (input: Buffer): Buffer =>
  zlib.brotliCompressSync(input, { params: { [zlib.constants.BROTLI_PARAM_QUALITY]: 3 } });

const CODINGS: [string, (input: Buffer) => Buffer][] = [
  ['gzip', zlib.gzipSync],
  ['X-Gzip', zlib.gzipSync],
  ['deflate', zlib.deflateSync],
  ['deflate', zlib.deflateRawSync],
  ['br', brotli],
  ['br, identity, gzip', (input) => zlib.gzipSync(brotli(input))],
];
if (hasZstd) CODINGS.push(['zstd', zlib.zstdCompressSync]);

async function* inChunks(body: Buffer, chunkBytes: number): AsyncGenerator<Uint8Array> {
  for (let at = 0; at < body.length; at += chunkBytes) yield body.subarray(at, at + chunkBytes);
}

async function streamed(body: Buffer, coding: string, partial = false, chunkBytes = 7001): Promise<Buffer> {
  const parts: Uint8Array[] = [];
  for await (const part of decodeStream(inChunks(body, chunkBytes), labelled(coding), { partial })) parts.push(part);
  return Buffer.concat(parts);
}

const whole = (body: Buffer, coding: string, partial = false): Promise<Buffer> =>
  decodeBody(body, labelled(coding), { maxBytes: 1 << 24, partial });

describe.each([
  ['decodeBody', whole],
  ['decodeStream', streamed],
])('%s', (_name, decode) => {
  test.each(CODINGS)('%s: sound, followed by junk, mislabelled, empty and cut', async (coding, compress) => {
    const body = compress(content);
    expect((await decode(body, coding)).equals(content)).toBe(true);
    expect((await decode(Buffer.concat([body, Buffer.from('\n<!-- 3 ms -->')]), coding)).equals(content)).toBe(true);
    expect((await decode(content, coding)).equals(content)).toBe(true);
    expect(await decode(Buffer.alloc(0), coding)).toHaveLength(0);
    for (const text of ['', 'x', 'hello']) expect(`${await decode(compress(Buffer.from(text)), coding)}`).toBe(text);

    const cut = body.subarray(0, Math.floor(body.length * 0.8));
    await expect(decode(cut, coding)).rejects.toThrow(/ends early/);
    const start = await decode(cut, coding, true);
    expect(start.length).toBeGreaterThan(1000);
    expect(start.equals(content.subarray(0, start.length))).toBe(true);
  });

  test('members are joined', async () => {
    const twice = (compress: (text: string) => Buffer): Buffer => Buffer.concat([compress('a'), compress('b')]);
    expect(`${await decode(twice(zlib.gzipSync), 'gzip')}`).toBe('ab');
    if (hasZstd) expect(`${await decode(twice(zlib.zstdCompressSync), 'zstd')}`).toBe('ab');
  });

  test('the bytes outrank the label', async () => {
    for (const coding of ['deflate', 'br', 'gzip, gzip'])
      expect(`${await decode(zlib.gzipSync('a'), coding)}`).toBe('a');
    expect(`${await decode(zlib.deflateSync('a'), 'gzip')}`).toBe('a');
  });

  test('compressed bytes never pass as content', async () => {
    await expect(decode(brotli(content), 'gzip')).rejects.toThrow(/labelled gzip/);
    await expect(decode(brotli(content), 'compress')).rejects.toThrow(/"compress" is not supported/);
    const damaged = zlib.gzipSync(content);
    damaged.writeUInt32LE(0, damaged.length - 8);
    await expect(decode(damaged, 'gzip')).rejects.toThrow(/checksum/);
    if (!hasZstd) await expect(decode(Buffer.from('28b52ffd2001090000', 'hex'), 'zstd')).rejects.toThrow(/zstd/);
  });
});

test('any damage gives content or a DecodeError, in any chunking', async () => {
  const damage = fc.tuple(
    fc.constantFrom(...CODINGS),
    fc.nat(),
    fc.nat(255),
    fc.integer({ min: 1, max: 600 }),
    fc.boolean(),
  );
  const property = fc.asyncProperty(damage, async ([[coding, compress], at, byte, chunkBytes, partial]) => {
    const body = compress(content.subarray(0, 1500));
    body[at % body.length] = byte;
    await streamed(body, coding, partial, chunkBytes).catch((error) => expect(error).toBeInstanceOf(DecodeError));
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test('a failing source keeps its own error, and an abandoned one is closed', async () => {
  const body = zlib.gzipSync(content);
  let isClosed = false;
  async function* failing(): AsyncGenerator<Uint8Array> {
    try {
      yield* inChunks(body.subarray(0, 100_000), 1000);
      throw new Error('disk');
    } finally {
      isClosed = true;
    }
  }
  for await (const _chunk of decodeStream(failing(), labelled('gzip'))) break;
  expect(isClosed).toBe(true);
  await expect(async () => {
    for await (const _chunk of decodeStream(failing(), labelled('gzip')));
  }).rejects.toThrow(/^disk$/);
});

test('a bomb of 20 GB stops at the limit', async () => {
  const bomb = zlib.gzipSync(Buffer.concat(Array(20_000).fill(zlib.gzipSync(Buffer.alloc(1 << 20)))));
  await expect(whole(bomb, 'gzip, gzip')).rejects.toThrow(/limit of 16777216 bytes/);
  expect(await serve(bomb, { headers: labelled('gzip, gzip') })).toMatchObject({
    verdict: 'ok',
    problem: expect.stringMatching(/limit/),
  });
});

test('links survive a wrong label and a lost trailer', async () => {
  const headers = labelled('gzip');
  expect((await linksOf('<a href=/a>', { headers })).pages).toEqual(['/a']);
  const cut = await serve(zlib.gzipSync('<a href=/a>').subarray(0, -5), { headers });
  expect([cut.links.pages.length, cut.problem]).toEqual([1, 'The gzip data ends early.']);
});

test('robots.txt is decoded up to 512 KiB', async () => {
  const body = zlib.gzipSync('Disallow: /x\n'.repeat(100_000));
  const { robotsBody, thin } = await serve(body, { kind: 'robots', headers: labelled('gzip') });
  expect([robotsBody?.length, thin]).toEqual([512 * 1024, null]);
});
