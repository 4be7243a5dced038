// nginx, HAProxy and express-rate-limit, each set up with a limit drawn at random, and read back from its own log.
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { ROOT } from '../../../scripts/bundles.ts';
import type { RandomSource } from '../../../src/pacing/limiter.ts';
import { PRESETS } from '../../../src/protocol/settings.ts';
import { installFromNpm } from '../../../src/system/find-electron.ts';
import { type Installation, providePackages } from '../../support/software/installation.ts';
import { type Address, answer, serveSite } from './real-sites.ts';

const TOOLS_DIR = join(ROOT, 'node_modules', '.cache', 'test-tools');
const NPM_TOOLS = { express: '5.3.0', 'express-rate-limit': '8.7.6' };
const CEILING = PRESETS.standard.maxRate ?? Infinity;

export interface LoggedAnswer {
  atMs: number;
  status: number;
  path: string;
}

export interface Place {
  home: Installation;
  address: Address;
  /** Those that run in this process, for the caller to close. */
  servers: Server[];
}

export interface RealLimiter {
  /** What was drawn, in words. */
  limit: string;
  /** Pages a second that count as full use. */
  rate: number;
  /** Resolves to a function that reads the log. */
  start(place: Place): Promise<() => LoggedAnswer[]>;
}

export function installLimiters() {
  if (!providePackages(['nginx-light', 'haproxy'], 'The benchmark')) throw new Error('nginx and HAProxy are missing.');
  for (const [name, version] of Object.entries(NPM_TOOLS)) {
    const dir = join(TOOLS_DIR, name);
    if (existsSync(join(dir, 'node_modules', name, 'package.json'))) continue;
    mkdirSync(dir, { recursive: true });
    installFromNpm(dir, `${name}@${version}`);
  }
}

const load = (name: keyof typeof NPM_TOOLS) => createRequire(join(TOOLS_DIR, name, 'index.js'))(name);

/** Lines of the time in ms, status and path. HAProxy's other messages, and requests that we hung up on, are left out. */
function readLog(path: string): LoggedAnswer[] {
  return [...readFileSync(path, 'utf8').matchAll(/^([\d.]+) (?!499)(\d{3}) (\/\S*)$/gm)].map(
    ([, time = '', status, path = '']) => ({ atMs: Number(time.replace('.', '')), status: Number(status), path }),
  );
}

function nginx(zone: string, rule: string, workMs: number): RealLimiter['start'] {
  return async ({ home, address, servers }) => {
    const name = `nginx-${address.host}-${address.port}`;
    const log = home.path(`${name}.log`);
    const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
      (kind) => `${kind}_temp_path ${home.path(`${name}-${kind}`)};`,
    );
    const config = `daemon off; master_process off; pid ${home.path(`${name}.pid`)}; events {}
      http {
        ${temporary.join(' ')}
        log_format plain '$msec $status $request_uri'; access_log ${log} plain;
        ${zone};
        server {
          listen ${address.host}:${address.port};
          location / { ${rule}; proxy_pass http://127.0.0.1:${await serveSite(workMs, servers)}; }
        }
      }`;
    await home.serve(address, 'nginx', '-e', 'stderr', '-c', home.write(`${name}.conf`, config));
    return () => readLog(log);
  };
}

function haproxy({ size, seconds }: Window, status: number, workMs: number): RealLimiter['start'] {
  return async ({ home, address, servers }) => {
    const name = `haproxy-${address.host}`;
    const config = `global
        nbthread 1
        maxconn 100
        log stdout format raw local0
      listen site
        mode http
        bind ${address.host}:${address.port}
        timeout connect 5s
        timeout client 60s
        timeout server 60s
        log global
        option http-ignore-probes
        log-format "%[var(txn.at)] %ST %HU"
        http-request set-var(txn.at) date(0,ms)
        stick-table type ip size 100 expire ${seconds * 3}s store http_req_rate(${seconds}s)
        http-request track-sc0 src
        http-request deny deny_status ${status} if { sc_http_req_rate(0) gt ${size} }
        server pages 127.0.0.1:${await serveSite(workMs, servers)}\n`;
    home.write(`${name}.cfg`, config);
    await home.serve(address, 'sh', '-c', `exec haproxy -db -f ${name}.cfg > ${name}.log`);
    return () => readLog(home.path(`${name}.log`));
  };
}

