// The convention by which ReplayWeb.page and pywb find the answer to a POST: its method and body, as more of the query.
import { appendRequestQuery, postToGetUrl } from 'warcio/utils';
import type { StoredRequest } from './stored-response.ts';
import { replayWebSurt, surt } from './surt.ts';

/** Where warcio's indexer cuts a query, and where ReplayWeb.page cuts each value before it compares two. */
const MAX_QUERY_CHARS = 4096;
const MAX_VALUE_CHARS = 1024;
const MAX_KEPT_CHARS = 65_536;

export interface RequestQuery {
  method: string;
  requestBody: string;
}

/** A long query loses the ends of its values and not its last ones, which for GraphQL are the variables. */
export function requestQueryOf({ method, headers, body }: StoredRequest): RequestQuery {
  const request: Parameters<typeof postToGetUrl>[0] = { url: '', method, headers: new Map(headers), postData: body };
  postToGetUrl(request);
  const query = String(request.requestBody ?? '');
  if (query.length <= MAX_QUERY_CHARS) return { method, requestBody: query };
  const values = [...new URLSearchParams(query)].map(([name, value]) => [name, value.slice(0, MAX_VALUE_CHARS)]);
  return { method, requestBody: new URLSearchParams(values).toString().slice(0, MAX_KEPT_CHARS) };
}

/** The keys that pywb and ReplayWeb.page seek a URL by, in that order. */
export function indexKeys(url: string, { method, requestBody = '' }: Partial<RequestQuery> = {}): [string, string] {
  if (method === undefined) return [surt(url), replayWebSurt(url)];
  // An escaped # would end the URL once it was decoded.
  const query = requestBody.slice(0, MAX_QUERY_CHARS).replaceAll('#', '%23');
  const sought = (text: string): string => appendRequestQuery(url, text, method);
  return [surt(sought(query).replace(/&$/, '')), replayWebSurt(sought(decodedOrEmpty(query)))];
}

function decodedOrEmpty(query: string): string {
  try {
    return decodeURI(query);
  } catch {
    return '';
  }
}
