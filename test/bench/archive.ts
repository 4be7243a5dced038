// Archive size against bytes received, and reading speed beside the warcio package.
import { once } from 'node:events';
import { createReadStream, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { WARCParser } from 'warcio';
import { crawl, openCollection } from '../../src/index.ts';
import { seededRandom } from '../support/random.ts';

const [PAGES, WORDS_PER_PAGE, ROUNDS] = [100, 60_000, 3];
const random = seededRandom(1);
const words = Array.from({ length: 5000 }, () =>
  random()
    .toString(36)
    .slice(2, 5 + Math.floor(random() * 8)),
);
const word = (_: unknown, index: number) =>
  (index % 12 ? '' : '</p><p class="row">') + words[Math.floor(random() ** 3 * words.length)];
const bodies = Array.from({ length: PAGES }, (_, index) =>
  gzipSync(`<!doctype html><title>Page ${index}</title><p>${Array.from({ length: WORDS_PER_PAGE }, word).join(' ')}`),
);

async function receivedBytesOfCrawl(out: string) {
  const sockets: Socket[] = [];
  const server = createServer((request, response) => {
    const body = bodies[Number(request.url?.slice(1))];
    response.writeHead(body ? 200 : 404, body && { 'Content-Type': 'text/html', 'Content-Encoding': 'gzip' }).end(body);
  }).on('connection', (socket) => sockets.push(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const seeds = bodies.map((_, index) => `http://127.0.0.1:${(server.address() as AddressInfo).port}/${index}`);
  await crawl({ out, seeds, preset: 'own-site' }).finally(() => server.close());
  return sockets.reduce((sum, socket) => sum + socket.bytesWritten, 0);
}

async function readWithAndante(dir: string) {
  const collection = openCollection(dir);
  let bytes = 0;
  for await (const { body } of collection.pages()) bytes += body.length;
  collection.close();
  return bytes;
}

async function readWithWarcio(files: string[]) {
  let bytes = 0;
  for (const file of files)
    for await (const record of new WARCParser(createReadStream(file)))
      if (record.warcType === 'response' && record.httpHeaders?.statusCode === 200)
        bytes += (await record.readFully(true)).length;
  return bytes;
}

async function best(read: () => Promise<number>) {
  let [bytes, seconds] = [0, Infinity];
  for (let round = 0; round < ROUNDS; round++) {
    const startMs = performance.now();
    bytes = await read();
    seconds = Math.min(seconds, (performance.now() - startMs) / 1000);
  }
  return { bytes, megabytesPerSecond: Math.round(bytes / 1e6 / seconds) };
}

const dir = mkdtempSync(join(tmpdir(), 'andante-bench-'));
try {
  const receivedBytes = await receivedBytesOfCrawl(dir);
  const files = readdirSync(dir).map((name) => join(dir, name));
  const warcs = files.filter((file) => file.endsWith('.warc.gz'));
  const overhead = (paths: string[]) =>
    `${((paths.reduce((sum, path) => sum + statSync(path).size, 0) / receivedBytes - 1) * 100).toFixed(1)}%`;
  const [ours, theirs] = [await best(() => readWithAndante(dir)), await best(() => readWithWarcio(warcs))];
  if (ours.bytes !== theirs.bytes) throw new Error(`The readers disagree: ${ours.bytes} and ${theirs.bytes} bytes`);
  console.log(`${cpus().length} × ${cpus()[0]?.model}, Node ${process.version}
${PAGES} pages: ${(receivedBytes / 1e6).toFixed(1)} MB received, ${(ours.bytes / 1e6).toFixed(1)} MB decoded
Over the bytes received: WARC files ${overhead(warcs)}, whole folder ${overhead(files)}
Reading: Andante ${ours.megabytesPerSecond} MB/s, warcio ${theirs.megabytesPerSecond} MB/s, ${(ours.megabytesPerSecond / theirs.megabytesPerSecond).toFixed(1)}×`);
} finally {
  rmSync(dir, { recursive: true, force: true });
}
