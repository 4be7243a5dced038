import { statSync } from 'node:fs';
import { join } from 'node:path';
import { Collection, DATABASE_NAME } from '../collection/collection.ts';
import { hideDeleted } from '../collection/prune/retention.ts';
import { dispatch, querySchemas } from '../protocol/requests.ts';
import { answerCalls } from '../system/threads.ts';
import { type QueryCall, queryHandlers } from './queries.ts';

let opened: { key: string; collection: Collection; handlers: ReturnType<typeof queryHandlers> } | null = null;

answerCalls(({ dir, request }: QueryCall) => {
  // A database that was set aside or restored is another file under the same name.
  const key = `${dir} ${statSync(join(dir, DATABASE_NAME), { throwIfNoEntry: false })?.ino}`;
  if (opened?.key !== key) {
    opened?.collection.close();
    opened = null;
    const collection = Collection.openForReading(dir);
    opened = { key, collection, handlers: queryHandlers(collection) };
  }
  hideDeleted(opened.collection);
  return dispatch(querySchemas, opened.handlers, request);
});
