import { randomBytes } from 'node:crypto';
import { constants, createSecureServer, type Http2ServerRequest, type Http2ServerResponse } from 'node:http2';
import { createServer } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { headerValues } from '../../src/protocol/headers.ts';
import { cli, crawl, reasons, stored } from '../support/crawl.ts';
import { hasProxies, loopbackCertificate, startMicrosocks, startTinyproxy } from '../support/proxies.ts';
import { listen, page, tree } from '../support/site.ts';

type Handler = (request: Http2ServerRequest, response: Http2ServerResponse) => unknown;

const pages: Handler = ({ url }, response) => {
  const body = tree(7)(url);
  response.writeHead(body ? 200 : 404, { 'content-type': 'text/html', 'set-cookie': ['a=1', 'b=2'] }).end(body ?? '');
};
const status =
  (code: number, headers = {}): Handler =>
  (_request, response) =>
    response.writeHead(code, headers).end('No');

/** Without `overHttp1`, the server offers only h2. */
async function startServer(overHttp2: Handler, overHttp1?: Handler) {
  const { caFile, pem } = loopbackCertificate();
  const hits = { http1: [] as string[], http2: [] as string[] };
  const server = createSecureServer({ ...pem, allowHTTP1: Boolean(overHttp1) }, (request, response) => {
    const isHttp2 = request.httpVersion === '2.0';
    hits[isHttp2 ? 'http2' : 'http1'].push(request.url);
    (isHttp2 ? overHttp2 : overHttp1)?.(request, response);
  });
  const site = await listen(server);
  return { site, hits, config: { caFile, requisites: false, seeds: [`https://127.0.0.1:${site.port}/0`] } };
}

