import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, cpSync, readdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { freePort } from '../../../scripts/support.ts';

export const SITE_DIR = '/usr/share/doc/python3.11/html';
const COPIES = 8;
/** The files of the types that nginx is told to compress. */
const COMPRESSED = /\.(?:html|txt|css|js|svg)$/;

/** How nginx compresses. With `precompressed` it leaves nearly all of the CPU to the crawler. */
export const MODES = ['on-the-fly', 'precompressed'] as const;
export type Mode = (typeof MODES)[number];

export interface Served {
  /** Distinct HTML pages that were answered with 200. */
  pages: number;
  requests: number;
  bytes: number;
  /** From the first request to the last answer. */
  seconds: number;
}

/** A copy of the site with a `.gz` beside each text file. */
function precompress(dir: string): string {
  const root = join(dir, 'site');
  // Under root, nginx's workers run as another user.
  chmodSync(dir, 0o755);
  cpSync(SITE_DIR, root, { recursive: true, dereference: true });
  for (const name of readdirSync(root, { recursive: true, encoding: 'utf8' }))
    if (COMPRESSED.test(name)) writeFileSync(join(root, `${name}.gz`), gzipSync(readFileSync(join(root, name))));
  return root;
}

/** Eight copies of the site, each on a loopback address of its own. */
export async function startNginx(dir: string, mode: Mode) {
  const site = mode === 'precompressed' ? `root ${precompress(dir)}; gzip_static on;` : `root ${SITE_DIR};`;
  const port = await freePort();
  const origins = Array.from({ length: COPIES }, (_, index) => `http://127.0.0.${index + 1}:${port}`);
  const [config, log] = [join(dir, 'nginx.conf'), join(dir, 'access.log')];
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${dir};`);
  writeFileSync(
    config,
    `daemon off; worker_processes auto; pid ${dir}/nginx.pid; events { worker_connections 1024; }
    http {
      include /etc/nginx/mime.types; ${temporary.join(' ')}
      log_format counted '$msec $request_time $status $bytes_sent $server_addr$uri $sent_http_content_type';
      access_log ${log} counted; log_not_found off;
      sendfile on; gzip on; gzip_types text/plain text/css application/javascript image/svg+xml;
      server { ${origins.map((origin) => `listen ${new URL(origin).host};`).join(' ')} ${site} }
    }`,
  );
  const nginx = spawn('nginx', ['-c', config, '-e', 'stderr'], {
    stdio: ['ignore', 'ignore', 'inherit'],
    env: { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` },
  });
  await once(nginx, 'spawn');
  await sleep(500);
  return {
    seeds: origins.map((origin) => `${origin}/index.html`),
    /** What has been served since the last call. */
    takeLog(): Served {
      const rows = readFileSync(log, 'utf8')
        .trim()
        .split('\n')
        .map((line) => line.split(' '));
      truncateSync(log);
      const pages = rows.filter(([, , status, , , type]) => status === '200' && type === 'text/html');
      const startedAt = rows.reduce((first, [at, took]) => Math.min(first, Number(at) - Number(took)), Infinity);
      return {
        pages: new Set(pages.map((row) => row[4])).size,
        requests: rows.length,
        bytes: rows.reduce((sum, row) => sum + Number(row[3]), 0),
        seconds: rows.reduce((last, [at]) => Math.max(last, Number(at)), 0) - startedAt,
      };
    },
    async stop() {
      nginx.kill();
      await once(nginx, 'exit');
    },
  };
}
