// A stopped run, read without an engine, whose code takes longer to load than the answer takes to find.
import { Collection } from '../../collection/collection.ts';
import { lastRun } from '../../collection/runs.ts';
import { openRun } from '../../crawl/run.ts';
import { UsageError } from '../../protocol/errors.ts';
import type { Output } from '../../protocol/requests.ts';
import { type CrawlStatus, statusOf } from '../../protocol/status.ts';
import { Board } from './board.ts';
import { LocalFigures } from './local-figures.ts';

function lastBoard(collection: Collection): Board | null {
  const record = lastRun(collection.db);
  const run = record && openRun(collection, record);
  return run && new Board(run, new LocalFigures(run, null));
}

export function savedStatus(dir: string): CrawlStatus {
  using collection = Collection.openForReading(dir);
  return statusOf({ collection, ...(lastBoard(collection)?.snapshot() ?? { run: null, config: {}, targets: [] }) });
}

export async function savedWhy(dir: string, url: string): Promise<Output<'why'>> {
  using collection = Collection.openForReading(dir);
  const board = lastBoard(collection);
  if (!board) throw new UsageError(`${collection.dir} has no run yet.`);
  return await board.why(url);
}
