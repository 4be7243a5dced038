// What stands behind the real limiters, and the small server that has none.
import { once } from 'node:events';
import { createServer, get, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { RandomSource } from '../../../src/pacing/limiter.ts';
import { prose, TOPICS } from '../../support/software/content.ts';

const [CHEAPEST_MS, DEAREST_MS] = [80, 900];
const MEAN_VISITOR_GAP_MS = 4000;
const VISITOR_PATH = '/visit';

export interface Address {
  host: string;
  port: number;
}

/** An endless tree of articles, each with a text of its own. */
export function answer({ url = '', headers }: IncomingMessage, response: ServerResponse) {
  if (url === '/robots.txt') {
    response.writeHead(200, { 'Content-Type': 'text/plain' }).end('User-agent: *\nAllow: /\n');
    return;
  }
  const number = Number(/\d+$/.exec(url)?.[0] ?? 0);
  const titleOf = (page: number) => `${TOPICS[page % TOPICS.length]} ${page}`;
  const links = [1, 2, 3].map((child) => number * 3 + child).map((to) => `<li><a href="/p/${to}">${titleOf(to)}</a>`);
  const text = [1, 2, 3].map((part) => `<p>${prose(`${headers.host}${url} ${part}`)}</p>`);
  response.writeHead(200, { 'Content-Type': 'text/html; charset=utf-8' });
  response.end(`<!doctype html><html lang="en"><title>${titleOf(number)}</title>
    <main><h1>${titleOf(number)}</h1>${text.join('')}<ul>${links.join('')}</ul></main></html>`);
}

/** A back end with workers to spare. Resolves to its port. */
export async function serveSite(workMs: number, servers: Server[]) {
  const server = createServer((request, response) => setTimeout(answer, workMs, request, response));
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

export interface Job {
  isVisitor: boolean;
  arrivedMs: number;
  startedMs: number;
  endedMs: number;
}

/** Serves one request at a time, in order. From the crawler's first request on, a visitor comes now and then. */
export async function serveOneWorker(address: Address, random: RandomSource, servers: Server[]) {
  const jobs: Job[] = [];
  const visitorGapsMs = Array.from({ length: 1000 }, () => -Math.log(1 - random()) * MEAN_VISITOR_GAP_MS);
  let worker = Promise.resolve();
  const server = createServer((request, response) => {
    const [arrivedMs, isVisitor] = [Date.now(), request.url === VISITOR_PATH];
    const isCheap = isVisitor || request.url === '/robots.txt';
    const costMs = isCheap ? CHEAPEST_MS : CHEAPEST_MS + random() * (DEAREST_MS - CHEAPEST_MS);
    worker = worker.then(async () => {
      const startedMs = Date.now();
      await sleep(costMs);
      jobs.push({ isVisitor, arrivedMs, startedMs, endedMs: Date.now() });
      answer(request, response);
    });
  });
  server.once('request', async () => {
    for (let visit = 0; ; visit++) {
      await sleep(visitorGapsMs[visit % visitorGapsMs.length], null, { ref: false });
      if (!server.listening) return;
      // The last visitor may be cut off when the server closes.
      get({ ...address, path: VISITOR_PATH, agent: false }, (page) => page.resume()).on('error', () => {});
    }
  });
  servers.push(server);
  await once(server.listen(address), 'listening');
  return jobs;
}
