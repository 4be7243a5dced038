import { createRequire } from 'node:module';
import pLimit from 'p-limit';
import type { Tinypool } from 'tinypool';
import { messageOf } from '../protocol/errors.ts';

export const MAX_PDF_BYTES = 200_000_000;
const MAX_CPU_SECONDS = 120;
const HEAP_MB = 500;
/** A stream is unpacked outside the heap. */
const MAX_GROWTH_MB = 1000;
const CHECK_EVERY_MS = 100;
const IDLE_MS = 10_000;

let pool: Tinypool | undefined;
let idleTimer: NodeJS.Timeout | undefined;
const inTurn = pLimit(1);

async function readOnThread(bytes: Uint8Array): Promise<string> {
  clearTimeout(idleTimer);
  const { Tinypool } = await import('tinypool');
  pool ??= new Tinypool({
    filename: createRequire(import.meta.url).resolve('#workers/pdf'),
    minThreads: 1,
    maxThreads: 1,
    execArgv: [],
    useAtomics: false,
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
  }).on('error', () => {});
  const stop = new AbortController();
  const [startUsage, startBytes] = [process.cpuUsage(), process.memoryUsage.rss()];
  // Only the whole process can be measured from outside the thread.
  const watch = setInterval(() => {
    if (process.cpuUsage(startUsage).user > MAX_CPU_SECONDS * 1e6)
      stop.abort(`it takes over ${MAX_CPU_SECONDS} s of processor time`);
    if (process.memoryUsage.rss() - startBytes > MAX_GROWTH_MB * 1e6)
      stop.abort(`it takes over ${MAX_GROWTH_MB} MB of memory`);
  }, CHECK_EVERY_MS);
  try {
    return await pool.run(new Uint8Array(bytes), { signal: stop.signal });
  } catch (error) {
    const cause = stop.signal.reason ?? messageOf(error).replace(/\.$/, '');
    throw new Error(`The PDF's text cannot be read (${cause}).`);
  } finally {
    clearInterval(watch);
    for (const thread of pool.threads) thread.unref?.();
    idleTimer = setTimeout(() => {
      void pool?.destroy();
      pool = undefined;
    }, IDLE_MS).unref();
  }
}

/** Empty for a scan. Throws for a file that is damaged, needs a password or is past the limits. */
export function pdfText(bytes: Uint8Array): Promise<string> {
  return inTurn(readOnThread, bytes);
}
