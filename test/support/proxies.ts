import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../../scripts/support.ts';
import { tempDir } from './crawl.ts';
import { has } from './needs.ts';
import { kill, startProgram } from './programs.ts';

export const hasProxies = ['tinyproxy', 'microsocks', 'openssl'].every((program) =>
  has(program, !spawnSync(program, ['-h']).error),
);

interface ProxyOptions {
  user?: string;
  password?: string;
  port?: number;
  /** The loopback address that sites see it come from. */
  from?: string;
}

async function started(scheme: string, program: string, args: string[], port: number, options: ProxyOptions) {
  const { child, log } = await startProgram(program, args, port);
  const credentials = options.user ? `${options.user}:${encodeURIComponent(options.password ?? '')}@` : '';
  return { url: `${scheme}://${credentials}127.0.0.1:${port}`, port, log, stop: () => kill(child) };
}

export async function startTinyproxy(options: ProxyOptions = {}) {
  const { user, password, port = await freePort(), from } = options;
  const file = join(tempDir(), 'tinyproxy.conf');
  const lines = [`Port ${port}`, 'Listen 127.0.0.1', from && `Bind ${from}`, user && `BasicAuth ${user} ${password}`];
  writeFileSync(file, `${[...lines, 'Timeout 60'].filter(Boolean).join('\n')}\n`);
  return started('http', 'tinyproxy', ['-d', '-c', file], port, options);
}

export async function startMicrosocks(options: ProxyOptions = {}) {
  const { user, password = '', port = await freePort(), from } = options;
  const extras = [...(from ? ['-b', from] : []), ...(user ? ['-u', user, '-P', password] : [])];
  return started('socks5', 'microsocks', ['-i', '127.0.0.1', '-p', String(port), ...extras], port, options);
}

/** A key and a certificate for localhost and 127.0.0.1. */
export function loopbackCertificate() {
  const [key, caFile] = ['key.pem', 'cert.pem'].map((name) => join(tempDir(), name)) as [string, string];
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost';
  const files = ['-addext', 'subjectAltName=DNS:localhost,IP:127.0.0.1', '-keyout', key, '-out', caFile];
  execFileSync('openssl', [...request.split(' '), ...files], { stdio: 'ignore' });
  return { caFile, pem: { key: readFileSync(key), cert: readFileSync(caFile) } };
}
