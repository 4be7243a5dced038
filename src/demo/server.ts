import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { brotliCompressSync, constants, gzipSync } from 'node:zlib';
import type { LimitAnswer } from './limits.ts';
import { HTML_TYPE, type Reply, type Resource, type Site } from './site.ts';
import { createBakery } from './sites/bakery.ts';
import { createClub } from './sites/club.ts';
import { createDocs } from './sites/docs.ts';
import { createForum } from './sites/forum.ts';
import { createLibrary } from './sites/library.ts';
import { createNews } from './sites/news.ts';
import { createPhotos } from './sites/photos.ts';
import { createRecipes } from './sites/recipes.ts';
import { createShop } from './sites/shop.ts';
import { createTrails } from './sites/trails.ts';
import { createWiki } from './sites/wiki.ts';

export interface PracticeWeb {
  port: number;
  /** The front page of each site. */
  sites: string[];
  /** Those that the demo crawls. */
  seeds: string[];
  close(): Promise<void>;
}

const TEXT_TYPE = 'text/plain; charset=utf-8';
const MAX_BODY_CHARS = 10_000;

/** Serves every practice site from one loopback port, told apart by the Host header. */
export async function startPracticeWeb(options: { port?: number; isSale?: boolean } = {}): Promise<PracticeWeb> {
  const crawled = createSites(options.isSale);
  const hosts = new Map(
    [createBakery(), ...crawled].map((site) => [site.options.host, { site, limit: site.options.createLimit() }]),
  );
  const originOf = (host: string, port: number | undefined): string => `http://${host}:${port}`;

  const server = createServer((request, response) => {
    const host = (request.headers.host ?? '').toLowerCase().replace(/\.?(?::\d+)?$/, '');
    const entry = hosts.get(host);
    if (!entry) {
      const origins = [...hosts.keys()].map((name) => originOf(name, request.socket.localPort));
      return send(request, response, 404, { type: TEXT_TYPE, body: `No such site. Try:\n${origins.join('\n')}\n` });
    }
    const answer = entry.limit.answer(performance.now());
    const origin = originOf(host, request.socket.localPort);
    let body = '';
    const respond = (): void => serve(choose(entry.site, origin, answer, request, body), answer, request, response);
    request.setEncoding('utf8').on('data', (chunk) => (body = (body + chunk).slice(0, MAX_BODY_CHARS)));
    request.once('end', () => {
      if (answer.delayMs === 0) return respond();
      const timer = setTimeout(respond, answer.delayMs);
      response.once('close', () => clearTimeout(timer));
    });
  });
  // Longer than the holds that the limits cause, so that a connection is not closed just as it is reused.
  server.keepAliveTimeout = 60_000;
  await once(server.listen(options.port ?? 0, '127.0.0.1'), 'listening');

  const { port } = server.address() as AddressInfo;
  return {
    port,
    sites: [...hosts.keys()].map((host) => `${originOf(host, port)}/`),
    seeds: crawled.map((site) => `${originOf(site.options.host, port)}/`),
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

function serve(reply: Reply, answer: LimitAnswer, request: IncomingMessage, response: ServerResponse): void {
  const { status, headers = {}, resource } = reply;
  // The sites share one address, and stand for sites that have nothing else in common.
  response.setHeader('Via', '1.1 practice-cdn');
  for (const [name, value] of [...answer.headers, ...Object.entries(headers)]) response.setHeader(name, value);
  if (status !== 200 || answer.challenge || request.method === 'POST') {
    response.setHeader('Cache-Control', 'no-store');
    send(request, response, status, resource);
    return;
  }
  // Weak, because one tag stands for every content encoding.
  const tag = `"${createHash('sha256').update(resource.body).digest('hex').slice(0, 16)}"`;
  response.setHeader('ETag', `W/${tag}`);
  if (request.headers['if-none-match']?.includes(tag)) response.writeHead(304, { Vary: 'Accept-Encoding' }).end();
  else send(request, response, 200, resource);
}

function choose(site: Site, origin: string, answer: LimitAnswer, request: IncomingMessage, body: string): Reply {
  const { method = 'GET', url = '/', headers } = request;
  const { status } = answer;
  const path = url.split('?', 1)[0] ?? '/';
  if (answer.challenge) {
    const reference = createHash('sha256').update(path).digest('hex').slice(0, 12);
    return { status, resource: { type: HTML_TYPE, body: challengePage(site.options.host, reference) } };
  }
  if (status === 429)
    return { status, resource: site.notice('Too many requests', 'Please slow down and try again shortly.') };
  if (status !== 200) return { status, resource: site.notice('We are very busy', 'Please try again shortly.') };
  const own = site.options.intercept?.({ method, path, cookie: headers.cookie ?? '', body });
  if (own) return own;
  if (method !== 'GET' && method !== 'HEAD') {
    return {
      status: 405,
      headers: { Allow: 'GET, HEAD' },
      resource: { type: TEXT_TYPE, body: 'This can only be read.\n' },
    };
  }
  const resource = site.get(url, origin) ?? site.get(path, origin);
  if (resource) return { status, resource };
  return { status: 404, resource: site.notice('Page not found', 'It may have moved, or never existed.') };
}

function send(request: IncomingMessage, response: ServerResponse, status: number, { type, body }: Resource): void {
  const accepted = (request.headers['accept-encoding'] ?? '')
    .toLowerCase()
    .split(',')
    .filter((item) => !/;\s*q=0(?:\.0*)?\s*$/.test(item))
    .map((item) => item.split(';', 1)[0]?.trim());
  const encoding = ['br', 'gzip'].find((name) => accepted.includes(name));
  let bytes: Buffer = Buffer.from(body);
  // Brotli's default quality is slow enough to show up in the latencies that the crawler measures.
  if (encoding === 'br') bytes = brotliCompressSync(bytes, { params: { [constants.BROTLI_PARAM_QUALITY]: 4 } });
  if (encoding === 'gzip') bytes = gzipSync(bytes);
  if (encoding) response.setHeader('Content-Encoding', encoding);
  response.writeHead(status, { 'Content-Type': type, 'Content-Length': bytes.length, Vary: 'Accept-Encoding' });
  response.end(bytes);
}

/** Each site has about as many URLs as its limit lets through in three or four minutes. */
export function createSites(isSale = false): Site[] {
  const creators = [
    () => createShop(isSale),
    createNews,
    createWiki,
    createRecipes,
    createPhotos,
    createLibrary,
    createForum,
    createDocs,
    createTrails,
    createClub,
  ];
  return creators.map((create) => create());
}

/** Stands in for the interstitials of bot-protection services. Like theirs, it differs by one reference each time. */
function challengePage(host: string, reference: string): string {
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="robots" content="noindex, nofollow">
<title>Checking your browser</title>
<style>
body { margin: 0; min-height: 100vh; display: grid; place-content: center; background: #f6f7f9; color: #1f2733; font: 16px/1.6 Inter, system-ui, sans-serif; }
main { max-width: 480px; padding: 24px; }
h1 { margin: 0; font-size: 28px; }
label { display: flex; align-items: center; gap: 14px; margin: 24px 0; padding: 20px; border: 1px solid #d3d8e0; border-radius: 6px; background: #fff; }
input { width: 24px; height: 24px; margin: 0; }
small { color: #667085; }
</style>
</head>
<body>
<main>
<h1>Checking your browser</h1>
<p>${host} needs to review the security of your connection before you continue.</p>
<label><input type="checkbox" disabled>Verify you are human</label>
<small>Reference ${reference}</small>
</main>
</body>
</html>
`;
}
