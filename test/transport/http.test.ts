import { randomBytes } from 'node:crypto';
import type { Socket } from 'node:net';
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { verifyPath } from '../../src/analysis/verify-path.ts';
import type { Config } from '../../src/protocol/settings.ts';
import { crawl, reasons, stored } from '../support/crawl.ts';
import { page, startRawSite, startSite } from '../support/site.ts';
import { skipWaits } from '../support/skipping-clock.ts';

const OK = 'HTTP/1.1 200 OK\r\n';
const CHUNKED = `${OK}Transfer-Encoding: chunked\r\n\r\n`;

/** Crawls /odd and then /next, so that a disturbed connection would show. */
async function crawlOdd(answer: (socket: Socket) => void, config: Config = {}) {
  const site = await startRawSite((path, socket) => {
    if (path === '/odd') answer(socket);
    else socket.write(`${OK}Content-Length: 4\r\n\r\nnext`);
  });
  const seeds = [`${site.origin}/odd`, `${site.origin}/next`];
  const run = await crawl({ seeds, concurrency: 1, maxAttempts: 2, ...config });
  expect((await stored(run.dir, '/next')).body.toString()).toBe('next');
  expect((await verifyPath(run.dir)).problems).toEqual([]);
  return { ...run, site, failure: async () => (await reasons(run, 'failed'))['/odd'] };
}

function drip(socket: Socket, text: string, times = Infinity) {
  let sent = 0;
  const timer = setInterval(() => sent++ < times && socket.write(text), 50);
  socket.on('close', () => clearInterval(timer));
}

describe('responses that browsers accept', () => {
  test.each([
    ['ended by closing', `${OK}\r\n`],
    ['HTTP/1.0', 'HTTP/1.0 200 OK\r\n\r\n'],
    ['no reason phrase', 'HTTP/1.1 200\r\n\r\n'],
    ['bare line feeds', 'HTTP/1.1 200 OK\nContent-Type: text/html\nContent-Length: 5\n\n'],
    ['equal lengths', `${OK}Content-Length: 5\r\nContent-Length: 5\r\n\r\n`],
    ['high bytes and repeats', `${OK}X-Note: \xE3\x81\x82\r\nSet-Cookie: a=\xFF\r\nSet-Cookie: b=2\r\n\r\n`],
    ['folded and spaced fields', `${OK}X-A: 1\r\n\t2\r\nX B : 3\r\nno colon\r\n\r\n`],
    ['a long head', `${OK}X-Long: ${'x'.repeat(100_000)}\r\n\r\n`],
  ])('%s: the head is stored byte for byte', async (_name, head) => {
    const { dir } = await crawlOdd((socket) => socket.end(`${head}hello`, 'latin1'));
    const capture = { status: 200, verdict: 'ok', truncated: null };
    expect(await stored(dir, '/odd')).toMatchObject({ head, body: Buffer.from('hello'), capture });
  });

  test.each(['100 Continue', '103 Early Hints\r\nLink: </a.css>'])('%j comes first', async (interim) => {
    const head = `${OK}Content-Length: 2\r\n\r\n`;
    const { dir } = await crawlOdd((socket) => socket.write(`HTTP/1.1 ${interim}\r\n\r\n${head}hi`));
    expect(await stored(dir, '/odd')).toMatchObject({ head, capture: { status: 200, bytes: 2 } });
  });

  test.each([
    ['3+3', `${CHUNKED}3\r\nabc\r\n3\r\ndef\r\n0\r\n\r\n`],
    ['1+5 with extensions and trailers', `${CHUNKED}1;x=y\r\na\r\n05\nbcdef\n0\r\nX-T: 1\r\n\r\n`],
    ['chunks and a length', `${OK}Content-Length: 99\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nabcdef\r\n0\r\n\r\n`],
    ['a length, and bytes past it', `${OK}Content-Length: 6\r\n\r\nabcdefgh`],
  ])('framing by %s gives one digest, and a head that agrees', async (_name, response) => {
    const { head, body, capture } = await stored((await crawlOdd((socket) => socket.write(response))).dir, '/odd');
    expect([body.toString(), capture.digest]).toEqual(['abcdef', 'sha1:D6FMCDZDYW23YELHXWUEXAZ6LQCXU56S']);
    expect(head).not.toMatch(/^transfer-encoding|^content-length: 99/im);
  });

  test('a peer that closes while the reader waits for the disk loses nothing', async () => {
    const body = randomBytes(3 * 2 ** 20);
    const { dir } = await crawlOdd((socket) => socket.end(Buffer.concat([Buffer.from(`${OK}\r\n`), body])));
    expect((await stored(dir, '/odd')).body.equals(body)).toBe(true);
  });

  test('every content encoding is read for links and stored as it came', async () => {
    const codings: [string, (text: string) => Buffer][] = [
      ['gzip', gzipSync],
      ['br', brotliCompressSync],
      ['deflate', deflateSync],
      ['deflate', deflateRawSync],
      ['gzip, br', (text) => brotliCompressSync(gzipSync(text))],
      ['gzip', (text) => Buffer.from(text)],
    ];
    const replies = codings.map(([name, encode], index) => ({
      headers: { 'Content-Encoding': name },
      body: encode(page(`Page ${index}`, `/${index + 1}`)),
    }));
    const site = await startSite((path) => replies[Number(path.slice(1))]);
    const { dir } = await crawl({ seeds: [`${site.origin}/0`] });
    expect(site.paths()).toHaveLength(codings.length + 1);
    expect(site.hits[1]?.headers['accept-encoding']).toBe('gzip, br');
    for (const [index, { body }] of replies.entries()) expect((await stored(dir, `/${index}`)).body).toEqual(body);
  });
});

