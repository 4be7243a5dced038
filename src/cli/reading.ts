import { Collection } from '../collection/collection.ts';
import { prepareToRead } from '../engine/reader.ts';
import { withoutFragment } from '../protocol/url.ts';
import { parseSeedUrl } from '../settings/seed-url.ts';
import { warn } from '../system/process.ts';

/** A URL as the user typed it, in the form that captures are indexed under. */
export function indexedUrl(typed: string): string {
  const parsed = parseSeedUrl(typed);
  return 'url' in parsed ? parsed.url : withoutFragment(typed);
}

/** Opens a collection to read it, and warns of whatever keeps captures from being read. */
export async function withCollection<Result>(
  dir: string,
  use: (collection: Collection) => Promise<Result>,
): Promise<Result> {
  const collection = Collection.openForReading(dir);
  try {
    const { notes, gaps } = await prepareToRead(collection);
    for (const text of [...notes, ...gaps]) warn(text);
    return await use(collection);
  } finally {
    collection.close();
  }
}
