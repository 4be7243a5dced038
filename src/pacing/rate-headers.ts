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
const SHOPIFY_HEADER = 'x-shopify-shop-api-call-limit';
/** Shopify's buckets hold 40 and leak 2 a second, or hold 400 and leak 20. */
const SHOPIFY_DRAIN_MS = 20_000;
/** Too Many Requests, Twitter's Enhance Your Calm, and Shopify's Security Rejection. */
const RATE_STATUSES = new Set([429, 420, 430]);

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

/** `RateLimit: "hour";r=40;t=90`, from draft 08 on, or with `a` and `w` in place of `r` and `t`. */
function listQuotas(headers: HeaderList): StatedQuota[] {
  const policies = new Map(listItems(headers, 'ratelimit-policy'));
  return listItems(headers, 'ratelimit').flatMap(([name, parameters]) => {
    const policy = policies.get(name);
    const remaining = parameters.get('r') ?? parameters.get('a');
    const seconds = parameters.get('t') ?? parameters.get('w') ?? policy?.get('w');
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

/** Not those that count something else, such as `x-ratelimit-remaining-tokens`. */
function countsRequestsLeft(name: string): boolean {
  const match = SEPARATE_HEADER.exec(name);
  const suffix = match?.[2] ?? 'requests';
  return match !== null && (suffix === 'requests' || Object.hasOwn(NAMED_WINDOW_MS, suffix));
}

/** `RateLimit-Remaining`, `X-RateLimit-Remaining` and their relatives, each with its own Reset and Limit. */
function separateQuota(name: string, headers: HeaderList, nowMs: number): StatedQuota[] {
  const suffix = SEPARATE_HEADER.exec(name)?.[2];
  const sibling = (word: string): string | undefined => headerValue(headers, name.replace('remaining', word))?.trim();
  const remaining = leadingNumber(sibling('remaining'));
  const windowSeconds = /;\s*w(?:indow)?=(\d+)/.exec(`${sibling('limit')} ${sibling('policy')}`)?.[1];
  const windowMs = windowSeconds ? Number(windowSeconds) * 1000 : (NAMED_WINDOW_MS[suffix ?? ''] ?? null);
  const reset = sibling('reset-after') ?? sibling('reset');
  const waitMs = reset === undefined ? windowMs : resetInMs(reset, headers, nowMs, windowMs);
  if (remaining === null || waitMs === null) return [];
  return [{ name, remaining, resetInMs: waitMs, size: leadingNumber(sibling('limit')) }];
}

/**
 * `32/40` is a leaky bucket's level and size, and it resets when it has drained. Spreading the room that is left over
 * that time settles at the leak rate, with the bucket half full.
 */
function bucketQuota(value: string): StatedQuota[] {
  const [, level = 0, size = 0] = /^\s*(\d{1,9})\s*\/\s*(\d{1,9})\s*$/.exec(value)?.map(Number) ?? [];
  if (size === 0) return [];
  const used = Math.min(level, size);
  return [{ name: SHOPIFY_HEADER, remaining: size - used, resetInMs: (used * SHOPIFY_DRAIN_MS) / size, size }];
}

function limitHeaderNames(headers: HeaderList): string[] {
  const names = new Set(headers.map(([name]) => name.toLowerCase()).filter((name) => name.includes('limit')));
  // A cached response repeats figures that were true for someone else, some time ago.
  return names.size === 0 || Number(headerValue(headers, 'age') ?? 0) > 0 ? [] : [...names];
}

export function statedQuotas(headers: HeaderList, nowMs: number): StatedQuota[] {
  return limitHeaderNames(headers).flatMap((name) => {
    if (name === 'ratelimit') return [...listQuotas(headers), ...dictionaryQuotas(headerValue(headers, name) ?? '')];
    if (name === SHOPIFY_HEADER) return bucketQuota(headerValue(headers, name) ?? '');
    return countsRequestsLeft(name) ? separateQuota(name, headers, nowMs) : [];
  });
}

/** With or without a time for its reset. Some servers say -1 for no limit, so only a plain 0 counts. */
function isQuotaSpent(headers: HeaderList): boolean {
  const saysZero = (name: string): boolean => {
    const value = headerValue(headers, name) ?? '';
    if (name === 'ratelimit') return /(^|[;,])\s*(r|a|remaining)=0\s*($|[;,])/.test(value);
    if (name === SHOPIFY_HEADER) return bucketQuota(value)[0]?.remaining === 0;
    return countsRequestsLeft(name) && /^\s*0+(\.0+)?\s*($|[;,])/.test(value);
  };
  return limitHeaderNames(headers).some(saysZero);
}

/** What in a response's head says that requests come too fast. Null if nothing does. */
export function rateRefusal(
  status: number,
  headers: HeaderList,
  nowMs: number,
): 'status' | 'retry-after' | 'quota' | null {
  if (status < 400) return null;
  if (RATE_STATUSES.has(status)) return 'status';
  // Some caches put `Retry-After: 0` on every error page of their own, so other statuses must ask for a real wait.
  if (status === 503 ? headerValue(headers, 'retry-after') !== undefined : retryAfterMs(headers, nowMs) !== null)
    return 'retry-after';
  // The last request that a quota allows is told 0 too, and its page may simply be missing.
  return status !== 404 && status !== 410 && isQuotaSpent(headers) ? 'quota' : null;
}
