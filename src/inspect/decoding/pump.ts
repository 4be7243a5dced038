import type { Transform } from 'node:stream';
import type { Zlib } from 'node:zlib';
import type { ByteReader } from './byte-reader.ts';
import { damaged, endsEarly } from './formats.ts';

export const OUTPUT_CHUNK_BYTES = 64 * 1024;

/** Runs one compressed stream through `engine`, and leaves whatever follows that stream in `input`. */
export async function* pump(format: string, engine: Transform & Zlib, input: ByteReader): AsyncGenerator<Buffer> {
  let sourceError: unknown;
  const feeding = feed(engine, input).catch((error: unknown) => {
    sourceError = error;
    engine.destroy(new Error('The source failed.'));
  });
  try {
    yield* engine;
  } catch (error) {
    if (sourceError) throw sourceError;
    const { code, message } = error as NodeJS.ErrnoException;
    throw code === 'Z_BUF_ERROR' ? endsEarly(format) : damaged(format, message);
  }
  await feeding;
}

async function feed(engine: Transform & Zlib, input: ByteReader): Promise<void> {
  let wake = (): void => {};
  // The callback of a write that is under way when the engine closes may never come.
  engine.once('close', () => wake());
  let fedBytes = 0;
  for (let chunk = await input.read(); chunk && !engine.destroyed; chunk = await input.read()) {
    await new Promise<void>((resolve) => {
      wake = resolve;
      engine.write(chunk, () => resolve());
    });
    fedBytes += chunk.length;
    const unusedBytes = fedBytes - engine.bytesWritten;
    if (unusedBytes > 0) {
      input.unread(chunk.subarray(-unusedBytes));
      break;
    }
    if (engine.destroyed) return;
  }
  engine.end();
}
