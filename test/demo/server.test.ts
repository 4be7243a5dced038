import { once } from 'node:events';
import { type IncomingHttpHeaders, type IncomingMessage, request } from 'node:http';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { brotliDecompressSync, gunzipSync } from 'node:zlib';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { type PracticeWeb, startPracticeWeb } from '../../src/demo/server.ts';

interface Reply {
  status: number | undefined;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

let web: PracticeWeb;
let nowMs: number;

beforeEach(async () => {
  // The limits read this clock, so no result depends on the speed of the machine.
  nowMs = 0;
  vi.spyOn(performance, 'now').mockImplementation(() => nowMs);
  web = await startPracticeWeb();
});
afterEach(async () => {
  vi.restoreAllMocks();
  await web.close();
});

async function get(
  site: string,
  path = '/',
  headers: Record<string, string> = {},
  method = 'GET',
  body = '',
): Promise<Reply> {
  const host = `${site}.localhost:${web.port}`;
  const sent = request({
    host: '127.0.0.1',
    port: web.port,
    path,
    method,
    agent: false,
    headers: { host, ...headers },
  });
  const [response] = (await once(sent.end(body), 'response')) as [IncomingMessage];
  return { status: response.statusCode, headers: response.headers, body: await buffer(response) };
}

async function lastOfBurst(site: string, count: number): Promise<Reply> {
  for (let sent = 1; sent < count; sent++) await get(site);
  return get(site);
}

it('serves a different site for each seed', async () => {
  const replies = await Promise.all(web.seeds.map((seed) => get(new URL(seed).hostname.replace('.localhost', ''))));
  expect(replies.map(({ status }) => status)).toEqual(new Array(10).fill(200));
  expect(new Set(replies.map(({ headers }) => headers.etag)).size).toBe(10);
});

it('refuses unknown sites, paths and methods', async () => {
  expect((await get('nowhere')).status).toBe(404);
  expect((await get('docs', '/%')).status).toBe(404);
  expect((await get('docs', '/', {}, 'POST')).status).toBe(405);
});

it('compresses when asked', async () => {
  const { body } = await get('docs');
  expect(brotliDecompressSync((await get('docs', '/', { 'accept-encoding': 'gzip, br' })).body)).toEqual(body);
  expect(gunzipSync((await get('docs', '/', { 'accept-encoding': 'gzip, br;q=0' })).body)).toEqual(body);
});

it('ends open sockets on close, and serves the same content after a restart', async () => {
  const { etag = '' } = (await get('shop')).headers;
  const socket = connect(web.port, '127.0.0.1');
  socket.write('GET / HTTP/1.1\r\nHost: docs.localhost\r\n\r\n');
  await once(socket, 'data');
  await Promise.all([once(socket, 'close'), web.close()]);
  web = await startPracticeWeb({ port: web.port });
  expect(await get('shop', '/', { 'if-none-match': etag })).toMatchObject({ status: 304, body: Buffer.alloc(0) });
});

it('fails when the port is taken', async () => {
  await expect(startPracticeWeb({ port: web.port })).rejects.toThrow(/EADDRINUSE/);
});

it('publishes robots.txt', async () => {
  expect(String((await get('wiki', '/robots.txt')).body)).toContain('Crawl-delay: 1\n');
  expect(String((await get('shop', '/robots.txt')).body)).toContain(
    `Sitemap: http://shop.localhost:${web.port}/sitemap.xml`,
  );
});

it('gives the same price on a product page and in its JSON-LD', async () => {
  const html = String((await get('shop', '/products/plain-mug-in-moss')).body);
  const { offers } = JSON.parse(/ld\+json">(.*?)<\/script>/.exec(html)?.[1] ?? '');
  expect(html).toContain(`<p class="price">€${offers.price}</p>`);
});

it('limits each site on its own', async () => {
  expect(await lastOfBurst('shop', 9)).toMatchObject({ status: 429, headers: { 'retry-after': '3' } });
  const news = await lastOfBurst('news', 21);
  expect([news.status, news.headers['retry-after']]).toEqual([429, undefined]);
  expect((await get('library')).headers.ratelimit).toBe('"default";r=24;t=10');
  expect((await lastOfBurst('docs', 50)).status).toBe(200);
  nowMs = 3000;
  expect((await get('shop')).status).toBe(200);
});

it('serves a challenge as a 200 until the penalty is over', async () => {
  const { status, headers, body } = await lastOfBurst('recipes', 11);
  expect([status, headers.etag]).toEqual([200, undefined]);
  expect(String(body)).toMatch(/<title>Checking your browser<\/title>.*Verify you are human/s);
  nowMs = 6000;
  expect(String((await get('recipes', '/ja/')).body)).toContain('<html lang="ja">');
});

it('builds the walks by script, from a list that is asked for by POST', async () => {
  const search = async (body: string) =>
    JSON.parse(String((await get('trails', '/api/search', {}, 'POST', body)).body));
  const [first, second] = [await search('{"offset":0}'), await search('{"offset":9}')];
  expect([first.walks.length, first.total]).toEqual([9, 36]);
  expect(second.walks[0]).not.toEqual(first.walks[0]);
  const [{ id, title }] = first.walks;
  expect(String((await get('trails', `/walks/${id}`)).body)).not.toContain(title);
  expect(JSON.parse(String((await get('trails', `/api/walks/${id}`)).body))).toMatchObject({ title });
  expect((await get('trails', '/api/search', {}, 'POST', 'null')).status).toBe(400);
});

it('opens the logbook to the name and password on the login page, with its token, for two minutes', async () => {
  const cookieOf = ({ headers }: Reply) => ({ cookie: headers['set-cookie']?.[0]?.split(';')[0] ?? '' });
  const form = await get('club', '/login');
  const [name = '', password = ''] = [...String(form.body).matchAll(/<code>(.*?)</g)].map(([, text]) => text);
  const csrf = /name="csrf" value="(.*?)"/.exec(String(form.body))?.[1] ?? '';
  const post = (fields: Record<string, string>) =>
    get('club', '/login', cookieOf(form), 'POST', String(new URLSearchParams({ name, password, csrf, ...fields })));
  expect([(await post({ csrf: 'stale' })).status, (await post({ password: 'guess' })).status]).toEqual([403, 401]);
  const member = cookieOf(await post({}));
  expect((await get('club', '/members/', cookieOf(form))).headers.location).toBe('/login');
  expect(String((await get('club', '/members/', member)).body)).toContain('Sign out');
  nowMs = 121_000;
  expect((await get('club', '/members/', member)).status).toBe(303);
});
