import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../../../scripts/support.ts';

export const SITE_DIR = '/usr/share/doc/python3.11/html';
const COPIES = 8;

export interface Served {
  /** Distinct HTML pages that were answered with 200. */
  pages: number;
  requests: number;
  bytes: number;
  /** From the first request to the last answer. */
  seconds: number;
}

/** Eight copies of the site, each on a loopback address of its own, compressed on the fly as a real server would. */
export async function startNginx(dir: string) {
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
      server { ${origins.map((origin) => `listen ${new URL(origin).host};`).join(' ')} root ${SITE_DIR}; }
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
