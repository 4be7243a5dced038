import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ANY_CAPTURE } from '../../src/protocol/analysis.ts';
import { parseAddress } from '../../src/protocol/remote.ts';
import { crawl, until, warcsIn } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';
import { BEARER, connectTo, startServer } from './support.ts';

const scrape = async (base: string) => (await fetch(`${base}metrics`, { headers: BEARER })).text();

test('an address is read in the spellings that people paste', () => {
  expect(parseAddress(' http://h.test:1/#token=a+b%3Cc \n')).toEqual({ base: 'http://h.test:1/', token: 'a+b<c' });
  expect(parseAddress('h.test:7610')).toEqual({ base: 'http://h.test:7610/', token: null });
  expect(parseAddress('wss://h.test/andante').base).toBe('https://h.test/andante/');
  expect(() => parseAddress('file:///etc')).toThrow('not the address of a server');
});

test('a client comes back by itself after a restart, to the collection that it had', async () => {
  const first = await startServer();
  const client = await connectTo(first.base);
  await client.request('open', { dir: 'mine', create: true });
  await first.server.close();
  await until(() => client.attachment.state === 'lost');
  await expect(client.request('pause', {})).rejects.toThrow('not connected');
  const second = await startServer({ root: first.root, port: first.port });
  await second.engine.request('open', { dir: join(first.root, 'later'), create: true });
  await until(() => client.attachment.state === 'connected');
  expect((await client.request('snapshot', {})).collection?.name).toBe('mine');
});

test('files go up and come down, and a download works once', async () => {
  const { dir } = await crawl({ seeds: [(await startSite({ '/': page('Home') })).origin] });
  const { base, root } = await startServer();
  const client = await connectTo(base);
  const upload = await client.upload('../../é.warc.gz', new Blob([readFileSync(warcsIn(dir)[0] as string)]));
  await client.request('open', { dir: 'imported', create: true });
  await client.request('runJob', { job: { type: 'import', paths: [upload] } });
  const { rows } = await client.request('captures', {
    filter: { ...ANY_CAPTURE, type: 'pages' },
    newestFirst: true,
    offset: 0,
    limit: 9,
  });
  const replayed = await client.request('replay', { url: rows[0]?.url ?? '', timeMs: 0, captureId: null });
  expect(Buffer.from(replayed?.body ?? []).toString()).toBe(page('Home'));

  const downloads: [number, string][] = [];
  await client.runJobInto(
    'index.cdxj',
    (path) => ({ type: 'export', path }),
    async (url) => {
      for (const response of [await fetch(url), await fetch(url)])
        downloads.push([response.status, await response.text()]);
    },
  );
  expect(downloads).toEqual([
    [200, expect.stringContaining(rows[0]?.url ?? '')],
    [401, 'The token is missing.'],
  ]);
  expect(existsSync(join(root, 'imported', 'index.cdxj'))).toBe(false);

  const transfer = await client.request('newTransfer', { name: 'a.yaml' });
  expect((await fetch(base + transfer, { method: 'PUT', body: 'x' })).status).toBe(401);
  await client.request('writeConfig', { transfer, config: { proxies: [{ url: 'http://me:hunter2@p.test:3128' }] } });
  expect(await (await fetch(base + transfer)).text()).toMatch(/me:\$\{ANDANTE_\w+\}@p\.test/);
  const bad = await client.upload('bad.yaml', new Blob(['ratee: 1']));
  await expect(client.request('readConfig', { transfer: bad })).rejects.toThrow(/^bad\.yaml: Unknown key "ratee"/);
});

test('metrics agree with what the site saw', async () => {
  const site = await startSite({ '/': page('Home', '/a', '/gone'), '/a': page('A'), '/robots.txt': { body: '' } });
  const { base, engine, root, ended } = await startServer();
  expect(await scrape(base)).toMatch(/^process_resident_memory_bytes \d+$/m);
  await engine.request('start', { dir: join(root, 'say "hi"'), config: { seeds: [site.origin], preset: 'own-site' } });
  await ended();
  const lines = (await scrape(base)).split('\n');
  expect(site.hits).toHaveLength(4);
  for (const line of [
    '# TYPE andante_requests_total counter',
    'andante_run_state{state="ended"} 1',
    'andante_run_info{collection="say \\"hi\\"",run="1"} 1',
    'andante_pages_saved_total 2',
    'andante_requests_total{verdict="ok"} 3',
    'andante_target_requests_total{target="127.0.0.1",verdict="client-error"} 1',
    'andante_target_queued_urls{target="127.0.0.1"} 0',
    'andante_exit_requests_total{exit="direct",country="",verdict="ok"} 3',
  ])
    expect(lines).toContain(line);
});

test('thousands of targets give a bounded number of series that still add up', async () => {
  const { base, engine, root } = await startServer();
  const seeds = Array.from({ length: 2000 }, (_, index) => `http://site${index}.example.test/`);
  await engine.request('start', { dir: join(root, 'wide'), config: { seeds, maxSockets: 1 } });
  await engine.request('stop', {});
  const text = await scrape(base);
  const queued = [...text.matchAll(/^andante_target_queued_urls\S+ (\d+)$/gm)].map(([, count]) => Number(count));
  expect(queued).toHaveLength(101);
  expect(text).toContain(`\nandante_queued_urls ${queued.reduce((sum, count) => sum + count)}\n`);
  expect(text.split('\n').length).toBeLessThan(2600);
});