describe.runIf(hasProxies)('HTTP/2', () => {
  test.each<[string, Handler | undefined]>([
    ['answers 426', status(426)],
    ['answers 505', status(505)],
    ['hangs up', ({ socket }) => socket.destroy()],
    ['answers in frames', ({ socket }) => socket.end(Buffer.from([0, 0, 0, 4, 0, 0, 0, 0, 0]))],
    ['offers only h2', undefined],
  ])('is used with a server that %s', async (_name, overHttp1) => {
    const { site, hits, config } = await startServer(pages, overHttp1);
    const { summary, captures } = await crawl({ ...config, maxAttempts: 1, concurrency: 1 });
    expect(summary).toMatchObject({ saved: 7, validShare: 1 });
    expect([hits.http1.length, hits.http2.length, captures.length]).toEqual([overHttp1 ? 1 : 0, 8, 8]);
    expect(site.connections).toBeLessThanOrEqual(3);
  });

  test('is stored as HTTP/1.1 with its protocol named, after a 426 that is not the page', async () => {
    const { config } = await startServer(pages, (request, response) =>
      status(request.url === '/robots.txt' ? 404 : 426)(request, response),
    );
    const { dir, captures } = await crawl({ ...config, maxPages: 1 });
    expect(captures.map(({ status }) => status)).toEqual([404, 200]);
    const { head, body, record } = await stored(dir, '/0');
    expect(head).toMatch(/^HTTP\/1.1 200 OK\r\ncontent-type: text\/html\r\nset-cookie: a=1\r\nset-cookie: b=2\r\n/);
    expect(body.toString()).toBe(tree(7)('/0'));
    expect(headerValues(record.fields, 'warc-protocol')).toEqual(['h2', 'tls/1.3']);
    expect((await cli('verify', dir)).code).toBe(0);
  });

  test('is not used where HTTP/1.1 works, nor for the 426 of a WebSocket', async () => {
    const { hits, config } = await startServer(pages, (request, response) =>
      (request.url === '/1' ? status(426, { upgrade: 'websocket' }) : pages)(request, response),
    );
    expect((await crawl(config)).summary.saved).toBe(4);
    expect(hits.http2).toEqual([]);
  });

  test('a 426 stands, unrepeated, when the server has no HTTP/2', async () => {
    const { caFile, pem } = loopbackCertificate();
    const asked: unknown[] = [];
    const server = createServer(pem, ({ url }, response) => response.writeHead(asked.push(url) > 1 ? 426 : 404).end());
    const run = await crawl({ caFile, seeds: [`https://127.0.0.1:${(await listen(server)).port}/`] });
    expect(await reasons(run, 'failed')).toMatchObject({ '/': expect.stringContaining('426') });
    expect(asked).toEqual(['/robots.txt', '/']);
  });

  test.each([startTinyproxy, startMicrosocks])('goes by a proxy, within the cap (%#)', async (startProxy) => {
    const from = new Set<unknown>();
    let [open, mostOpen] = [0, 0];
    const slow: Handler = async (request, response) => {
      from.add(request.socket.remoteAddress);
      mostOpen = Math.max(mostOpen, ++open);
      await sleep(30);
      open--;
      pages(request, response);
    };
    const { config } = await startServer(slow, status(426));
    const proxies = [{ url: (await startProxy({ from: '127.0.0.2' })).url }];
    const { summary } = await crawl({ ...config, proxies, concurrency: 2 });
    expect([summary.saved, [...from]]).toEqual([7, ['127.0.0.2']]);
    expect(mostOpen).toBeLessThanOrEqual(2);
    expect(summary.exits[0]?.bytes).toBeGreaterThan(7 * page('Page 0').length);
  });

  test('keeps to the limits, and tells a body that broke off from a whole one', async () => {
    const large = randomBytes(5_000_000);
    const answers: Record<string, Handler> = {
      '/large': (_request, response) => response.end(large),
      '/huge': (_request, response) => response.end(Buffer.concat([large, large])),
      '/head': (_request, response) => response.writeHead(200, { 'x-long': 'x'.repeat(3000) }).end(),
      '/silent': () => {},
      '/stalled': (_request, response) => response.write('Half'),
      '/reset': ({ stream }, response) => response.write('Half', () => stream.destroy(new Error('Broken'))),
      '/cancelled': ({ stream }) => stream.close(constants.NGHTTP2_CANCEL),
      '/dropped': ({ stream }, response) => response.write('Half', () => stream.session?.destroy()),
    };
    const { config } = await startServer((request, response) => (answers[request.url] ?? pages)(request, response));
    const crawlOf = (paths: string[], limits: object) => {
      const seeds = paths.map((path) => new URL(path, config.seeds[0]).href);
      return crawl({ ...config, ...limits, seeds, maxAttempts: 1, mode: 'fixed', concurrency: 8 });
    };
    // Each time-out has a crawl of its own, or on a busy machine it would catch the other answers too.
    const [run, silent, stalled] = await Promise.all([
      crawlOf(['/large', '/huge', '/head', '/reset', '/cancelled', '/dropped'], {
        maxBodyBytes: 6e6,
        maxHeaderBytes: 2048,
      }),
      crawlOf(['/silent'], { headerTimeoutSeconds: 2 }),
      crawlOf(['/stalled'], { stallTimeoutSeconds: 1 }),
    ]);
    expect(await reasons(silent, 'failed')).toEqual({ '/silent': expect.stringContaining('no answer within') });
    expect(await reasons(stalled, 'failed')).toEqual({ '/stalled': expect.stringContaining('stalled') });
    expect((await stored(run.dir, '/large')).body.equals(large)).toBe(true);
    expect((await stored(run.dir, '/huge')).capture).toMatchObject({ truncated: 'length', bytes: 6e6 });
    expect(await reasons(run, 'failed')).toEqual({
      '/head': expect.stringContaining('maxHeaderBytes'),
      '/reset': expect.stringContaining('broke off'),
      '/cancelled': expect.stringContaining('broke off'),
      '/dropped': expect.stringContaining('closed the connection'),
    });
  });
});
