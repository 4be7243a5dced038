import { randomUUID } from 'node:crypto';
import { writevSync } from 'node:fs';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { type Member, type WarcFields, warcinfoRecord } from '../archive/records.ts';
import { messageOf } from '../protocol/errors.ts';
import { renameFile, syncFolder } from '../system/files.ts';
import type { Collection } from './collection.ts';
import { readMeta, writeMeta } from './meta.ts';
import { OPEN_SUFFIX, warcName } from './warc-files.ts';

export interface Location {
  fileId: number;
  offset: number;
  length: number;
}

interface WriterOptions {
  runId: number | null;
  maxBytes(): number;
  maxAgeMs(): number;
  warcinfo(): WarcFields;
}

interface OpenFile {
  id: number;
  path: string;
  handle: FileHandle;
  bytes: number;
  ageTimer: NodeJS.Timeout;
}

/** After a failed sync the system may have dropped the bytes, and a second sync would report success all the same. */
class SyncError extends Error {
  constructor(path: string, cause: unknown) {
    super(`${path} could not be synced to the disk (${messageOf(cause)}). Check the disk and its free space.`);
  }
}

/** Appends records to files of its own making, and knows how far each is both synced and indexed. */
export class WarcWriter {
  private file: OpenFile | null = null;
  private readonly inTurn = pLimit(1);
  /** In the order of writing. */
  private readonly unindexed = new Map<Location, number>();
  private readonly syncedBytes = new Map<number, number>();
  private lastSync: Promise<void> = Promise.resolve();
  private syncError: SyncError | null = null;
  /** Notes that wait for their turn share one write. */
  private notes: { members: Buffer[]; written: Promise<unknown> } | null = null;

  constructor(
    private readonly collection: Collection,
    private readonly options: WriterOptions,
  ) {}

  /** Writes all of the members to one file, or none. The last one's location stays unindexed until `indexed`. */
  appendCapture(members: Member[]): Promise<Location> {
    return this.inTurn(async () => {
      const { file, startOffset } = await this.write(members, true);
      const length = sizeOf(members.at(-1) as Member);
      const location = { fileId: file.id, offset: file.bytes - length, length };
      this.unindexed.set(location, startOffset);
      return location;
    });
  }

  /** For a record that the index does not point to. It never starts a new file for want of room. */
  appendNote(member: Buffer): Promise<unknown> {
    if (!this.notes) {
      const members: Buffer[] = [];
      const written = this.inTurn(() => {
        this.notes = null;
        return this.write(members, false);
      });
      this.notes = { members, written };
    }
    this.notes.members.push(member);
    return this.notes.written;
  }

  /** Everything appended before this call is on disk when it resolves. */
  async sync(): Promise<void> {
    // Only started in turn, so that appending goes on meanwhile.
    await this.inTurn(async () => this.startSync());
    await this.finishSync();
  }

  /** Call inside the transaction that indexes these captures: recovery starts from the offsets stored here. */
  indexed(locations: Location[]): void {
    const { db } = this.collection;
    const done = new Set(locations);
    const safeBytes = new Map(this.syncedBytes);
    for (const [location, startOffset] of this.unindexed) {
      const { fileId } = location;
      if (!done.has(location) && safeBytes.has(fileId))
        safeBytes.set(fileId, Math.min(startOffset, safeBytes.get(fileId) ?? 0));
    }
    for (const [id, bytes] of safeBytes) db.run('UPDATE files SET indexed_bytes = ? WHERE id = ?', bytes, id);
    db.onCommit(() => {
      for (const location of locations) this.unindexed.delete(location);
      for (const [id, bytes] of safeBytes)
        if (id !== this.file?.id && bytes === this.syncedBytes.get(id)) this.syncedBytes.delete(id);
    });
  }

  /** The next record starts a new file. */
  closeFile(): Promise<void> {
    return this.inTurn(() => this.finishFile());
  }

