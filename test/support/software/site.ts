import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Cookie } from 'tough-cookie';
import { freePort } from '../../../scripts/support.ts';
import { Installation, providePackages } from './installation.ts';

/** Marks the harness's own requests, which stay out of the log. */
const UNLOGGED = { 'x-harness': '1' };

export interface LoggedRequest {
  method: string;
  /** With its query. */
  path: string;
  /** 0 until it is answered. */
  status: number;
  mime: string;
}

/** What a recipe tells about the site that it has set up. */
export interface SiteFacts {
  /** The seed. */
  url: string;
  /** One for each piece of content. `markersIn` finds them in a text. */
  markers: string[];
  /** Whether to crawl it with `--render auto`. */
  needsScripts?: boolean;
  /** A member's cookies.txt, where the site is crawled signed in. */
  cookiesFile?: string;
  /** What the requests so far have done to the site or the session. Absent where they can do nothing. */
  harm?(): Promise<string[]>;
}

export interface RunningSite extends SiteFacts {
  /** A value for `exclude` that matches every URL elsewhere. The pages name real hosts, so always pass it. */
  otherHosts: string;
  /** In order of arrival. Set its length to 0 to count afresh. */
  requests: LoggedRequest[];
  stop(): Promise<void>;
}

export interface Setting {
  home: Installation;
  /** Where visitors reach the site: a front that logs each request and passes it on unchanged. */
  origin: string;
  /** The loopback port on which the software is to listen. */
  port: number;
  requests: LoggedRequest[];
}

/** Installs the Debian packages if need be, and has `setUp` start the software behind a counting front. */
export async function startSite<Facts extends SiteFacts>(
  name: string,
  packages: string[],
  setUp: (setting: Setting) => Promise<Facts>,
): Promise<Facts & RunningSite> {
  if (!providePackages(packages, name)) throw new Error(`${name} needs Debian's ${packages.join(', ')}.`);
  const requests: LoggedRequest[] = [];
  const front = createServer((incoming, outgoing) => {
    const { method = 'GET', url: path = '/', headers } = incoming;
    const entry: LoggedRequest = { method, path, status: 0, mime: '' };
    if (!headers['x-harness']) requests.push(entry);
    const options = { host: '127.0.0.1', port, method, path, headers: { ...headers, connection: 'close' } };
    const passed = request(options, (answer) => {
      // The software's "close" is about its connection to the front.
      const { connection: _, ...kept } = answer.headers;
      entry.status = answer.statusCode ?? 0;
      entry.mime = kept['content-type']?.split(';')[0] ?? '';
      answer.on('error', () => outgoing.destroy()).pipe(outgoing.writeHead(entry.status, kept));
    });
    incoming.pipe(passed.on('error', () => outgoing.destroy()));
    outgoing.on('close', () => passed.destroy());
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${(front.address() as AddressInfo).port}`;
  const [port, home] = [await freePort(), new Installation()];
  const stop = async (): Promise<void> => {
    front.close().closeAllConnections();
    await home.remove();
  };
  try {
    const facts = await setUp({ home, origin, port, requests });
    return { ...facts, otherHosts: `^(?!${origin.replaceAll('.', '\\.')}/)`, requests, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Posts a login form, and writes the cookies that it sets to the installation's cookies.txt, whose path it returns. */
export async function logIn({ home, origin }: Setting, path: string, form: Record<string, string>): Promise<string> {
  const body = new URLSearchParams(form);
  const answer = await fetch(origin + path, { method: 'POST', body, headers: UNLOGGED, redirect: 'manual' });
  await answer.body?.cancel();
  if (answer.status !== 302) throw new Error(`The login at ${path} was answered with ${answer.status}.`);
  // Of two with the same name and path, the later counts.
  const lines = new Map<string, string>();
  for (const { key, path, value } of answer.headers.getSetCookie().flatMap((line) => Cookie.parse(line) ?? [])) {
    lines.set(`${path} ${key}`, ['127.0.0.1', 'FALSE', path ?? '/', 'FALSE', 0, key, value].join('\t'));
  }
  return home.write('cookies.txt', `# Netscape HTTP Cookie File\n${[...lines.values()].join('\n')}\n`);
}