function express({ size, seconds }: Window, hasHeaders: boolean, workMs: number): RealLimiter['start'] {
  return async ({ address, servers }) => {
    const headers = { standardHeaders: hasHeaders && 'draft-8', legacyHeaders: false };
    const app = load('express')()
      .use(load('express-rate-limit').rateLimit({ windowMs: seconds * 1000, limit: size, ...headers }))
      .use((...[request, response]: Parameters<typeof answer>) => setTimeout(answer, workMs, request, response));
    const log: LoggedAnswer[] = [];
    const server = createServer((request, response) => {
      const [atMs, path = ''] = [Date.now(), request.url];
      response.on('finish', () => log.push({ atMs, status: response.statusCode, path }));
      app(request, response);
    });
    servers.push(server);
    await once(server.listen(address), 'listening');
    return () => log;
  };
}

interface Window {
  size: number;
  seconds: number;
}

type Draw = (random: RandomSource) => RealLimiter;

const whole = (random: RandomSource, low: number, high: number) => low + Math.floor(random() * (high - low + 1));
/** From 1 to 9 a second, with as many under 3 as over. */
const drawRate = (random: RandomSource) => 9 ** random();
const drawWorkMs = (random: RandomSource) => whole(random, 5, 60);

/** nginx takes whole numbers only, so every rate is given to it by the minute. */
function limitReq(random: RandomSource, perMinute: number, burst: number, status: number | 'queue'): RealLimiter {
  const rate = perMinute / 60;
  const excess = burst === 0 ? '' : ` burst=${burst}${status === 'queue' ? '' : ' nodelay'}`;
  const rule = `limit_req zone=site${excess}; limit_req_status ${status === 'queue' ? 503 : status}`;
  const zone = `limit_req_zone $binary_remote_addr zone=site:1m rate=${perMinute}r/m`;
  const pace = rate < 1 ? `${perMinute} a minute` : `${rate.toFixed(1)}/s`;
  const limit = burst === 0 ? pace : `${pace}, ${status === 'queue' ? 'queue' : 'burst'} ${burst}`;
  return { limit, rate, start: nginx(zone, rule, drawWorkMs(random)) };
}

const drawPerMinute = (random: RandomSource) => Math.round(drawRate(random) * 60);

const windowed =
  (start: (window: Window, workMs: number) => RealLimiter['start']): Draw =>
  (random) => {
    const seconds = [5, 10, 15, 20, 30, 60][whole(random, 0, 5)] as number;
    const size = Math.round(drawRate(random) * seconds);
    return {
      limit: `${size} in ${seconds} s`,
      rate: size / seconds,
      start: start({ size, seconds }, drawWorkMs(random)),
    };
  };

export const REAL_LIMITERS: Record<string, Draw> = {
  'nginx, no burst, 503': (random) => limitReq(random, drawPerMinute(random), 0, 503),
  'nginx, burst, 429': (random) => limitReq(random, drawPerMinute(random), whole(random, 5, 40), 429),
  'nginx, excess queued': (random) => limitReq(random, drawPerMinute(random), whole(random, 10, 50), 'queue'),
  'nginx, by the minute, 429': (random) => limitReq(random, whole(random, 20, 59), whole(random, 0, 10), 429),
  'nginx, connections, 503': (random) => {
    const [count, workMs] = [whole(random, 1, 3), whole(random, 200, 600)];
    return {
      limit: `${count} at once, ${workMs} ms each`,
      rate: Math.min(CEILING, (count * 1000) / workMs),
      start: nginx('limit_conn_zone $binary_remote_addr zone=site:1m', `limit_conn site ${count}`, workMs),
    };
  },
  'HAProxy, 429': windowed((window, workMs) => haproxy(window, 429, workMs)),
  'HAProxy, 403': windowed((window, workMs) => haproxy(window, 403, workMs)),
  'express-rate-limit, with headers': windowed((window, workMs) => express(window, true, workMs)),
  'express-rate-limit, silent': windowed((window, workMs) => express(window, false, workMs)),
};

/** One zone for all the names of a server. */
export const drawSharedZone: Draw = (random) => limitReq(random, whole(random, 180, 540), whole(random, 5, 20), 429);
