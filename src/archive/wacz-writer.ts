import { createHash } from 'node:crypto';
import { basename } from 'node:path/posix';
import { type PassThrough, Readable } from 'node:stream';
import { ZipFile } from 'yazl';
import { PRODUCT_TOKEN, VERSION } from '../system/process.ts';

const MANIFEST_PATH = 'datapackage.json';

export interface WaczEntry {
  path: string;
  /** Given for large entries, so that the zip's headers are made wide enough. */
  bytes?: number;
  chunks(): Iterable<Buffer>;
}

interface Resource {
  name: string;
  path: string;
  hash: string;
  bytes: number;
}

const toJsonBytes = (value: object): Buffer => Buffer.from(`${JSON.stringify(value, null, 2)}\n`);

function* listed({ path, chunks }: WaczEntry, resources: Resource[]): Generator<Buffer> {
  const hash = createHash('sha256');
  let bytes = 0;
  for (const chunk of chunks()) {
    hash.update(chunk);
    bytes += chunk.length;
    yield chunk;
  }
  // A data package allows only these characters in a name.
  const name = basename(path)
    .toLowerCase()
    .replace(/[^a-z\d._-]/g, '_');
  resources.push({ name, path, hash: `sha256:${hash.digest('hex')}`, bytes });
}

/** A WACZ 1.1.1 of the entries, with its manifest. Nothing is compressed, so that replay tools can seek in it. */
export function waczStream(title: string, entries: WaczEntry[]): Readable {
  const zip = new ZipFile();
  const output = zip.outputStream as PassThrough;
  const fail = (error: Error): void => void output.destroy(error);
  let current: Readable | undefined;
  zip.on('error', fail);
  output.on('close', () => current?.destroy());
  // Each entry is read only when its turn comes, which is how the manifest can hold the hashes of those before it.
  const add = (path: string, size: number | undefined, chunks: () => Iterable<Buffer>): void =>
    zip.addReadStreamLazy(path, { compress: false, mode: 0o100600, size }, (provide) => {
      current = Readable.from(chunks(), { objectMode: false }).on('error', fail);
      provide(null, current);
    });

  const resources: Resource[] = [];
  const created = new Date().toISOString();
  const software = `${PRODUCT_TOKEN} ${VERSION}`;
  const manifest = (): Buffer =>
    toJsonBytes({ profile: 'data-package', wacz_version: '1.1.1', title, created, software, resources });
  for (const entry of entries) add(entry.path, entry.bytes, () => listed(entry, resources));
  add(MANIFEST_PATH, undefined, () => [manifest()]);
  add('datapackage-digest.json', undefined, () => [
    toJsonBytes({ path: MANIFEST_PATH, hash: `sha256:${createHash('sha256').update(manifest()).digest('hex')}` }),
  ]);
  zip.end();
  return output;
}
