import { dispatch, querySchemas } from '../protocol/requests.ts';
import { Collection } from '../store/collection.ts';
import { answerCalls } from '../threads.ts';
import { type QueryCall, queryHandlers } from './queries.ts';

let collection: Collection | null = null;

answerCalls(({ dir, request }: QueryCall) => {
  if (collection?.dir !== dir) {
    collection?.close();
    collection = null;
    collection = Collection.openForReading(dir);
  }
  return dispatch(querySchemas, queryHandlers(collection), request);
});
