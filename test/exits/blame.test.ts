import { createServer, type ServerResponse } from 'node:http';
import { describe, expect, test } from 'vitest';
import { configFrom } from '../../src/cli/crawl-flags.ts';
import { crawl, reasons, startCrawl, until } from '../support/crawl.ts';
import { listen, page, tree } from '../support/site.ts';
import { skipWaits } from '../support/skipping-clock.ts';
import { texts } from './support.ts';

const site = tree(30);
const seeds = ['http://site.invalid/0'];

/** A proxy that answers for every site by itself, unless `instead` does. */
async function startProxy(label: string, instead: (url: URL, response: ServerResponse) => unknown = () => false) {
  const server = createServer(({ url = '' }, response) => {
    const asked = new URL(url);
    if (instead(asked, response)) return;
    response.writeHead(200, { 'Content-Type': 'text/html' }).end(site(asked.pathname) ?? page('Other'));
  });
  return { server, proxy: { url: (await listen(server)).origin, label } };
}

async function twoProxies(instead: Parameters<typeof startProxy>[1]) {
  return [(await startProxy('a', instead)).proxy, (await startProxy('b', instead)).proxy];
}

describe('a refusal that is not about the exit', () => {
  test('private pages in a row do not pass for blocks that spread', async () => {
    const isPrivate = (id: number) => id >= 15 && id % 5 !== 4;
    const proxies = await twoProxies(
      ({ pathname }, response) => isPrivate(Number(pathname.slice(1))) && response.writeHead(403).end('Members'),
    );
    const config = { seeds, proxies, concurrency: 1, mode: 'fixed', maxAttempts: 1 } as const;
    const run = await crawl(config);
    expect(run.summary).toMatchObject({ endReason: 'done', saved: 18, failed: 12 });
    expect(texts(await run.decisions())).not.toContain('is blocked');
  });

  test('an exit is cleared once another is refused the same page and served the next', async () => {
    skipWaits();
    const proxies = await twoProxies(
      ({ pathname }, response) => pathname === '/2' && response.writeHead(403, { 'X-Sucuri-Block': 'BNP005' }).end(),
    );
    const run = await crawl({ seeds, proxies, concurrency: 1, rate: 5, maxRate: 5, maxAttempts: 2 });
    expect(texts(await run.decisions())).toMatch(/Exit (.) is not blocked after all.*Exit \1 is blocked/s);
    expect(run.summary).toMatchObject({ endReason: 'done', failed: 1 });
  });

  test("a site's own 407, passed on by the proxy, fails that URL alone", async () => {
    const proxies = await twoProxies(
      ({ pathname }, response) => pathname === '/29' && response.writeHead(407, { Via: '1.1 proxy' }).end(),
    );
    const { summary } = await crawl({ seeds, proxies });
    expect(summary).toMatchObject({ saved: 29, failed: 1, exits: [{ failures: 0 }, { failures: 0 }] });
  });

  test('a site that the gateway turns down does not keep the exit down for the others', async () => {
    skipWaits();
    const { proxy } = await startProxy('a', ({ host }, answer) => host === 'no.invalid' && answer.writeHead(407).end());
    const run = await crawl({ seeds: ['http://no.invalid/', ...seeds], proxies: [proxy], rate: 10, maxRate: 10 });
    expect(run.summary.saved).toBe(30);
    expect(run.summary.parked).toMatchObject([{ reason: expect.stringContaining('turns this site down') }]);
  });
});

test('an exit that brought only blocks is not called healthy after the run', async () => {
  const blocked = await startProxy('b', (_url, response) => response.writeHead(403, { 'X-Sucuri-Block': 'B' }).end());
  const run = await crawl({ seeds, proxies: [(await startProxy('a')).proxy, blocked.proxy] });
  expect(await run.engine.request('exits', {})).toMatchObject([{ state: 'healthy' }, { state: 'resting' }]);
});

describe('silence', () => {
  const limits = { headerTimeoutSeconds: 1, connectTimeoutSeconds: 1 };

  test('a proxy that freezes is down, and costs the site nothing', async () => {
    const { server, proxy } = await startProxy('a', ({ pathname }) => {
      if (pathname === '/0') server.removeAllListeners('connection');
      return pathname !== '/robots.txt';
    });
    const run = await startCrawl({ seeds, proxies: [proxy], ...limits });
    await until(async () => texts(await run.decisions()).includes('All exits are down'));
    expect(await run.engine.request('exits', {})).toMatchObject([
      { state: 'resting', stateText: 'The proxy has stopped answering', verdicts: { 'network-error': 0 } },
    ]);
  });

  test("a page that never comes through a live proxy is the site's failure", async () => {
    const { proxy } = await startProxy('a', ({ pathname }) => pathname === '/29');
    const run = await crawl({ seeds, proxies: [proxy], ...limits, maxAttempts: 1 });
    expect(await reasons(run, 'failed')).toEqual({ '/29': expect.stringContaining('Timed out') });
    expect(run.summary.exits).toMatchObject([{ failures: 0 }]);
  });
});

test.each([
  ['a password with a slash in a seed', ['http://me:hush/x@site.invalid/'], {}],
  ['a cookie in place of a cookies file', seeds, { cookiesFile: ['sid=hush'] }],
])('the error about %s does not repeat it', async (_name, urls, flags) => {
  await expect(configFrom(urls, flags)).rejects.toThrow(/^(?!.*hush).*(cannot be crawled|names no file)/);
});
