import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { connect, createServer as createTcpServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { defaultSettings } from '../../src/protocol/settings.ts';
import { HttpConnection, sendOn } from '../../src/transport/connections.ts';
import { LagMeter } from '../../src/transport/lag-meter.ts';
import { permittedAddresses, Resolver, type SeedHosts } from '../../src/transport/resolver.ts';
import { crawl, reasons, tempDir } from '../support/crawl.ts';
import { has } from '../support/needs.ts';
import { listen, page, redirect, startSite, toLoopback } from '../support/site.ts';

function fakeTime() {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
}

describe.runIf(has('openssl', !spawnSync('openssl', ['version']).error))('TLS', () => {
  async function secureSite() {
    const [key, caFile] = ['key.pem', 'cert.pem'].map((name) => join(tempDir(), name)) as [string, string];
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=good.localhost';
    const files = ['-addext', 'subjectAltName=DNS:good.localhost', '-keyout', key, '-out', caFile];
    execFileSync('openssl', [...request.split(' '), ...files], { stdio: 'ignore' });
    const pem = { key: readFileSync(key), cert: readFileSync(caFile) };
    const { port } = await listen(createServer(pem, (_request, response) => response.end(page('Secure'))));
    return { caFile, seeds: ['good', 'other'].map((name) => `https://${name}.localhost:${port}/`) };
  }

  test('an exception covers its own target only', async () => {
    const { seeds } = await secureSite();
    const { summary } = await crawl({ seeds, targets: { 'good.localhost': { insecureTls: true } } });
    const reason = expect.stringMatching(/self-signed.*caFile/);
    expect(summary).toMatchObject({ saved: 1, parked: [{ target: 'other.localhost', reason }] });
  });

  test('an extra authority is trusted, but names are still checked', async () => {
    const { summary } = await crawl(await secureSite());
    expect(summary).toMatchObject({ saved: 1, parked: [{ reason: expect.stringContaining('another host name') }] });
  });

  test('a plain port is named as such', async () => {
    const { summary } = await crawl({ seeds: [`https://localhost:${(await startSite({})).port}`] });
    expect(summary.unfetchedSeeds[0]?.reason).toContain('Try http://');
  });
});

test('hosts that do not exist, refuse or stay silent are named, and the others are crawled', async () => {
  const [good, silent, closed] = [
    await startSite({ '/': page('Home') }),
    await listen(createTcpServer()),
    await startSite({}),
  ];
  closed.close();
  const seeds = [good.origin, `https://silent.localhost:${silent.port}`, `http://shut.localhost:${closed.port}`];
  const { summary } = await crawl({ seeds: [...seeds, 'http://nowhere.test'], connectTimeoutSeconds: 0.5 });
  expect(summary.saved).toBe(1);
  expect(Object.fromEntries(summary.parked.map(({ target, reason }) => [target, reason]))).toEqual({
    'nowhere.test': expect.stringContaining('DNS'),
    'shut.localhost': expect.stringContaining('refused'),
    'silent.localhost': expect.stringContaining('no connection within'),
  });
});

test('names are looked up once, again when old, and kept through a failure', async () => {
  fakeTime();
  const lookup = vi.fn(toLoopback);
  const resolver = new Resolver(lookup);
  await Promise.all(['a.test', 'a.test', 'x.localhost', '[::1]'].map((host) => resolver.resolve(host)));
  expect(lookup.mock.calls).toEqual([['a.test']]);
  vi.advanceTimersByTime(600_000);
  lookup.mockRejectedValue(new Error('No answer'));
  expect(await resolver.resolve('a.test')).toEqual(['127.0.0.1']);
  expect(lookup).toHaveBeenCalledTimes(2);
});

test('one long absence is sleep, but many short ones are not', () => {
  fakeTime();
  const lag = new LagMeter().begin();
  for (let stall = 0; stall < 20; stall++) vi.setSystemTime(Date.now() + 1000).advanceTimersByTime(10);
  expect(lag.totalMs()).toBeGreaterThan(19_000);
  expect(lag.hasSlept()).toBe(false);
  vi.setSystemTime(Date.now() + 60_000).advanceTimersByTime(10);
  expect(lag.hasSlept()).toBe(true);
});

describe('private addresses', () => {
  test('are refused by link and by redirect, until they are allowed', async () => {
    const inner = await startSite({});
    const at = (host: string) => `http://${host}:${inner.port}/${host}`;
    const site = await startSite({
      '/': `${page('Home')}<img src="${at('inner.test')}"><img src="${at('127.0.0.1')}">`,
      '/go': redirect(at('hop.test')),
    });
    const seeds = ['/', '/go'].map((path) => `http://seed.test:${site.port}${path}`);
    const run = await crawl({ seeds }, { lookup: toLoopback });
    expect(inner.connections).toBe(0);
    expect(Object.values(await reasons(run, 'skipped'))).toEqual(Array(3).fill(expect.stringMatching(/allow-private/)));
    await run.engine.request('resume', { config: { allowPrivate: true } });
    await run.ended();
    expect(inner.paths().sort()).toEqual(['/127.0.0.1', '/hop.test', '/inner.test']);
  });

  // These only classify addresses. Nothing is dialled.
  const noSeeds: SeedHosts = { isSeedHost: () => false, wasPrivate: () => false };

  test.each(['10.0.0.1', '169.254.1.1', '100.64.0.1', '0.0.0.0', 'fd00::1', '::ffff:127.0.0.1', '64:ff9b::a00:1'])(
    '%s is one, and is left out of a mixed answer',
    (address) => {
      expect(() => permittedAddresses('a.test', [address], false, noSeeds)).toThrow(/Private address/);
      expect(permittedAddresses('a.test', [address, '93.184.216.34'], false, noSeeds)).toEqual(['93.184.216.34']);
    },
  );

  test('a seed that was public at first cannot turn private', () => {
    const wasPublic: SeedHosts = { isSeedHost: () => true, wasPrivate: () => false };
    expect(() => permittedAddresses('a.test', ['127.0.0.1'], false, wasPublic)).toThrow(/Private address/);
  });
});

test('a request on a connection that closed while it waited for its turn fails, and makes no other', async () => {
  const site = await startSite({ '/': page('Home') });
  const socket = connect(site.port, '127.0.0.1');
  await once(socket, 'connect');
  const connection = new HttpConnection(site.origin, site.origin, { socket, roundTripMs: 0 }, { socket, count() {} });
  const { signal } = new AbortController();
  const request = { url: new URL(site.origin), method: 'GET', headers: [], settings: defaultSettings(), signal };
  const send = () => sendOn(connection, { ...request, onHead: () => ({ write: () => null }) });
  expect((await send()).head.status).toBe(200);
  socket.destroy();
  await new Promise((closed) => connection.wire.once('close', closed));
  expect((await send()).failure.kind).toBe('stale');
  expect(site.connections).toBe(1);
});
