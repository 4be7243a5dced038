import { createServer as createHttpServer } from 'node:http';
import { createServer, type Socket } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../scripts/support.ts';
import type { Config } from '../../src/protocol/settings.ts';
import { gapsOf, reply, scripted } from '../pacing/support.ts';
import { crawl } from '../support/crawl.ts';
import { Simulation } from '../support/simulation.ts';
import { listen, page, tree } from '../support/site.ts';
import { texts } from './support.ts';

describe('in virtual time', () => {
  const NEVER = reply(0, {}, 3_600_000);
  const pool = (labels: string) => [...labels].map((label) => ({ url: `http://${label}.invalid:1`, label }));

  /** The exits in `frozen` stop answering after 10 s. */
  function simulate(labels: string, frozen: string, config: Config, workMs = 20) {
    const site = {
      limit: scripted(() => reply(200, {}, workMs)),
      byExit: ({ exit }: { exit: string }, nowMs: number) =>
        frozen.includes(exit) && nowMs > 10_000 ? NEVER : undefined,
    };
    return new Simulation({ site }, { proxies: pool(labels), mode: 'fixed', maxRate: 5, ...config }).run(60);
  }

  test.each([
    ['ab', 'a', 1],
    ['ab', 'a', 4],
    ['abcd', 'b', 2],
    ['abcd', 'ab', 1],
  ])('of exits %s, a frozen %s does not halt a target with %i in flight', async (labels, frozen, concurrency) => {
    const run = await simulate(labels, frozen, { concurrency });
    const served = run.exchanges.filter(({ answer }) => answer !== NEVER);
    expect(Math.max(...gapsOf(served.map(({ sentMs }) => sentMs)))).toBeLessThan(1400 * frozen.length);
    expect(run.exchanges.length - served.length).toBe(frozen.length);
    expect(run.rate(20, 60)).toBeGreaterThan(4.5);
  });

  test('a site that is silent by every exit gets two more requests than its cap, and no more', async () => {
    const run = await simulate('abcdefgh', 'abcdefgh', { concurrency: 1 });
    expect(run.exchanges.filter(({ answer }) => answer === NEVER)).toHaveLength(3);
  });

  test('a slow site keeps its cap once it has answered', async () => {
    const { exchanges } = await simulate('abcd', '', { concurrency: 1 }, 5000);
    const laterMs = exchanges.map(({ sentMs }) => sentMs).filter((sentMs) => sentMs > 10_000);
    expect(laterMs.length).toBeGreaterThan(5);
    expect(Math.min(...gapsOf(laterMs))).toBeGreaterThanOrEqual(5000);
  });
});

describe('over sockets', () => {
  const site = tree(30);
  // Far longer than a test may take, so that none can pass by sitting them out.
  const config = {
    seeds: ['http://site.invalid/0'],
    concurrency: 1,
    headerTimeoutSeconds: 600,
    connectTimeoutSeconds: 600,
  };

  /** Answers for every site by itself, once `mayAnswer` resolves. */
  async function startProxy(label: string, mayAnswer: (path: string) => unknown = () => true) {
    const server = createHttpServer(async ({ url = '' }, response) => {
      const { pathname } = new URL(url);
      await mayAnswer(pathname);
      response.writeHead(200, { 'Content-Type': 'text/html' }).end(site(pathname) ?? page('Other'));
    });
    return { url: (await listen(server)).origin, label };
  }

  test.each(['http', 'socks5'])('a frozen %s proxy that gets the very first request loses no page', async (scheme) => {
    const [sockets, port] = [[] as Socket[], await freePort()];
    const server = createServer((socket) => sockets.push(socket.on('error', () => {}))).listen(port, '127.0.0.1');
    onTestFinished(() => {
      server.close();
      for (const socket of sockets) socket.destroy();
    });
    const proxies = [{ url: `${scheme}://127.0.0.1:${port}`, label: 'a' }, await startProxy('b')];
    const run = await crawl({ ...config, proxies });
    expect(run.summary).toMatchObject({ endReason: 'done', saved: 30, failed: 0 });
    expect(texts(await run.decisions())).toMatch(/Exit a rests.*stopped answering/);
  });

  test('the only slot is freed while a live proxy sits on a request, which is not cut short', async () => {
    const asked: string[] = [];
    let release = () => {};
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    const mayAnswer = (path: string) => {
      asked.push(path);
      if (asked.length === 12) release();
      return path === '/2' && released;
    };
    const run = await crawl({
      ...config,
      proxies: [await startProxy('a', mayAnswer), await startProxy('b', mayAnswer)],
    });
    expect(run.summary).toMatchObject({ saved: 30, exits: [{ failures: 0 }, { failures: 0 }] });
    expect(asked.filter((path) => path === '/2')).toHaveLength(1);
  });
});

test('permits that are given back leave the exits their turns', async () => {
  const { permits, scheduler, clock } = new Simulation(
    { site: { limit: scripted() } },
    { proxies: ['a', 'b'].map((label) => ({ label, url: `http://${label}.test:8080` })), preset: 'own-site' },
  );
  scheduler.pause();
  const used = [];
  for (let round = 0; round < 6; round++) {
    const [{ permits: granted }] = await permits.acquire([{ target: 'site', count: 4 }], clock.now);
    await permits.giveBack(granted.slice(1), clock.now);
    await permits.report({ type: 'judged', permit: granted[0], feedback: null });
    used.push(granted[0].exit);
  }
  expect(used.join('')).toBe('ababab');
});
