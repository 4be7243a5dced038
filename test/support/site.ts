import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import { type AddressInfo, createServer as createTcpServer, type Server, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';
import { testNowMs } from './skipping-clock.ts';

export interface Hit {
  host: string;
  path: string;
  headers: IncomingHttpHeaders;
  atMs: number;
}

export interface Reply {
  status?: number;
  headers?: Record<string, string | string[]>;
  body?: string | Uint8Array;
}

/** A string is an HTML page, undefined is a 404, and null means that the handler answers by itself. */
type Answer = Reply | string | undefined | null;
export type Route = (path: string, request: IncomingMessage, response: ServerResponse) => Answer | Promise<Answer>;

export const INLINE_ICON = '<link rel="icon" href="data:,">';
/** What a crawl asks for by itself. `hits` has these too. */
const UNPROMPTED = new Set(['/robots.txt', '/favicon.ico']);

/** A page with enough text of its own never to be taken for a thin one. Its icon is inline, so none is asked for. */
export function page(title: string, ...links: string[]) {
  const text = `This is the page called ${title}, and it has something to say. `.repeat(16);
  return `<!doctype html><title>${title}</title>${INLINE_ICON}<h1>${title}</h1><p>${text}</p>${links.map((href) => `<a href="${href}">${href}</a>`).join(' ')}`;
}

/** Listens on loopback until the test ends. */
export async function listen(server: Server) {
  const sockets = new Set<Socket>();
  const site = { port: 0, origin: '', connections: 0, close };
  server.on('connection', (socket: Socket) => {
    site.connections++;
    sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket)));
  });
  function close() {
    server.close();
    for (const socket of sockets) socket.destroy();
  }
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(close);
  site.port = (server.address() as AddressInfo).port;
  site.origin = `http://127.0.0.1:${site.port}`;
  return site;
}

export async function startSite(routes: Route | Record<string, Answer>) {
  const hits: Hit[] = [];
  const server = createServer(async (request, response) => {
    const path = request.url ?? '/';
    hits.push({ host: request.headers.host ?? '', path, headers: request.headers, atMs: testNowMs() });
    let answer: Answer;
    try {
      answer = typeof routes === 'function' ? await routes(path, request, response) : routes[path];
    } catch (error) {
      // A crawl that is killed breaks off the body that a route is reading.
      if (request.errored === error) return;
      throw error;
    }
    if (answer === null) return;
    const reply: Reply = typeof answer === 'string' ? { body: answer } : (answer ?? { status: 404, body: 'Not found' });
    response
      .writeHead(reply.status ?? 200, { 'Content-Type': 'text/html; charset=utf-8', ...reply.headers })
      .end(reply.body);
  });
  const paths = () => hits.map(({ path }) => path).filter((path) => !UNPROMPTED.has(path));
  return Object.assign(await listen(server), { hits, paths });
}

/** For responses that an HTTP server would refuse to write. robots.txt and favicon.ico are plain 404s. */
export async function startRawSite(answer: (path: string, socket: Socket) => void) {
  const paths: string[] = [];
  const server = createTcpServer((socket) => {
    socket.on('data', (request) => {
      const path = request.toString('latin1').split(' ')[1] ?? '';
      if (UNPROMPTED.has(path)) return void socket.write('HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n');
      paths.push(path);
      answer(path, socket);
    });
  });
  return Object.assign(await listen(server), { paths });
}

export const redirect = (location: string, status = 302): Reply => ({ status, headers: { Location: location } });

export const typed = (type: string, body: string | Uint8Array = 'x'): Reply => ({
  headers: { 'Content-Type': type },
  body,
});

/** Pages /0 to /count-1, each linking to its two children. */
export function tree(count: number) {
  return (path: string) => {
    const number = Number(/^\/(\d+)$/.exec(path)?.[1] ?? count);
    const children = [number * 2 + 1, number * 2 + 2].filter((child) => child < count);
    return number < count ? page(`Page ${number}`, ...children.map((child) => `/${child}`)) : undefined;
  };
}

/** A name server that puts every name on loopback. */
export const toLoopback = async () => ['127.0.0.1'];
