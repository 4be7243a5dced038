import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Exchange } from '../../support/simulation.ts';
import { type BenchHost, CEILING, HEADLINE } from './hosts.ts';
import { type Score, score } from './score.ts';
import { makeHost } from './virtual.ts';

const SECONDS = 120;
const CLI = fileURLToPath(new URL('../../../dist/cli.js', import.meta.url));
const CHALLENGE =
  '<!doctype html><title>Just a moment...</title><p>Checking your browser.</p><script>window._cf_chl_opt={}</script>';

export async function runCli(args: string[]) {
  const child = spawn(process.execPath, [CLI, ...args], { stdio: ['ignore', 'ignore', 'pipe'] });
  let progress = '';
  child.stderr.on('data', (chunk) => {
    progress += chunk;
  });
  const [code] = await once(child, 'close');
  if (code !== 0) throw new Error(`The crawl exited with ${code}:\n${progress.slice(-6000)}`);
}

/** One page of an endless tree. They are tiny, so that they also test that thin pages are not taken for gates. */
function pageOf(number: number) {
  const links = [1, 2, 3].map((child) => `<a href="/p/${number * 3 + child}">Next</a>`);
  return `<!doctype html><title>Page ${number}</title><h1>Page ${number}</h1>${links.join(' ')}`;
}

/** The host's time starts at its first request, which is the one for robots.txt. */
async function serve(host: BenchHost, target: string) {
  const exchanges: Exchange[] = [];
  let startedMs: number | undefined;
  const server = createServer((request, response) => {
    startedMs ??= performance.now();
    const elapsedMs = () => performance.now() - (startedMs as number);
    if (request.url === '/robots.txt') {
      const delay = host.crawlDelaySeconds ? `Crawl-delay: ${host.crawlDelaySeconds}\n` : '';
      response.writeHead(200, { 'Content-Type': 'text/plain' }).end(`User-agent: *\nAllow: /\n${delay}`);
      return;
    }
    const arrivedMs = elapsedMs();
    const answer = host.limit.answer(arrivedMs);
    const exchange = { target, sentMs: arrivedMs, arrivedMs, answeredMs: Infinity, answer };
    exchanges.push(exchange);
    const page = answer.status === 200 ? pageOf(Number(request.url?.slice('/p/'.length))) : 'Refused';
    setTimeout(() => {
      exchange.answeredMs = elapsedMs();
      response.writeHead(answer.status, { 'Content-Type': 'text/html', ...Object.fromEntries(answer.headers) });
      response.end(answer.challenge ? CHALLENGE : page);
    }, answer.delayMs);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { server, exchanges, seedUrl: `http://${target}:${(server.address() as AddressInfo).port}/p/0` };
}

/**
 * The built command line against one loopback server of each headline kind, scored by what the servers saw.
 * Each of `commands` is one process.
 */
export async function overSockets(seed: number, commands = [['crawl']]): Promise<[string, Score[]][]> {
  const sites = await Promise.all(
    Object.keys(HEADLINE).map(async (kind, index) => {
      const { host } = makeHost(kind, seed, SECONDS, [3, 20]);
      return { kind, host, ...(await serve(host, `host${index}.localhost`)) };
    }),
  );
  const dir = mkdtempSync(join(tmpdir(), 'andante-bench-'));
  try {
    const flags = ['--preset', 'standard', '--max-rate', `${CEILING}`, '--duration', `${SECONDS}`];
    const seeds = sites.map(({ seedUrl }) => seedUrl);
    await Promise.all(
      commands.map((command, index) => runCli([...command, ...seeds, '--out', join(dir, `${index}`), ...flags])),
    );
    return sites.map(({ kind, host, exchanges }) => [kind, [score(host, exchanges, SECONDS)]]);
  } finally {
    for (const { server } of sites) server.close().closeAllConnections();
    rmSync(dir, { recursive: true, force: true });
  }
}
