import { once } from 'node:events';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { resumeInterrupted } from '../../src/engine/workspace/resume-interrupted.ts';
import { SUBPROTOCOL } from '../../src/protocol/remote.ts';
import { harnessOf, startCrawl, tempDir, testWorkspace, until } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';
import { BEARER, connectTo, endlessSite, startServer } from './support.ts';

const endless = async () => ({
  seeds: [`${(await endlessSite()).origin}/0`],
  preset: 'own-site' as const,
  maxRate: 10,
});

/** A client as one was written for version 0.1. */
async function releasedClient(base: string) {
  const socket = new WebSocket(`${base.replace('http', 'ws')}socket`, SUBPROTOCOL, { headers: BEARER });
  onTestFinished(() => socket.terminate());
  const messages = [];
  socket.on('message', (data) => messages.push(JSON.parse(String(data))));
  await once(socket, 'open');
  let lastId = 0;
  return {
    shown: () => messages.findLast(({ event }) => event?.type === 'snapshot')?.event.snapshot.collection?.name,
    async ask(name: string, input = {}) {
      const id = ++lastId;
      socket.send(JSON.stringify({ id, name, input }));
      return until(() => messages.find((message) => message.id === id));
    },
  };
}

test('each client has its own collection, and one of version 0.1 follows the crawl that is running', async () => {
  const { base } = await startServer();
  const [first, second, old] = [await connectTo(base), await connectTo(base), await releasedClient(base)];
  await first.request('start', { dir: 'a', config: await endless() });
  await second.request('start', { dir: 'b', config: await endless() });
  await second.request('pause', {});
  await until(() => old.shown() === 'a');
  expect((await first.request('snapshot', {})).run?.state).toBe('crawling');
  expect(first.events.filter((event) => event.type === 'snapshot' && event.snapshot.collection?.name === 'b')).toEqual(
    [],
  );
  await expect(second.request('start', { dir: 'a', config: await endless() })).rejects.toThrow('A crawl is running');
  await second.request('leave', {});
  expect((await second.request('home', {})).recent).toMatchObject([
    { name: 'a', state: 'Crawling', live: {} },
    { name: 'b', state: 'Paused', live: { rate: 0 } },
  ]);
  const scrape = async (query: string) => (await fetch(`${base}metrics${query}`, { headers: BEARER })).text();
  expect(await scrape('?collection=b')).toContain('andante_run_state{state="paused"} 1');
  expect(await scrape('')).toContain('andante_run_info{collection="a"');

  // Commands that are sent together keep their order.
  await Promise.all([old.ask('close'), old.ask('open', { dir: 'b' }), old.ask('stop')]);
  expect((await first.request('home', {})).recent.map(({ state }) => state)).toEqual([
    'Can be resumed',
    'Can be resumed',
  ]);
});

test("a server attaches to another engine's crawl, also one that begins later, and leaves it running", async () => {
  const { dir, engine: writer } = await startCrawl(await endless(), { unattended: true, isBrief: true });
  const { base, server } = await startServer({ root: dir });
  const client = await connectTo(base);
  await client.request('open', { dir });
  const states = () =>
    client.events.flatMap((event) => (event.type === 'snapshot' ? (event.snapshot.run?.state ?? []) : []));
  expect(states()).toEqual(['crawling']);
  await client.request('tune', { targets: ['127.0.0.1'], override: { maxRate: 3 } });
  await until(() => client.events.some((event) => event.type === 'update' && event.targets[0]?.tuning.maxRate === 3));
  const sendsHome = { targets: ['127.0.0.1'], override: { headers: { 'X-Key': ['$', '{HOME}'].join('') } } };
  await expect(client.request('tune', sendsHome)).rejects.toThrow('cannot name the variable HOME');
  expect((await client.request('urlCounts', {})).done).toBeGreaterThan(0);

  await writer.request('stop', {});
  await until(() => states().at(-1) === 'ended');
  await writer.request('resume', {});
  await until(() => states().at(-1) === 'crawling');
  await client.request('close', {});
  await server.close();
  expect(writer.isCrawling).toBe(true);
});

test('after a shutdown, what was running goes on, what was paused is paused, and what was stopped stays so', async () => {
  const [home, before, after] = [tempDir(), testWorkspace(), testWorkspace()];
  const orders = ['resume', 'pause', 'stop'] as const;
  for (const order of orders) {
    const session = before.session();
    await session.request('start', { dir: join(home, order), config: await endless() });
    await session.request(order, {});
  }
  await before.close();
  for (const order of orders) await resumeInterrupted(after, join(home, order), false);
  await expect
    .poll(() => after.crawls().map(({ dir, run }) => [dir, run.state]), { timeout: 20_000 })
    .toEqual([
      [join(home, 'resume'), 'crawling'],
      [join(home, 'pause'), 'paused'],
    ]);
});

test('a Retry-After that one crawl was given holds another that begins later', async () => {
  const site = await startSite((path) =>
    path === '/a' ? { status: 429, headers: { 'Retry-After': '500' } } : path === '/b' ? page('B') : undefined,
  );
  const [workspace, home] = [testWorkspace(), tempDir()];
  const start = async (name: string) => {
    const harness = harnessOf(workspace.session());
    await harness.engine.request('start', {
      dir: join(home, name),
      config: { seeds: [`${site.origin}/${name}`], rate: 10 },
    });
    await until(async () => (await harness.engine.request('snapshot', {})).targets[0]?.state === 'holding');
    return harness;
  };
  await start('a');
  const { events } = await start('b');
  await until(() => JSON.stringify(events).includes('shares its budget with the crawl into a'));
  expect(site.hits.map(({ path }) => path)).toEqual(['/robots.txt', '/a']);
});
