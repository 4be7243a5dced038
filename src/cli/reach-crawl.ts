// How a command reaches a collection's run: through its writer's socket, or with an engine of its own once it has stopped.
import { setTimeout as sleep } from 'node:timers/promises';
import { hasLiveWriter } from '../collection/collection.ts';
import type { Engine } from '../engine/engine.ts';
import { WriterClient, WriterGoneError } from '../engine/socket/writer-client.ts';

export type Client = Pick<Engine, 'request'>;

/** Between a writer's taking the lock and its listening. */
const STARTING_MS = 400;
const SILENCE_MS = 5000;

/** Null when no crawl is running. Throws if its process says nothing, before anything is asked that it might do later. */
export async function connectToCrawl(dir: string): Promise<WriterClient | null> {
  const deadlineMs = Date.now() + STARTING_MS;
  let writer = await WriterClient.connect(dir);
  while (!writer && hasLiveWriter(dir) && Date.now() < deadlineMs)
    writer = await sleep(25).then(() => WriterClient.connect(dir));
  if (!writer) return null;
  const answer = await writer.progressWithin(SILENCE_MS).catch(() => 'gone' as const);
  if (answer !== 'silent' && answer !== 'gone') return writer;
  writer.close();
  if (answer === 'gone') return null;
  throw new Error(
    `The crawl into ${dir} does not answer, so nothing was changed. Its process is suspended, or is busy with a long list of seeds.`,
  );
}

export function unreachable(dir: string): string {
  return `${dir} is locked by an Andante that takes no commands: an import, a prune or a repair, an older version, or a crawl of another user or container.`;
}

/** Does `live` on the crawl that is running. If none is, or it ends first, does `stopped`. */
export async function liveOrStopped<Result>(
  dir: string,
  live: (writer: WriterClient) => Promise<Result>,
  stopped: () => Promise<Result>,
): Promise<Result> {
  const writer = await connectToCrawl(dir);
  try {
    if (writer) return await live(writer);
  } catch (error) {
    if (!(error instanceof WriterGoneError)) throw error;
  } finally {
    writer?.close();
  }
  return stopped();
}

/** Does `work` on the crawl that is running, or else on the collection's last run. */
export function withRun<Result>(
  dir: string,
  work: (client: Client, isLive: boolean) => Promise<Result>,
): Promise<Result> {
  return liveOrStopped(
    dir,
    (writer) => work(writer, true),
    () => withEngine(dir, (engine) => work(engine, false)),
  );
}

async function withEngine<Result>(dir: string, work: (engine: Engine) => Promise<Result>): Promise<Result> {
  const engine = new (await import('../engine/engine.ts')).Engine({ isBrief: true });
  try {
    await engine.read(dir);
    return await work(engine);
  } finally {
    await engine.request('close', {});
  }
}
