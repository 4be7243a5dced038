// A login's requests, whether Andante or a browser makes them.

import type { Attempt, CaptureRequest, CaptureResult, SentResponse } from '../capture/request.ts';
import { decodeBody } from '../inspect/decode.ts';
import type { Answer } from './tab.ts';

const MAX_BODY_BYTES = 64 * 1024 * 1024;

/** Its message says, as part of a sentence, why signing in has failed and what to do. */
export class LoginError extends Error {
  override name = 'LoginError';
}

export type LoginRequest = Pick<CaptureRequest, 'url' | 'method' | 'headers' | 'body' | 'login' | 'waitSignal'>;

/** Takes a request through the pipeline, against the budget of its URL's target. */
export type SendRequest = (request: Omit<CaptureRequest, 'target'>) => Promise<CaptureResult>;

/** Resolves with the true response, which the archive does not hold. Throws a `LoginError` if there is none. */
export async function exchangeWith(send: SendRequest, request: LoginRequest): Promise<Answer & { attempt: Attempt }> {
  let response = null as SentResponse | null;
  const result = await send({
    ...request,
    // Neither a page to save nor one to compare with others.
    purpose: 'probe',
    isSample: true,
    // A password cannot be sent again, so it does not risk a connection that the server may have dropped.
    isRetry: request.body !== undefined,
    async onResponse(_head, read) {
      response = await read();
    },
  });
  const { origin, pathname } = new URL(request.url);
  const fail = (cause?: string | null): never => {
    throw new LoginError(
      `${origin}${pathname} could not be fetched (${cause?.replace(/\.$/, '') ?? 'it was not sent'})`,
    );
  };
  if (result.type === 'forbidden') return fail(result.reason);
  if (result.type === 'unsent' || !response) return fail(result.failure?.message);
  const { status, headers, body, isCut } = response;
  const decoded = await decodeBody(body, headers, { maxBytes: MAX_BODY_BYTES, partial: isCut }).catch((error: Error) =>
    fail(error.message),
  );
  return { status, headers, body: decoded, attempt: result };
}
