import { readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { gunzipSync } from 'node:zlib';
import { warcsIn } from '../support/crawl.ts';
import { listen, type Route, startSite } from '../support/site.ts';

/** A site that also notes the address that each request came from. */
export async function watchedSite(route: Route) {
  const from: string[] = [];
  const site = await startSite((path, request, response) => {
    from.push(request.socket.remoteAddress ?? '');
    return route(path, request, response);
  });
  return { ...site, from, seeds: [`${site.origin}/0`] };
}

/** A gateway that answers for every site by itself, and notes who asked for what. */
export async function startGateway(answer: (url: string) => string) {
  const asked: { url: string; login: string; cookie?: string }[] = [];
  const server = createHttpServer(({ url = '', headers }, response) => {
    const login = Buffer.from(headers['proxy-authorization']?.slice(6) ?? '', 'base64').toString();
    asked.push({ url, login, cookie: headers.cookie });
    response
      .writeHead(200, { 'Content-Type': 'text/html', 'Set-Cookie': `by=${login.split(':')[0]}` })
      .end(answer(url));
  });
  return { ...(await listen(server)), asked };
}

export const warcText = (dir: string) =>
  warcsIn(dir)
    .map((file) => gunzipSync(readFileSync(file)).toString())
    .join('');

export const texts = (decisions: { text: string }[]) => decisions.map(({ text }) => text).join('\n');
