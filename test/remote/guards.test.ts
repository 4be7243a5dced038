import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { WebSocket } from 'ws';
import { diff } from '../../src/protocol/patch.ts';
import { MAX_REQUEST_BYTES, SUBPROTOCOL } from '../../src/protocol/remote.ts';
import { crawl, until } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';
import { BEARER, connectTo, endlessSite, newRoot, startServer } from './support.ts';

const statusOf = (url: string, headers = {}) =>
  new Promise((resolve) => get(url, { headers }, (response) => resolve(response.resume().statusCode)));

const openSocket = (base: string, headers = {}) => new WebSocket(`${base}socket`, [SUBPROTOCOL], { headers });

const socketStatus = (base: string, headers = {}) =>
  new Promise((resolve) => {
    const socket = openSocket(base, headers);
    socket.on('open', () => resolve(101)).on('error', ({ message }) => resolve(Number(message.slice(-3))));
  });

test('all but the monitor’s own files need the token', async () => {
  const { base } = await startServer();
  expect(await statusOf(base)).toBe(200);
  for (const path of ['metrics', 'hello', 'replay?key=&url=http://a.test/', 'transfer/x', '..%2fcli.js', 'cli.js'])
    for (const headers of [{}, { Authorization: 'Bearer not-the-token' }])
      expect(await statusOf(base + path, headers), path).toBe(401);
  expect(await statusOf(`${base}metrics`, BEARER)).toBe(200);
  expect([await socketStatus(base), await socketStatus(base, BEARER)]).toEqual([401, 101]);
  expect((await connectTo(base, '')).attachment).toMatchObject({ state: 'refused', problem: 'The token is missing.' });
  expect((await connectTo(base, 'another')).attachment.problem).toBe('The token is wrong.');
});

test('Host and Origin must be the server’s own, or allowed', async () => {
  const { base, port } = await startServer({ allowHosts: ['crawl.example.test'] });
  const cases: [Record<string, string>, number][] = [
    [{ Host: `rebound.test:${port}` }, 403],
    [{ Host: '127.0.0.1.rebound.test', Origin: 'http://127.0.0.1.rebound.test' }, 403],
    [{ Origin: 'http://other.test' }, 403],
    [{ Origin: `http://127.0.0.1:${port + 1}` }, 403],
    [{ Origin: 'null' }, 403],
    [{ Origin: `http://127.0.0.1:${port}` }, 101],
    [{ Host: 'localhost:9000', Origin: 'http://localhost:9000' }, 101],
    [{ Host: 'crawl.example.test', Origin: 'https://crawl.example.test' }, 101],
    [{ Origin: 'https://crawl.example.test' }, 101],
  ];
  for (const [headers, status] of cases)
    expect(await socketStatus(base, { ...BEARER, ...headers }), JSON.stringify(headers)).toBe(status);
  expect(await statusOf(base, { Host: 'rebound.test' })).toBe(403);
});

test('no path in a request leads out of the served folder', async () => {
  const { base, root } = await startServer();
  const outside = `${root}-other`;
  mkdirSync(outside);
  writeFileSync(join(outside, 'file'), '');
  symlinkSync(outside, join(root, 'link'));
  symlinkSync(join(outside, 'new'), join(root, 'dangling'));
  const client = await connectTo(base);
  await client.request('open', { dir: 'mine', create: true });
  expect(existsSync(join(root, 'mine', 'andante.sqlite'))).toBe(true);

  for (const path of [
    '..',
    '../served-other/new',
    join(outside, 'file'),
    'link/file',
    'link/a/b',
    'dangling',
    'a\0b',
  ]) {
    const configs = [{ caFile: path }, { targets: { 'a.test': { cookiesFile: path } } }];
    const requests: [string, object][] = [
      ['open', { dir: path, create: true }],
      ['provideSecrets', { dir: path, values: {} }],
      ['start', { dir: path, config: {}, demo: true }],
      ['runJob', { job: { type: 'import', paths: [path] } }],
      ['tune', { targets: ['a.test'], override: { cookiesFile: path } }],
      ...configs.flatMap((config): [string, object][] => [
        ['start', { dir: 'new', config }],
        ['edit', { patch: diff({}, config) }],
        ['edit', { patch: Object.entries(config).map(([key, value]) => ({ op: 'set', path: [key], value })) }],
        ['previewSeeds', { urls: [], config }],
        ...['resume', 'crawlAgain', 'configure', 'checkConfig'].map((name): [string, object] => [name, { config }]),
      ]),
    ];
    for (const [name, input] of requests)
      await expect(client.handle({ name, input }), `${name} ${path}`).rejects.toThrow('is outside');
  }
  for (const path of [join(outside, 'report.html'), join(root, 'mine', 'andante.sqlite')]) {
    await expect(client.request('runJob', { job: { type: 'report', path } })).rejects.toThrow('cannot name a file');
    await expect(client.request('readConfig', { transfer: path })).rejects.toThrow('cannot name a file');
  }
  await expect(client.request('joinFleet', { dir: 'new', name: 'fleet', config: {} })).rejects.toThrow(
    'andante worker',
  );
  await expect(client.request('start', { dir: 'new', config: { browser: 'mine/x' } })).rejects.toThrow('a program');
  await expect(client.request('listFleets', { redis: join(outside, 'socket') })).rejects.toThrow('redis://HOST');
  await expect(client.request('open', { dir: root, create: true })).rejects.toThrow('Name a folder in it');
  await expect(client.handle({ name: 'constructor', input: {} })).rejects.toThrow('no request named');
  expect(readdirSync(outside)).toEqual(['file']);
  expect(readdirSync(dirname(root)).sort()).toEqual(['served', 'served-other']);
  expect((await client.request('home', {})).recent).toMatchObject([{ name: 'mine', state: 'Imported' }]);
});

