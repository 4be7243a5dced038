import { createHash } from 'node:crypto';
import { createReadStream, mkdirSync, statSync } from 'node:fs';
import { open, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { ByteSource } from '../../archive/byte-source.ts';
import { compressRecord, type Member } from '../../archive/records.ts';
import { type Problem, recordProblem } from '../../archive/verify.ts';
import { type NamedSource, warcsIn } from '../../archive/wacz-reader.ts';
import { renameFile, syncFolder, warcName } from '../../archive/warc-files.ts';
import { scanWarc } from '../../archive/warc-reader.ts';
import type { Task } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import type { Collection } from '../../store/collection.ts';
import { readMeta, writeMeta } from '../../store/meta.ts';
import { WarcIndexer } from './index-warc.ts';
import { pacer } from './pacer.ts';

export interface Imported {
  captures: number;
  /** Revisits whose originals are in no file so far. */
  orphans: number;
  alreadyImported: string[];
  problems: Problem[];
}

export function requireFiles(paths: string[]): void {
  const missing = paths.find((path) => !statSync(path, { throwIfNoEntry: false })?.isFile());
  if (missing !== undefined) throw new UsageError(`${missing} is not a file. Name WARC or WACZ files to import.`);
}

async function fingerprint(path: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return hash.digest('hex');
}

/** Copies each readable record, byte for byte, into a gzip member of its own. Returns how many. */
async function copyRecords(
  { name, source }: NamedSource,
  toPath: string,
  spoolDir: string,
  problems: Problem[],
  onOffset: (offset: number) => Promise<void>,
): Promise<number> {
  const problemsBefore = problems.length;
  // Digests are checked in a pass of their own, so that the copy can stream.
  for await (const { offset, ...scanned } of scanWarc(source, 0, recordProblem)) {
    const message = scanned.damage?.message ?? ('value' in scanned ? scanned.value : null);
    if (message) problems.push({ file: name, offset, message });
    await onOffset(0);
  }
  let records = 0;
  const output = await open(toPath, 'w', 0o600);
  try {
    for await (const scanned of scanWarc(
      source,
      0,
      (record): Promise<Member> => compressRecord(record.headBytes, record.blockBytes, record.block(), spoolDir),
    )) {
      if (scanned.damage) continue;
      const member = scanned.value;
      for await (const chunk of Buffer.isBuffer(member) ? [member] : member.read()) await output.appendFile(chunk);
      if (!Buffer.isBuffer(member)) await member.discard();
      records++;
      await onOffset(scanned.offset);
    }
    await output.sync();
  } finally {
    await output.close();
  }
  if (records === 0 && problems.length === problemsBefore)
    problems.push({ file: name, offset: 0, message: 'the file is empty' });
  return records;
}

/** Each file goes in whole or not at all. The originals are left as they are. */
export async function importFiles(collection: Collection, paths: string[], task: Task = {}): Promise<Imported> {
  const { db, dir, spoolDir } = collection;
  requireFiles(paths);
  mkdirSync(spoolDir, { recursive: true, mode: 0o700 });
  const result: Imported = { captures: 0, orphans: 0, alreadyImported: [], problems: [] };
  const pace = pacer(task);
  for (const [index, path] of paths.entries()) {
    const [known, print] = [readMeta(db, 'imported') ?? [], await fingerprint(path)];
    if (known.includes(print)) {
      result.alreadyImported.push(basename(path));
      continue;
    }
    const names: string[] = [];
    const progress = (share: number): void => task.onProgress?.(index + share, paths.length);
    const work = async (): Promise<void> => {
      const indexer = new WarcIndexer(db, task, () => null);
      for await (const named of warcsIn(path, spoolDir, result.problems)) {
        const id = (db.get<{ id: number | null }>('SELECT max(id) AS id FROM files')?.id ?? 0) + 1;
        const name = warcName(
          `imported-${basename(named.name).replace(/(\.warc|\.gz|\.open)+$/i, '')}`,
          new Date(),
          id,
        );
        const onCopied = (offset: number): Promise<void> => {
          progress(offset / named.source.size / 2);
          return pace();
        };
        if ((await copyRecords(named, join(spoolDir, name), spoolDir, result.problems, onCopied)) === 0) continue;
        const copy = new ByteSource(join(spoolDir, name));
        db.run('INSERT INTO files (id, name, indexed_bytes) VALUES (?, ?, ?)', id, name, copy.size);
        await indexer
          .add(copy, { id, name }, result.problems, (offset) => progress(0.5 + offset / copy.size / 2))
          .finally(() => copy.close());
        names.push(name);
      }
      result.orphans = indexer.finish();
      if (names.length > 0) writeMeta(db, 'imported', [...known, print]);
      for (const name of names) await renameFile(join(spoolDir, name), join(dir, name));
      syncFolder(dir);
      result.captures += indexer.captures;
    };
    await db.atomically(work).catch(async (error: unknown) => {
      for (const name of names) await rm(join(dir, name), { force: true });
      throw error;
    });
  }
  return result;
}
