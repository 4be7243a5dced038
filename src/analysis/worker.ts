import { dispatch, querySchemas } from '../protocol/requests.ts';
import { Collection } from '../store/collection.ts';
import { answerCalls } from '../threads.ts';
import { type QueryCall, queryHandlers } from './queries.ts';

let opened: { collection: Collection; handlers: ReturnType<typeof queryHandlers> } | null = null;

answerCalls(({ dir, request }: QueryCall) => {
  if (opened?.collection.dir !== dir) {
    opened?.collection.close();
    opened = null;
    const collection = Collection.openForReading(dir);
    opened = { collection, handlers: queryHandlers(collection) };
  }
  return dispatch(querySchemas, opened.handlers, request);
});
