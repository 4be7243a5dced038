import { randomBytes } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createGzip } from 'node:zlib';
import { page } from '../../support/site.ts';
import { andanteCommand, timed } from '../crawl/contenders.ts';
import { printTable, serveHosts } from './support.ts';

const MIB = 1024 * 1024;
const repeated = (chunk: Buffer, times: number) => Readable.from(Array.from({ length: times }, () => chunk));

/** The peak memory of a crawl of one URL. */
export async function measureBodies(dir: string) {
  const html = { 'Content-Type': 'text/html' };
  const bomb = await buffer(repeated(Buffer.alloc(MIB, ' '), 2048).pipe(createGzip({ level: 4 })));
  const bodies: [name: string, headers: Record<string, string>, body: Readable][] = [
    ['One small page', html, Readable.from([page('Small')])],
    ['A 2 GB download', { 'Content-Type': 'application/octet-stream' }, repeated(randomBytes(1e6), 2000)],
    ['A gzip bomb of 2 GiB', { ...html, 'Content-Encoding': 'gzip' }, Readable.from([bomb])],
    ['512 MiB labelled as HTML', html, repeated(Buffer.alloc(MIB, page('Long')), 512)],
  ];
  const hosts = await serveHosts(({ url }, response) => {
    const [, headers, body] = bodies[Number(url.slice(1))] ?? [];
    if (body) body.pipe(response.writeHead(200, headers));
    else response.writeHead(404).end();
  });
  const rows = [];
  const out = join(dir, 'collection');
  for (const [index, [name]] of bodies.entries()) {
    const { peakBytes } = await timed([andanteCommand('crawl', `${hosts.origin(0)}/${index}`, '--out', out)], dir);
    rows.push({ Crawl: name, 'Peak memory, MB': Math.round(peakBytes / 1e6) });
    rmSync(out, { recursive: true });
  }
  hosts.close();
  printTable('Large bodies', rows);
}
