import { connect, createServer as createTcpServer } from 'node:net';
import { describe, expect, test } from 'vitest';
import { Secrets } from '../../src/settings/secrets.ts';
import { crawl, reasons, startCrawl, until } from '../support/crawl.ts';
import { listen, page, startSite, tree } from '../support/site.ts';
import { startGateway, texts, warcText } from './support.ts';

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
    expect((await run.engine.request('snapshot', {})).targets[0].learnedLimit).toBeNull();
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
    expect(await run.engine.request('exits', {})).toMatchObject([
      { label: 'direct', address: '', cost: null },
      { label: 'g', state: 'removed' },
    ]);
  });
});
