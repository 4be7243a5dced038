import { createHash, randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { Entry, ZipFile } from 'yauzl';
import { messageOf } from '../protocol/errors.ts';
import { removedAfterUse } from '../system/files.ts';
import { lazyRequire } from '../system/process.ts';
import { convertToWarc } from './convert.ts';
import { SeekableFile } from './seekable-file.ts';
import type { WarcProblem } from './verify.ts';

const yauzl = lazyRequire<typeof import('yauzl')>('yauzl');

const WARC_ENTRY = /^archive\/.*\.warc(\.gz)?$/i;
const MAX_MANIFEST_BYTES = 64 * 1024 * 1024;

export interface NamedSource {
  name: string;
  source: SeekableFile;
}

export function isZip(path: string): boolean {
  using source = new SeekableFile(path, 4);
  return source.from(0, 2).toString('latin1', 0, 2) === 'PK';
}

async function openZip(path: string): Promise<{ entries: Entry[]; file: ZipFile } & Disposable> {
  const file = await yauzl().openPromise(path, { autoClose: false });
  const entries: Entry[] = [];
  try {
    for await (const entry of file.eachEntry()) entries.push(entry);
  } catch (error) {
    file.close();
    throw error;
  }
  return { entries, file, [Symbol.dispose]: () => file.close() };
}

/** A stored entry is read in place. A deflated one cannot be sought, so it is unpacked first. */
async function sourceOf(zip: ZipFile, path: string, entry: Entry, unpackedPath: string): Promise<SeekableFile> {
  if (entry.compressionMethod !== 0) {
    await pipeline(await zip.openReadStreamPromise(entry), createWriteStream(unpackedPath, { mode: 0o600 }));
    return new SeekableFile(unpackedPath);
  }
  const { fileDataStart: start } = await zip.readLocalFileHeaderPromise(entry, { minimal: true });
  return new SeekableFile(path, undefined, { start, size: entry.uncompressedSize });
}

/**
 * The file itself if it is a WARC, each WARC inside it if it is a WACZ, or a WARC made from it if it is an ARC or in
 * zstd. Each is open until the next is asked for.
 */
export async function* warcsIn(
  path: string,
  scratchDir: string,
  problems: WarcProblem[],
  signal?: AbortSignal,
): AsyncGenerator<NamedSource> {
  const file = basename(path);
  const unpackedPath = join(scratchDir, `andante-${randomUUID()}`);
  await using _unpacked = removedAfterUse(unpackedPath);
  if (!isZip(path)) {
    using source = new SeekableFile(path);
    const onDamage = (offset: number, message: string): number => problems.push({ file, offset, message });
    if (!(await convertToWarc(source, unpackedPath, onDamage, signal))) return yield { name: file, source };
    using converted = new SeekableFile(unpackedPath);
    // Named apart, since offsets in it are not those of the file.
    const name = `${file}/${file.replace(/(\.w?arc|\.gz|\.zstd?)+$/i, '')}.warc`;
    if (converted.size > 0) yield { name, source: converted };
    return;
  }
  const report = (offset: number, error: unknown): null => {
    problems.push({ file, offset, message: `the zip is damaged or cut short (${messageOf(error)})` });
    return null;
  };
  using zip = await openZip(path).catch((error: unknown) => report(0, error));
  if (!zip) return;
  const entries = zip.entries.filter(({ fileName }) => WARC_ENTRY.test(fileName));
  if (entries.length === 0) problems.push({ file, offset: 0, message: 'this zip has no WARC file under archive/' });
  await mkdir(scratchDir, { recursive: true, mode: 0o700 });
  for (const entry of entries) {
    using source = await sourceOf(zip.file, path, entry, unpackedPath).catch((error: unknown) =>
      report(entry.relativeOffsetOfLocalHeader, error),
    );
    if (source) yield { name: `${file}/${entry.fileName}`, source };
  }
}

/** Where a WACZ's files differ from the hashes in its manifest. A zip that does not open is left to `warcsIn`. */
export async function manifestProblems(path: string): Promise<WarcProblem[]> {
  using zip = await openZip(path).catch(() => null);
  if (!zip) return [];
  const problems: WarcProblem[] = [];
  const report = (entry: Entry | undefined, message: string): void =>
    void problems.push({ file: basename(path), offset: entry?.relativeOffsetOfLocalHeader ?? 0, message });
  const named = (name: string): Entry | undefined => zip.entries.find(({ fileName }) => fileName === name);
  const manifest = named('datapackage.json');
  try {
    if (!manifest || manifest.uncompressedSize > MAX_MANIFEST_BYTES) throw new Error('datapackage.json is missing');
    const { resources = [] } = (await json(await zip.file.openReadStreamPromise(manifest))) as {
      resources?: { path: string; hash?: string }[];
    };
    for (const { path: name, hash: stated } of resources) {
      const [entry, [, algorithm, expected] = []] = [named(name), /^(sha256|sha1|md5):(.+)$/.exec(stated ?? '') ?? []];
      if (!entry) report(manifest, `${name} is in the manifest but not in the zip`);
      if (!entry || !algorithm) continue;
      const hash = createHash(algorithm);
      for await (const chunk of await zip.file.openReadStreamPromise(entry)) hash.update(chunk);
      if (hash.digest('hex') !== expected) report(entry, `${name} does not match its hash in the manifest`);
    }
  } catch (error) {
    report(manifest, `the manifest cannot be checked (${messageOf(error)})`);
  }
  return problems;
}
