// What a list of collections says of each, whichever process is crawling into it.
import { readdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import QuickLRU from 'quick-lru';
import { Collection, changeStamp, DATABASE_NAME, hasLiveWriter } from '../../collection/collection.ts';
import { lastRun } from '../../collection/runs.ts';
import { UrlQueries } from '../../collection/urls.ts';
import type { ListedCollection } from '../../protocol/desktop.ts';
import { pagesSaved } from '../../protocol/status.ts';
import { WriterClient } from '../socket/writer-client.ts';

const ANSWER_WAIT_MS = 1500;
const LIVE_STATES = { crawling: 'Crawling', paused: 'Paused', stopping: 'Stopping' };

/** A start screen asks every few seconds, and reading a database of an older format means copying it. */
const stored = new QuickLRU<string, { stamp: string; state: string; bytes: number }>({ maxSize: 2000 });

function folderBytes(dir: string): number {
  const sizeOf = (name: string): number => statSync(join(dir, name), { throwIfNoEntry: false })?.size ?? 0;
  return readdirSync(dir).reduce((sum, name) => sum + sizeOf(name), 0);
}

function storedState(dir: string): string {
  try {
    using collection = Collection.openForReading(dir);
    const run = lastRun(collection.db);
    if (!run) return 'Imported';
    // A crawl that is last known as running never got to end.
    if (run.endReason === null || run.endReason === 'crashed') return 'Interrupted';
    return new UrlQueries(collection.db, run.id).counts(null).queued > 0 ? 'Can be resumed' : 'Finished';
  } catch {
    return 'Cannot be read';
  }
}

async function stateOf(dir: string): Promise<Pick<ListedCollection, 'state' | 'bytes' | 'live'>> {
  const writer = await WriterClient.connect(dir);
  const run = await writer?.progressWithin(ANSWER_WAIT_MS).catch(() => null);
  writer?.close();
  if (run && run !== 'silent' && run.state !== 'ended') {
    const live = { saved: pagesSaved(run.totals), queued: run.totals.queued, rate: run.totals.rate };
    return { state: LIVE_STATES[run.state], bytes: folderBytes(dir), live };
  }
  const stamp = changeStamp(dir);
  const known = stored.get(dir);
  const { state, bytes } = known?.stamp === stamp ? known : { state: storedState(dir), bytes: folderBytes(dir) };
  stored.set(dir, { stamp, state, bytes });
  return { state: state === 'Interrupted' && hasLiveWriter(dir) ? 'In use' : state, bytes };
}

/** Those that are running first, and then the newest. Leaves out what is gone, such as an unplugged drive. */
export async function listCollections(entries: { dir: string; openedAtMs?: number }[]): Promise<ListedCollection[]> {
  const describe = async ({ dir, openedAtMs }: (typeof entries)[number]): Promise<ListedCollection[]> => {
    const changedAtMs = (statSync(join(dir, DATABASE_NAME), { throwIfNoEntry: false }) ?? statSync(dir)).mtimeMs;
    return [{ dir, name: basename(dir), openedAtMs: openedAtMs ?? changedAtMs, ...(await stateOf(dir)) }];
  };
  const listed = (await Promise.all(entries.map((entry) => describe(entry).catch(() => [])))).flat();
  // Running ones go by name, since their times change and rows must not move under the pointer.
  return listed.sort((a, b) => {
    if (a.live && b.live) return a.name.localeCompare(b.name);
    return Number(Boolean(b.live)) - Number(Boolean(a.live)) || b.openedAtMs - a.openedAtMs;
  });
}
