import { tend } from '../crawl/tend.ts';
import { withoutFragment } from '../protocol/url.ts';
import { parseSeedUrl } from '../settings/seed-url.ts';
import { Collection } from '../store/collection.ts';
import { warn } from '../system/terminal.ts';

/** A URL as the user typed it, in the form that captures are indexed under. */
export function indexedUrl(typed: string): string {
  const parsed = parseSeedUrl(typed);
  return 'url' in parsed ? parsed.url : withoutFragment(typed);
}

/** Opens a collection to read it, first repairing what a crash left behind and deleting what is past its time. */
export async function withCollection<Result>(
  dir: string,
  use: (collection: Collection) => Promise<Result>,
): Promise<Result> {
  const collection = Collection.openForReading(dir);
  try {
    await tend(collection, warn);
    return await use(collection);
  } finally {
    collection.close();
  }
}

/** For a job, which opens the collection by itself. */
export function tendCollection(dir: string): Promise<void> {
  return withCollection(dir, async () => {});
}
