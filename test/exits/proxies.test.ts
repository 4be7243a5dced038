import { readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:https';
import { connect, createServer as createTcpServer } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { freePort } from '../../scripts/free-port.ts';
import { Secrets } from '../../src/settings/secrets.ts';
import { crawl, reasons, startCrawl, testEngine, until, warcsIn } from '../support/crawl.ts';
import { hasProxies, loopbackCertificate, startMicrosocks, startTinyproxy } from '../support/proxies.ts';
import { listen, page, type Route, startSite, tree } from '../support/site.ts';

/** A site that also notes the address that each request came from. */
async function watchedSite(route: Route) {
  const from: string[] = [];
  const site = await startSite((path, request, response) => {
    from.push(request.socket.remoteAddress ?? '');
    return route(path, request, response);
  });
  return { ...site, from, seeds: [`${site.origin}/0`] };
}

/** A gateway that answers for every site by itself, and notes who asked for what. */
async function startGateway(answer: (url: string) => string) {
  const asked: { url: string; login: string; cookie?: string }[] = [];
  const server = createHttpServer(({ url = '', headers }, response) => {
    const login = Buffer.from(headers['proxy-authorization']?.slice(6) ?? '', 'base64').toString();
    asked.push({ url, login, cookie: headers.cookie });
    response
      .writeHead(200, { 'Content-Type': 'text/html', 'Set-Cookie': `by=${login.split(':')[0]}` })
      .end(answer(url));
  });
  return { ...(await listen(server)), asked };
}

const warcText = (dir: string) =>
  warcsIn(dir)
    .map((file) => gunzipSync(readFileSync(file)).toString())
    .join('');
const texts = (decisions: { text: string }[]) => decisions.map(({ text }) => text).join('\n');

describe.runIf(hasProxies)('through tinyproxy and microsocks', () => {
  const fourExits = () =>
    Promise.all(
      [startTinyproxy, startTinyproxy, startMicrosocks, startMicrosocks].map(async (start, index) => {
        const { url } = await start({ from: `127.0.0.${index + 2}`, user: 'me', password: 'open-sesame' });
        return { url, label: `exit-${index}`, country: ['de', 'fr'][index % 2] };
      }),
    );

  test('four exits against a ceiling of 5/s give no more than 5/s at the server, and each capture names its exit', async () => {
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

describe('through a gateway', () => {
  test("no site's name is looked up here, and an evidently private address is still refused", async () => {
    const inside = await startSite({});
    const gateway = await startGateway(() => `${page('Home')}<img src="${inside.origin}/a.png">`);
    const looked: string[] = [];
    const lookup = async (host: string) => {
      looked.push(host);
      return ['127.0.0.1'];
    };
    const run = await crawl(
      { seeds: ['http://site.invalid/'], proxies: [{ url: `gateway.invalid:${gateway.port}` }] },
      { lookup },
    );
    expect(looked).toEqual(['gateway.invalid']);
    expect(gateway.asked.map(({ url }) => url)).toEqual(['http://site.invalid/robots.txt', 'http://site.invalid/']);
    expect(await reasons(run, 'skipped')).toEqual({ '/a.png': expect.stringContaining('Private address') });
    expect(inside.connections).toBe(0);
  });

  test("a SOCKS5 proxy is given the site's name, and not an address", async () => {
    const site = await startSite({ '/': page('Home') });
    const names = new Set<string>();
    const server = createTcpServer((socket) => {
      socket.once('data', () => {
        socket.write(Buffer.from([5, 0]));
        socket.once('data', (request: Buffer) => {
          names.add(request.toString('latin1', 5, request.length - 2));
          socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
          socket.pipe(connect(site.port, '127.0.0.1').on('error', () => {})).pipe(socket);
        });
      });
    });
    const proxies = [{ url: `socks5://127.0.0.1:${(await listen(server)).port}` }];
    const { summary } = await crawl({ seeds: ['http://site.invalid/'], proxies });
    expect([summary.saved, ...names]).toEqual([1, 'site.invalid']);
  });

  test('an exit that the site forbids is rested, and no page is lost to it', async () => {
    const good = await startGateway((url) => tree(30)(new URL(url).pathname) ?? '');
    const forbidden = await startSite(() => ({ status: 403, body: 'No' }));
    const proxies = [good, forbidden].map(({ origin }, index) => ({ url: origin, label: `exit-${index}` }));
    const run = await crawl({ seeds: ['http://site.invalid/0'], proxies, concurrency: 1 });
    expect(run.summary).toMatchObject({ saved: 30, failed: 0 });
    expect(forbidden.hits).toHaveLength(3);
    expect(texts(await run.decisions())).toContain('Exit exit-1 is blocked');
  });

  test('each sticky session has its own name at the gateway and its own cookies', async () => {
    const gateway = await startGateway((url) => tree(5)(new URL(url).pathname) ?? '');
    const proxies = [{ url: `http://me-{country}-{session}:pw@127.0.0.1:${gateway.port}`, country: 'de' }];
    await crawl({ seeds: ['http://site.invalid/0'], proxies, stickyRequests: 3, exitRate: 100, concurrency: 1 });
    const [first, second] = [0, 3].map((index) => /^(me-de-\w{8}):pw$/.exec(gateway.asked[index]?.login ?? '')?.[1]);
    expect(first).not.toBe(second);
    const session = (user?: string) =>
      [undefined, `by=${user}`, `by=${user}`].map((cookie) => ({ login: `${user}:pw`, cookie }));
    expect(gateway.asked).toMatchObject([...session(first), ...session(second)]);
  });

  test('the environment supplies exits, and the log says so', async () => {
    const gateway = await startGateway(() => page('Home'));
    const secrets = new Secrets({ HTTP_PROXY: `me:pw@127.0.0.1:${gateway.port}` });
    const run = await crawl({ seeds: ['http://site.invalid/'] }, { secrets });
    expect(gateway.asked.map(({ login }) => login)).toEqual(['me:pw', 'me:pw']);
    expect(texts(await run.decisions())).toContain('from the environment variable HTTP_PROXY');
  });

  test('removing the last proxy is said aloud, and starts a WARC file that says so', async () => {
    const [site, gateway] = [
      await startSite(tree(4)),
      await startGateway((url) => tree(4)(new URL(url).pathname) ?? ''),
    ];
    const config = { preset: 'own-site', maxRate: 2 } as const;
    const run = await startCrawl({
      ...config,
      seeds: [`${site.origin}/0`],
      proxies: [{ url: gateway.origin, label: 'g' }],
    });
    await until(() => gateway.asked.length > 1);
    await run.engine.request('configure', { config });
    await run.ended();
    expect(texts(await run.decisions())).toContain('Requests now go direct');
    expect(warcText(run.dir).match(/(?<=robots: obey\r\nexit: )\w+/g)).toEqual(['g', 'direct']);
    expect(await run.engine.request('exits', {})).toMatchObject([{ label: 'direct', address: '', cost: null }]);
  });
});