  /** One sync at a time, since the system reports a failure to only one of those that overlap. */
  private startSync(): void {
    const { file } = this;
    if (!file || this.syncedBytes.get(file.id) === file.bytes) return;
    const { id, bytes, handle, path } = file;
    this.lastSync = this.lastSync.then(async () => {
      if (this.syncError) return;
      try {
        await handle.datasync();
        this.syncedBytes.set(id, bytes);
      } catch (error) {
        this.syncError = new SyncError(path + OPEN_SUFFIX, error);
      }
    });
  }

  private async finishSync(): Promise<void> {
    await this.lastSync;
    if (this.syncError) throw this.syncError;
  }

  private async write(members: Member[], mayRoll: boolean): Promise<{ file: OpenFile; startOffset: number }> {
    if (this.syncError) throw this.syncError;
    const bytes = members.reduce((sum, member) => sum + sizeOf(member), 0);
    if (mayRoll && this.file && this.file.bytes + bytes > this.options.maxBytes()) await this.finishFile();
    const file = this.file ?? (await this.startFile());
    const startOffset = file.bytes;
    try {
      if (members.every((member) => Buffer.isBuffer(member))) writeAll(file, ...members);
      else for (const member of members) for await (const chunk of chunksOf(member)) writeAll(file, chunk);
    } catch (error) {
      file.bytes = startOffset;
      await file.handle.truncate(startOffset).catch((cause: unknown) => {
        this.syncError ??= new SyncError(file.path + OPEN_SUFFIX, cause);
      });
      throw error;
    }
    return { file, startOffset };
  }

  private async startFile(): Promise<OpenFile> {
    const { db, dir } = this.collection;
    const serial = db.lastId('files') + 1;
    const name = warcName(this.collection.name, new Date(), serial);
    const path = join(dir, name);
    const collectionId = readMeta(db, 'id') ?? randomUUID();
    // The row comes first and is durable, so that recovery never meets a file of ours that it does not know.
    const { id } = db.durably(() => {
      writeMeta(db, 'id', collectionId);
      return db.run('INSERT INTO files (name, run_id) VALUES (?, ?)', name, this.options.runId);
    });
    const handle = await open(path + OPEN_SUFFIX, 'wx', 0o600);
    const ageTimer = setTimeout(() => this.closeFile().catch(() => {}), this.options.maxAgeMs()).unref();
    const file = { id, path, handle, bytes: 0, ageTimer };
    try {
      writeAll(file, warcinfoRecord(name, [...this.options.warcinfo(), ['collection-id', collectionId]]));
      syncFolder(dir);
    } catch (error) {
      clearTimeout(ageTimer);
      await handle.close();
      await rm(path + OPEN_SUFFIX);
      throw error;
    }
    this.file = file;
    return file;
  }

  private async finishFile(): Promise<void> {
    const { file } = this;
    if (!file) return;
    clearTimeout(file.ageTimer);
    this.startSync();
    await this.lastSync;
    this.file = null;
    try {
      // Bytes that failed to sync may read well now and be gone after a restart, so recovery must not find them.
      if (this.syncError) await file.handle.truncate(this.syncedBytes.get(file.id) ?? 0);
    } finally {
      await file.handle.close();
    }
    if (this.syncError) throw this.syncError;
    await renameFile(file.path + OPEN_SUFFIX, file.path);
    syncFolder(this.collection.dir);
  }
}

function sizeOf(member: Member): number {
  return Buffer.isBuffer(member) ? member.length : member.size;
}

/** Synchronous, because a write only reaches the page cache, and waiting for a thread would cost more. */
function writeAll(file: OpenFile, ...buffers: Buffer[]): void {
  const written = writevSync(file.handle.fd, buffers, file.bytes);
  file.bytes += written;
  if (written < buffers.reduce((sum, { length }) => sum + length, 0))
    writeAll(file, Buffer.concat(buffers).subarray(written));
}

function chunksOf(member: Member): Iterable<Buffer> | AsyncIterable<Buffer> {
  return Buffer.isBuffer(member) ? [member] : member.read();
}
