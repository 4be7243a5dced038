import { parseList } from 'structured-headers';
import { type HeaderList, headerValue, headerValues } from '../protocol/headers.ts';

export interface StatedQuota {
  name: string;
  remaining: number;
  resetInMs: number;
  /** Requests in a full window, where the server says. */
  size: number | null;
}

const NUMBER = /^\d+(\.\d+)?$/;
const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const NAMED_WINDOW_MS: Record<string, number> = { second: 1000, minute: 60_000, hour: 3_600_000, day: 86_400_000 };
const SEPARATE_HEADER = /^(?:x-)?rate-?limit-(?:(requests?)-)?remaining(?:-(\w+))?$/;

/** The three HTTP date shapes and ISO 8601, all as UTC. */
function parseDate(text: string): number | null {
  if (/^\d{4}-\d\d-\d\dT/.test(text)) return Date.parse(/(Z|[+-]\d\d:?\d\d)$/.test(text) ? text : `${text}Z`) || null;
  if (!/^[a-z]{3,9},? .*\d\d:\d\d:\d\d/i.test(text)) return null;
  return Date.parse(/(GMT|UTC|[+-]\d{4})$/.test(text) ? text : `${text} GMT`) || null;
}

/** Date is cut to whole seconds, so measuring from it can only lengthen a wait, whatever our clock says. */
function serverNowMs(headers: HeaderList, nowMs: number): number {
  return parseDate(headerValue(headers, 'date')?.trim() ?? '') ?? nowMs;
}

/** The wait that Retry-After asks for, or null when it is absent, junk or not positive. */
export function retryAfterMs(headers: HeaderList, nowMs: number): number | null {
  const waits = headerValues(headers, 'retry-after').flatMap((raw) => {
    const value = raw.trim();
    const dateMs = parseDate(value);
    if (dateMs !== null) return [dateMs - serverNowMs(headers, nowMs)];
    return value.split(',').map((part) => (NUMBER.test(part.trim()) ? Number(part) * 1000 : 0));
  });
  const longestMs = Math.max(0, ...waits);
  return longestMs > 0 ? longestMs : null;
}

function resetInMs(value: string, headers: HeaderList, nowMs: number, windowMs: number | null): number | null {
  const untilMs = (atMs: number): number => Math.max(0, atMs - serverNowMs(headers, nowMs));
  if (NUMBER.test(value)) {
    const number = Number(value);
    if (number >= 1e12) return untilMs(number);
    if (number >= 1e9) return untilMs(number * 1000);
    // Too long to be seconds, so it is one of the servers that count milliseconds.
    return number * 1000 > (windowMs ?? 86_400_000) + 1000 ? number : number * 1000;
  }
  if (/^(\d+(\.\d+)?(ms|s|m|h|d))+$/.test(value)) {
    const parts = [...value.matchAll(/([\d.]+)(ms|s|m|h|d)/g)];
    return parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * (UNIT_MS[unit ?? ''] ?? 0), 0);
  }
  const dateMs = parseDate(value);
  return dateMs === null ? null : untilMs(dateMs);
}

function leadingNumber(value: string | undefined): number | null {
  const match = /^\s*(-?\d+(?:\.\d+)?)\s*(?:$|[,;])/.exec(value ?? '');
  return match ? Math.max(0, Math.floor(Number(match[1]))) : null;
}

function listItems(headers: HeaderList, name: string): [string, Map<string, unknown>][] {
  try {
    return parseList(headerValues(headers, name).join(', ')).map(([item, parameters]) => [String(item), parameters]);
  } catch {
    return [];
  }
}

/** `RateLimit: "hour";r=40;t=90`, from draft 08 on. */
function listQuotas(headers: HeaderList): StatedQuota[] {
  const policies = new Map(listItems(headers, 'ratelimit-policy'));
  return listItems(headers, 'ratelimit').flatMap(([name, parameters]) => {
    const policy = policies.get(name);
    const remaining = parameters.get('r');
    const seconds = parameters.get('t') ?? policy?.get('w');
    const size = policy?.get('q');
    if (String(policy?.get('qu') ?? 'requests') !== 'requests') return [];
    if (typeof remaining !== 'number' || typeof seconds !== 'number' || remaining < 0 || seconds < 0) return [];
    return [{ name, remaining, resetInMs: seconds * 1000, size: typeof size === 'number' ? size : null }];
  });
}

/** `RateLimit: limit=500, remaining=40, reset=90`, from draft 07. */
function dictionaryQuotas(value: string): StatedQuota[] {
  const member = (key: string): number | null => leadingNumber(new RegExp(`\\b${key}=(.*)`).exec(value)?.[1]);
  const [remaining, seconds] = [member('remaining'), member('reset')];
  if (remaining === null || seconds === null) return [];
  return [{ name: 'ratelimit', remaining, resetInMs: seconds * 1000, size: member('limit') }];
}

/** `RateLimit-Remaining`, `X-RateLimit-Remaining` and their relatives, each with its own Reset and Limit. */
function separateQuota(name: string, headers: HeaderList, nowMs: number): StatedQuota[] {
  const suffix = SEPARATE_HEADER.exec(name)?.[2];
  if (suffix !== undefined && suffix !== 'requests' && !Object.hasOwn(NAMED_WINDOW_MS, suffix)) return [];
  const sibling = (word: string): string | undefined => headerValue(headers, name.replace('remaining', word))?.trim();
  const remaining = leadingNumber(sibling('remaining'));
  const windowSeconds = /;\s*w(?:indow)?=(\d+)/.exec(`${sibling('limit')} ${sibling('policy')}`)?.[1];
  const windowMs = windowSeconds ? Number(windowSeconds) * 1000 : (NAMED_WINDOW_MS[suffix ?? ''] ?? null);
  const reset = sibling('reset-after') ?? sibling('reset');
  const waitMs = reset === undefined ? windowMs : resetInMs(reset, headers, nowMs, windowMs);
  if (remaining === null || waitMs === null) return [];
  return [{ name, remaining, resetInMs: waitMs, size: leadingNumber(sibling('limit')) }];
}

export function statedQuotas(headers: HeaderList, nowMs: number): StatedQuota[] {
  const names = new Set(headers.map(([name]) => name.toLowerCase()).filter((name) => name.includes('limit')));
  // A cached response repeats figures that were true for someone else, some time ago.
  if (names.size === 0 || Number(headerValue(headers, 'age') ?? 0) > 0) return [];
  return [...names].flatMap((name) => {
    if (name === 'ratelimit') return [...listQuotas(headers), ...dictionaryQuotas(headerValue(headers, name) ?? '')];
    return SEPARATE_HEADER.test(name) ? separateQuota(name, headers, nowMs) : [];
  });
}
