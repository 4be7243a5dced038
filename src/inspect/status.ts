import { STATUS_CODES } from 'node:http';
import { rateRefusal } from '../pacing/rate-headers.ts';
import { type HeaderList, headerValue } from '../protocol/headers.ts';
import { escapeHeaderBytes } from '../protocol/url.ts';
import type { Classification } from './job.ts';
import { resolveUrl } from './links/url.ts';

const REFUSAL_DETAIL = { status: '', 'retry-after': ' with Retry-After', quota: ' with none of its quota left' };

export interface StatusClassification extends Classification {
  redirectTo: string | null;
}

/** What the status line and headers claim, before the body is looked at. */
export function classifyStatus(url: string, status: number, headers: HeaderList): StatusClassification {
  if (isSuccess(status) || status === 304) return { verdict: 'ok', reason: null, redirectTo: null };
  const answered = `The server answered ${`${status} ${STATUS_CODES[status] ?? ''}`.trim()}`;
  const fail = (verdict: Classification['verdict'], detail = ''): StatusClassification => ({
    verdict,
    reason: `${answered}${detail}.`,
    redirectTo: null,
  });
  if (status >= 300 && status < 400) {
    const location = headerValue(headers, 'location')?.trim();
    if (!location) return fail('server-error', ' without a Location');
    const redirectTo = resolveUrl(escapeHeaderBytes(location), url);
    if (redirectTo === null) return fail('server-error', ' with a Location that is not an http or https URL');
    return { verdict: 'redirect', reason: null, redirectTo };
  }
  const refusal = rateRefusal(status, headers, Date.now());
  if (refusal) return fail('throttled', REFUSAL_DETAIL[refusal]);
  return fail(status >= 400 && status < 500 ? 'client-error' : 'server-error');
}

export function isSuccess(status: number): boolean {
  return status >= 200 && status < 300;
}