test('one served collection is all there is, and a file that its run already names may stay', async () => {
  const site = await startSite({ '/': page('Home') });
  const root = newRoot();
  const cookiesFile = join(dirname(root), 'cookies.txt');
  writeFileSync(cookiesFile, '# Netscape HTTP Cookie File\n127.0.0.1\tFALSE\t/\tFALSE\t0\tname\tvalue\n');
  await crawl({ seeds: [site.origin], targets: { '127.0.0.1': { cookiesFile } } }, { dir: root });
  const client = await connectTo((await startServer({ root })).base);
  await expect(client.request('open', { dir: 'inner', create: true })).rejects.toThrow('only the collection');
  await client.request('open', { dir: root });
  const { config } = await client.request('snapshot', {});
  await client.request('configure', { config: { ...config, maxPages: 7 } });
  const moved = client.request('configure', { config: { targets: { 'other.test': { cookiesFile } } } });
  await expect(moved).rejects.toThrow('is outside');
});

test('a message that is malformed or too large ends that connection only', async () => {
  const { base } = await startServer();
  const bystander = await connectTo(base);
  for (const [data, code] of [
    ['{', 1008],
    [Buffer.from([9]), 1008],
    [Buffer.alloc(MAX_REQUEST_BYTES + 1), 1009],
  ] as const) {
    const socket = openSocket(base, BEARER);
    await once(socket, 'open');
    socket.send(data);
    expect((await once(socket, 'close'))[0]).toBe(code);
  }
  await expect(bystander.request('readSeeds', { text: 'x'.repeat(MAX_REQUEST_BYTES) })).rejects.toThrow(
    'smaller parts',
  );
  expect(await bystander.request('decodeFile', { bytes: Buffer.from('\ufeffcafé', 'utf16le') })).toBe('café');
});

test('a client that stops reading holds nothing up, piles nothing up, and then gets a snapshot', async () => {
  const site = await endlessSite();
  const { base, engine, server } = await startServer();
  const other = await connectTo(base);
  await other.request('start', { dir: 'crawl', config: { seeds: [`${site.origin}/0`], rate: 10 } });
  const socket = openSocket(base, BEARER);
  const heard: string[] = [];
  socket.on('message', (data) => heard.push(/"type":"(\w+)"/.exec(String(data).slice(0, 40))?.[1] ?? 'other'));
  await until(() => heard.includes('update'));
  socket.pause();
  const unsent = () => Math.max(...[...Reflect.get(server, 'sockets').clients].map((client) => client.bufferedAmount));
  const updates = () => other.events.filter(({ type }) => type === 'update').length;

  // Each small request has an answer of 1 MB.
  await engine.request('configure', { config: { rate: 10, operator: 'x'.repeat(1_000_000) } });
  for (let id = 0; id < 60; id++) socket.send(JSON.stringify({ id, name: 'snapshot', input: {} }));
  await until(() => unsent() > 2_000_000);
  const [hits, seen] = [site.hits.length, updates()];
  await until(() => site.hits.length > hits + 3 && updates() > seen + 3);
  expect(unsent()).toBeLessThan(12_000_000);

  heard.length = 0;
  socket.resume();
  await until(() => heard.includes('snapshot') && heard.lastIndexOf('update') > heard.indexOf('snapshot'));
});
