// Other tools' containers are turned into a plain WARC, so that everything after reads one format.
import { open, truncate } from 'node:fs/promises';
import { ARC_START, arcAsWarc } from './arc.ts';
import { ByteCursor } from './byte-cursor.ts';
import { GZIP_MAGIC, GzipMember, WarcDamage } from './gzip-member.ts';
import type { SeekableFile } from './seekable-file.ts';
import { isZstdFile, ZSTD_MAGIC, zstdFrameReader } from './zstd-frames.ts';

/** Yields the WARC bytes that the record or frame at an offset stands for, and returns where the next begins. */
type PartReader = (offset: number) => AsyncGenerator<Buffer, number>;

type Converter = (
  toPath: string,
  onDamage: (offset: number, message: string) => void,
  signal?: AbortSignal,
) => Promise<void>;

/** A damaged part is left out whole, and reading goes on at the next `marker`. */
function converter(source: SeekableFile, readPart: PartReader, marker: Buffer): Converter {
  return async (toPath, onDamage, signal) => {
    const output = await open(toPath, 'a', 0o600);
    try {
      for (let [offset, keptBytes, isResyncing] = [0, 0, false]; offset >= 0 && offset < source.size; ) {
        try {
          const part = readPart(offset);
          let [step, bytes] = [await part.next(), 0];
          for (; !step.done; step = await part.next()) {
            signal?.throwIfAborted();
            await output.appendFile(step.value);
            bytes += step.value.length;
          }
          [offset, keptBytes, isResyncing] = [step.value, keptBytes + bytes, false];
        } catch (error) {
          if (!(error instanceof WarcDamage)) throw error;
          // While searching for the next part, a false start is not new damage.
          if (!isResyncing) onDamage(offset, error.message);
          await truncate(toPath, keptBytes);
          [offset, isResyncing] = [source.indexOf(marker, offset + 1), true];
        }
      }
    } finally {
      await output.close();
    }
  };
}

async function startsAsArc(chunks: AsyncIterable<Buffer> | Iterable<Buffer>): Promise<boolean> {
  const cursor = new ByteCursor(chunks);
  try {
    return (await cursor.peek(ARC_START.length)).toString('latin1', 0, ARC_START.length) === ARC_START;
  } catch (error) {
    if (error instanceof WarcDamage) return false;
    throw error;
  } finally {
    await cursor.close();
  }
}

/** Null for a file that needs no converting. The first bytes decide, and not the name. */
export async function converterFor(source: SeekableFile): Promise<Converter | null> {
  if (isZstdFile(source)) return converter(source, await zstdFrameReader(source), ZSTD_MAGIC);
  if (await startsAsArc(source.chunks(0))) {
    const readRecord: PartReader = async function* (offset) {
      const cursor = new ByteCursor(source.chunks(offset));
      yield* arcAsWarc(cursor);
      return offset + cursor.consumedBytes;
    };
    return converter(source, readRecord, Buffer.from('\nhttp'));
  }
  if (!(await startsAsArc(new GzipMember(source, 0).chunks()))) return null;
  const readMember: PartReader = async function* (offset) {
    const member = new GzipMember(source, offset);
    const cursor = new ByteCursor(member.chunks());
    try {
      while ((await cursor.peek(1)).length > 0) yield* arcAsWarc(cursor);
    } finally {
      await cursor.close();
    }
    return member.end ?? source.size;
  };
  return converter(source, readMember, GZIP_MAGIC);
}