describe('failures have a name, and the crawl goes on', () => {
  test.each([
    [`${OK}Content-Length: 2\r\nContent-Length: 9\r\n\r\nhi`, /Conflicting Content-Length/],
    ['SSH-2.0-OpenSSH\r\n', /not HTTP/],
    [`${OK}X: ${'x'.repeat(300_000)}\r\n\r\n`, /maxHeaderBytes/],
    ['HTTP/1.1 100 Continue\r\n\r\n'.repeat(50), /Endless interim/],
    [`${CHUNKED}2\r\nhi\r\nzz\r\n`, /chunk framing/],
    ['', /no answer within/],
  ])('response %#', async (response, reason) => {
    const { failure } = await crawlOdd((socket) => socket.write(response), { headerTimeoutSeconds: 1, maxAttempts: 1 });
    expect(await failure()).toMatch(reason);
  });

  test.each([
    ['disconnect', 'end', /closed the connection/],
    ['time', 'write', /stalled/],
  ] as const)('a body that breaks off is kept as truncated by %s, and retried', async (truncated, method, reason) => {
    skipWaits();
    const run = await crawlOdd((socket) => socket[method](`${OK}Content-Length: 9\r\n\r\nhi`), {
      stallTimeoutSeconds: 0.3,
    });
    const { record, body } = await stored(run.dir, '/odd');
    expect([record.field('warc-truncated'), body.toString()]).toEqual([truncated, 'hi']);
    expect(await run.failure()).toMatch(reason);
    expect(run.site.paths.filter((path) => path === '/odd')).toHaveLength(2);
  });

  test.each([
    ['audio/mpeg', { streamTimeoutSeconds: 0.4 }, 'time'],
    ['text/plain', { totalTimeoutSeconds: 0.8 }, 'time'],
    ['text/plain', { maxBodyBytes: 3000 }, 'length'],
  ])('an endless %s stream is cut by %j and not retried', async (type, config, truncated) => {
    const run = await crawlOdd((socket) => {
      socket.write(`${OK}Content-Type: ${type}\r\nTransfer-Encoding: chunked\r\n\r\n`);
      drip(socket, `400\r\n${'x'.repeat(1024)}\r\n`);
    }, config);
    const reason = expect.stringContaining(Object.keys(config).join());
    expect((await stored(run.dir, '/odd')).capture).toMatchObject({ truncated, reason });
    expect(run.site.paths).toEqual(['/odd', '/next']);
  });

  test.each([
    ['a redirect', 'HTTP/1.1 302 Found\r\nLocation: /found\r\nContent-Length: 9\r\n\r\n'],
    ['a page', `${OK}Content-Type: text/html\r\nContent-Length: 99\r\n\r\n<a href="/found">x</a>`],
  ])('%s whose body always breaks off is still followed', async (_name, response) => {
    skipWaits();
    expect((await crawlOdd((socket) => socket.end(response))).site.paths).toContain('/found');
  });

  test('a slow file of stated length is left to finish', async () => {
    const answer = (socket: Socket) => {
      socket.write(`${OK}Content-Type: audio/mpeg\r\nContent-Length: 12\r\n\r\n`);
      drip(socket, 'x', 12);
    };
    const { dir } = await crawlOdd(answer, { streamTimeoutSeconds: 0.2 });
    expect((await stored(dir, '/odd')).capture).toMatchObject({ bytes: 12, truncated: null });
  });

  test('a retry takes a new connection, so silently dropped ones cannot use up its attempts', async () => {
    skipWaits();
    const used = new WeakSet<Socket>();
    const site = await startSite((path, { socket }) => {
      if (!used.has(socket)) return used.add(socket) && page(path);
      socket.destroy();
      return null;
    });
    const seeds = Array.from({ length: 8 }, (_, index) => `${site.origin}/${index}`);
    expect((await crawl({ seeds, maxAttempts: 2, concurrency: 1 })).summary).toMatchObject({ saved: 8, failed: 0 });
  });

  test('a server error is retried, and a missing page is not', async () => {
    skipWaits();
    let failures = 1;
    const site = await startSite((path) => {
      if (path === '/flaky') return failures-- > 0 ? { status: 500 } : page('Flaky');
      return path === '/' ? page('Home', '/flaky', '/gone') : undefined;
    });
    expect((await crawl({ seeds: [site.origin] })).summary).toMatchObject({ saved: 2, failed: 1 });
    expect(site.paths().sort()).toEqual(['/', '/flaky', '/flaky', '/gone']);
  });
});
