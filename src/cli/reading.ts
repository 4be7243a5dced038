import { needsUpkeep } from '../analysis/upkeep/doomed.ts';
import { Collection } from '../store/collection.ts';
import { hasLiveWriter } from '../store/writer-lock.ts';
import { warn } from './output.ts';

async function repair(dir: string): Promise<void> {
  const { Engine } = await import('../crawl/engine.ts');
  const engine = new Engine();
  engine.subscribe((event) => {
    if (event.type === 'update') for (const { text } of event.decisions) warn(text);
  });
  await engine.request('open', { dir });
  await engine.request('close', {});
}

/** Opens a collection to read it, first repairing what a crash left behind and deleting what is past its time. */
export async function withCollection<Result>(
  dir: string,
  use: (collection: Collection) => Promise<Result>,
): Promise<Result> {
  const collection = Collection.openForReading(dir);
  try {
    if (!hasLiveWriter(dir) && needsUpkeep(collection)) await repair(dir);
    return await use(collection);
  } finally {
    collection.close();
  }
}
