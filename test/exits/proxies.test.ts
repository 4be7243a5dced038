import { createServer } from 'node:https';
import { connect } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { describe, expect, test } from 'vitest';
import { freePort } from '../../scripts/support.ts';
import { crawl, startCrawl, testEngine, until } from '../support/crawl.ts';
import { hasProxies, loopbackCertificate, startMicrosocks, startTinyproxy } from '../support/proxies.ts';
import { listen, tree } from '../support/site.ts';
import { skipWaits } from '../support/skipping-clock.ts';
import { texts, warcText, watchedSite } from './support.ts';

describe.runIf(hasProxies)('through tinyproxy and microsocks', () => {
  const fourExits = () =>
    Promise.all(
      [startTinyproxy, startTinyproxy, startMicrosocks, startMicrosocks].map(async (start, index) => {
        const { url } = await start({ from: `127.0.0.${index + 2}`, user: 'me', password: 'open-sesame' });
        return { url, label: `exit-${index}`, country: ['de', 'fr'][index % 2] };
      }),
    );

  test('four exits against a ceiling of 5/s give no more than 5/s at the server, and each capture names its exit', async () => {
    skipWaits();
    const [site, proxies] = [await watchedSite(tree(19)), await fourExits()];
    const { captures, dir, engine } = await crawl({
      seeds: site.seeds,
      proxies,
      rate: 5,
      maxRate: 5,
      burst: 1,
      pricePerGb: 1000,
    });
    // Load can only slow it, so the lower bound is shown in virtual time.
    const pages = site.hits.slice(1);
    expect((pages.at(-1)?.atMs ?? 0) - (pages[0]?.atMs ?? 0)).toBeGreaterThan(17 * 200);
    expect(new Set(site.from)).toEqual(new Set([2, 3, 4, 5].map((last) => `127.0.0.${last}`)));
    for (const [index, { path }] of site.hits.entries()) {
      const number = Number(site.from[index]?.at(-1)) - 2;
      const capture = captures.find(({ url }) => url.endsWith(path));
      expect(capture).toMatchObject({ exit: `exit-${number}`, country: proxies[number]?.country });
    }
    expect(warcText(dir)).toMatch(/exit: exit-0 \(de\)\r\nexit: exit-1 \(fr\).*exit: exit-1\r\nexit-country: fr/s);
    expect(warcText(dir)).not.toMatch(/WARC-IP-Address|GET http:/);
    for (const exit of await engine.request('exits', {})) {
      expect(exit).toMatchObject({ state: 'healthy', failures: 0, cost: expect.closeTo(exit.bytes / 1e6) });
      expect(exit.bytes).toBeGreaterThan(exit.verdicts.ok * 700);
    }
  });

  test('one Retry-After stops all exits, and the exit that got it asks again', async () => {
    skipWaits();
    const site = await watchedSite((path) =>
      site.hits.length === 4 ? { status: 429, headers: { 'Retry-After': '2' } } : tree(8)(path),
    );
    const { summary } = await crawl({ seeds: site.seeds, proxies: await fourExits(), concurrency: 1 });
    expect((site.hits[4]?.atMs ?? 0) - (site.hits[3]?.atMs ?? 0)).toBeGreaterThanOrEqual(2000);
    expect(site.from[4]).toBe(site.from[3]);
    expect(summary.saved).toBe(8);
  });

  test('https goes by CONNECT, by SOCKS5 and by a proxy that itself speaks TLS', async () => {
    const { caFile, pem } = loopbackCertificate();
    const { port } = await listen(createServer(pem, ({ url = '' }, response) => response.end(tree(9)(url))));
    const login = { user: 'me', password: 'open-sesame' };
    const [tiny, socks] = [await startTinyproxy(login), await startMicrosocks({ ...login, password: 'p@ss:w/rd#%é' })];
    const front = await listen(
      createTlsServer(pem, (socket) =>
        socket
          .on('error', () => {})
          .pipe(connect(tiny.port, '127.0.0.1').on('error', () => {}))
          .pipe(socket),
      ),
    );
    const proxies = [tiny.url, socks.url, `https://me:open-sesame@127.0.0.1:${front.port}`].map((url) => ({ url }));
    const { summary } = await crawl({ seeds: [`https://127.0.0.1:${port}/0`], proxies, caFile });
    expect(summary).toMatchObject({ saved: 9, validShare: 1 });
    expect(summary.exits.map(({ requests, failures, bytes }) => [requests > 1, failures, bytes > 2000])).toEqual(
      proxies.map(() => [true, 0, true]),
    );
  });

  test('a dead proxy and a wrong password cost the site and the URLs nothing', async () => {
    const site = await watchedSite(tree(10));
    const login = { user: 'me', password: 'right' };
    const [tiny, socks] = [await startTinyproxy({ ...login, from: '127.0.0.2' }), await startMicrosocks(login)];
    const bad = [`127.0.0.1:${await freePort()}`, ...[tiny, socks].map(({ url }) => url.replace('right', 'wrong'))];
    const run = await crawl({ seeds: site.seeds, proxies: [...bad, tiny.url].map((url) => ({ url })), maxAttempts: 1 });
    expect(run.summary).toMatchObject({ saved: 10, requests: 11, failed: 0, validShare: 1 });
    expect(run.captures).toHaveLength(11);
    expect(new Set(site.from)).toEqual(new Set(['127.0.0.2']));
    expect(
      texts(await run.decisions()).match(/refused the user name or password|connection was refused/g),
    ).toHaveLength(3);
  });

  test.each([startTinyproxy, startMicrosocks])(
    'when the only proxy dies the crawl holds, and goes on when it is back (%#)',
    async (start) => {
      const proxy = await start({ from: '127.0.0.2' });
      const site = await watchedSite(async (path) => {
        if (site.hits.length === 3) await proxy.stop();
        return tree(6)(path);
      });
      const run = await startCrawl({
        seeds: site.seeds,
        proxies: [{ url: proxy.url }],
        maxAttempts: 1,
        concurrency: 1,
      });
      await until(async () =>
        (await run.engine.request('snapshot', {})).run?.pauseReason?.includes('All exits are down'),
      );
      expect(await run.engine.request('exits', {})).toMatchObject([{ state: 'resting' }]);
      await start({ from: '127.0.0.2', port: proxy.port });
      expect(await run.ended()).toMatchObject({ saved: 6, failed: 0, validShare: 1 });
      expect(new Set(site.from)).toEqual(new Set(['127.0.0.2']));
    },
  );

  test("a dead site behind healthy proxies is the site's failure, and no proxy's error page is archived", async () => {
    skipWaits();
    const [site, closed] = [await watchedSite(tree(15)), await freePort()];
    const proxies = [await startTinyproxy(), await startMicrosocks()].map(({ url }) => ({ url }));
    const run = await crawl({ seeds: [...site.seeds, `http://localhost:${closed}/`], proxies });
    expect(run.summary).toMatchObject({
      saved: 15,
      parked: [{ target: 'localhost', reason: expect.stringContaining('The proxy could not') }],
    });
    expect(run.captures.filter(({ target }) => target === 'localhost')).toEqual([]);
    expect(texts(await run.decisions())).not.toContain('All exits are down');
  });

  test('the spending cap ends the run in the middle of a download, and a higher one lets it go on', async () => {
    let isEndless = true;
    const site = await watchedSite((path, _request, response) => {
      if (path !== '/1' || !isEndless) return tree(2)(path);
      response.write(Buffer.alloc(300_000));
      return null;
    });
    const proxies = [{ url: (await startMicrosocks()).url, pricePerGb: 10_000 }];
    const run = await crawl({ seeds: site.seeds, proxies, maxSpend: 1 });
    expect(run.summary).toMatchObject({ endReason: 'max-spend', saved: 1, resumable: true });
    isEndless = false;
    await run.engine.request('resume', { config: {} });
    expect(await run.ended()).toMatchObject({ endReason: 'max-spend', saved: 1 });
    await run.engine.request('resume', { config: { maxSpend: 10 } });
    expect(await run.ended()).toMatchObject({ endReason: 'done', saved: 2 });
  });

  test('the preview goes by the exits too, and past a dead one', async () => {
    const site = await watchedSite(() => undefined);
    const proxies = [
      { url: `127.0.0.1:${await freePort()}` },
      { url: (await startTinyproxy({ from: '127.0.0.2' })).url },
    ];
    const preview = await testEngine().engine.request('previewSeeds', { urls: site.seeds, config: { proxies } });
    expect(preview).toMatchObject([{ isAllowed: true }]);
    expect(site.from).toEqual(['127.0.0.2']);
  });
});
