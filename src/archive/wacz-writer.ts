import { createHash } from 'node:crypto';
import { basename } from 'node:path/posix';
import { type PassThrough, Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { ZipFile } from 'yazl';
import { PRODUCT_TOKEN, VERSION } from '../system/process.ts';

const MANIFEST_PATH = 'datapackage.json';
const BLOCKS_NAME = 'index.cdx.gz';
/** ReplayWeb.page stores every line of each block that it opens, and of the list of blocks. */
const BLOCK_LINES = 256;
const MAX_BLOCK_LINES = 20_000;

export interface WaczEntry {
  path: string;
  /** Given for large entries, so that the zip's headers are made wide enough. */
  bytes?: number;
  chunks(): Iterable<Buffer> | AsyncIterable<Buffer>;
}

interface ManifestResource {
  name: string;
  path: string;
  hash: string;
  bytes: number;
}

const toJsonBytes = (value: object): Buffer => Buffer.from(`${JSON.stringify(value, null, 2)}\n`);

async function* hashedChunks({ path, chunks }: WaczEntry, resources: ManifestResource[]): AsyncGenerator<Buffer> {
  const hash = createHash('sha256');
  let bytes = 0;
  for await (const chunk of chunks()) {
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
  const add = (path: string, size: number | undefined, chunks: WaczEntry['chunks']): void =>
    zip.addReadStreamLazy(path, { compress: false, mode: 0o100600, size }, (provide) => {
      current = Readable.from(chunks(), { objectMode: false }).on('error', fail);
      provide(null, current);
    });

  const resources: ManifestResource[] = [];
  const created = new Date().toISOString();
  const software = `${PRODUCT_TOKEN} ${VERSION}`;
  const manifest = (): Buffer =>
    toJsonBytes({ profile: 'data-package', wacz_version: '1.1.1', title, created, software, resources });
  for (const entry of entries) add(entry.path, entry.bytes, () => hashedChunks(entry, resources));
  add(MANIFEST_PATH, undefined, () => [manifest()]);
  add('datapackage-digest.json', undefined, () => [
    toJsonBytes({ path: MANIFEST_PATH, hash: `sha256:${createHash('sha256').update(manifest()).digest('hex')}` }),
  ]);
  zip.end();
  return output;
}

/**
 * For an image or script, ReplayWeb.page opens only the first seven blocks of its path, whatever its query. So only
 * pages that share a path are split over blocks.
 */
function mayStartBlock(line: string, previous: string): boolean {
  const pathOf = (text: string): string | undefined => text.split(/[? ]/, 1)[0];
  return pathOf(line) !== pathOf(previous) || line.includes('"mime":"text/html"');
}

function* blocksOf(sortedLines: Iterable<string>): Generator<string[]> {
  let block: string[] = [];
  for (const line of sortedLines) {
    if (block.length >= (mayStartBlock(line, block.at(-1) ?? '') ? BLOCK_LINES : MAX_BLOCK_LINES)) {
      yield block;
      block = [];
    }
    block.push(line);
  }
  if (block.length > 0) yield block;
}

/** CDXJ lines as gzip members, then the list of those, so that a tool reads only the part of the index that it needs. */
export function compressedIndex(sortedLines: Iterable<string>): WaczEntry[] {
  let list = `!meta 0 ${JSON.stringify({ format: 'cdxj-gzip-1.0', filename: BLOCKS_NAME })}\n`;
  function* members(): Generator<Buffer> {
    let offset = 0;
    for (const block of blocksOf(sortedLines)) {
      const member = gzipSync(`${block.join('\n')}\n`);
      list += `${block[0]?.split(' ', 2).join(' ')} ${JSON.stringify({ offset, length: member.length })}\n`;
      offset += member.length;
      yield member;
    }
  }
  return [
    { path: `indexes/${BLOCKS_NAME}`, chunks: members },
    { path: 'indexes/index.idx', chunks: () => [Buffer.from(list)] },
  ];
}
