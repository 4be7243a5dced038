// Which differences between two requests mean nothing. An `id` of 7 and one of 8 are never such a difference.
import type { Database } from '../../collection/database.ts';
import { urlsAround } from '../../collection/replay-queries.ts';
import { decodeLeniently } from '../../protocol/url.ts';

/** A query's parameter, a form's field, or a leaf of JSON under its path. */
export type Field = [name: string, value: string];

/** When the replayed request is made, and when the archived one was. */
export interface Times {
  askedMs: number;
  archivedMs: number;
}

const URLS_PER_SEEK = 1000;
/** How far a script's reading of the clock may be from its request, which may have waited for a permit. */
const ASKED_SLACK_MS = 60_000;
const ARCHIVED_SLACK_MS = 15 * 60_000;

const BUSTER_NAME = /^_*(_|cache[-_]?(bust(er|ing)?|break(er)?|killer)|no[-_]?cache|prevent[-_]?cache|bust(er)?)$/i;
/** These are busters if their value is a time or looks random. With another, such as `t=7`, they may name something. */
const HINTING_NAME = /^_*(|cb|dc|r|rnd|rand|random|nonce)$/i;
const CLOCK_NAME = /^_*(|t|ts|time|timestamp|now|v)$/i;
/** Made up anew for each request or visit. */
const ONE_OFF_NAME = /^_*((request|trace|correlation|client[-_]?mutation)[-_]?id|[cx]srf[-_]?\w*|authenticity_token)$/i;
const CALLBACK_NAME = /^_*(callback|jsonp|jsonp?callback|cb)$/i;
const MADE_UP_CALLBACK = /^[a-z_$][\w$.]*\d{3}[\w$]*$/i;
const RANDOM_FRACTION = /^0\.\d{10,}$/;
const REDACTED = /\[redacted\]|%5Bredacted%5D|REDACTED(?:[\da-f]{12})?/;

/** The time that a value states, in Unix seconds or milliseconds or as an ISO date and time. */
function timeIn(value: string): number | null {
  if (/^[1-3]\d{9}(\d{3})?(\.\d+)?$/.test(value)) return Number(value) * (Number(value) < 1e10 ? 1000 : 1);
  return (/^\d{4}-\d\d-\d\dT\d\d(:|%3A)/.test(value) && Date.parse(decodeLeniently(value))) || null;
}

function readsClock(value: string, nowMs: number, slackMs: number): boolean {
  return Math.abs((timeIn(value) ?? Infinity) - nowMs) <= slackMs;
}

const lastName = (path: string): string => path.slice(path.lastIndexOf('\0') + 1);

export const isCallback = ([name, value]: Field): boolean => CALLBACK_NAME.test(name) && MADE_UP_CALLBACK.test(value);

/** Such a field says nothing of what is asked for, so the other request may as well lack it. */
function isBuster([path, value]: Field): boolean {
  const name = lastName(path);
  if (BUSTER_NAME.test(name) || ONE_OFF_NAME.test(name)) return true;
  const isHinted = HINTING_NAME.test(name);
  if (RANDOM_FRACTION.test(value)) return isHinted || CLOCK_NAME.test(name);
  if (timeIn(value) !== null) return isHinted;
  return isHinted && name.length > 1 && /^(?=.*\d)[\w.-]{6,}$/.test(value);
}

/** A secret may have been cut out of a longer value. */
function fitsRedacted(asked: string, archived: string): boolean {
  const [first = '', ...pieces] = archived.split(REDACTED);
  const last = pieces.pop();
  if (last === undefined || !asked.startsWith(first)) return false;
  let at = first.length;
  for (const piece of pieces) {
    at = asked.indexOf(piece, at);
    if (at < 0) return false;
    at += piece.length;
  }
  return asked.slice(at).endsWith(last);
}

function isSameField(asked: Field, archived: Field, { askedMs, archivedMs }: Times): boolean {
  if (asked[0] !== archived[0]) return false;
  if (asked[1] === archived[1] || fitsRedacted(asked[1], archived[1])) return true;
  if (isCallback(asked) && isCallback(archived)) return true;
  // Under any other name a time may be a cursor or a key, unless both requests had just read it off the clock.
  if (!readsClock(asked[1], askedMs, ASKED_SLACK_MS)) return false;
  return CLOCK_NAME.test(lastName(asked[0]))
    ? timeIn(archived[1]) !== null
    : readsClock(archived[1], archivedMs, ARCHIVED_SLACK_MS);
}

/** Whether two lists ask for the same. The order of names does not count; that of one name's values does. */
export function areSameFields(asked: Field[], archived: Field[], times: Times): boolean {
  const [ones, others] = [asked, archived].map((fields) =>
    fields.filter((field) => !isBuster(field)).sort(([a], [b]) => Number(a > b) - Number(a < b)),
  ) as [Field[], Field[]];
  return ones.length === others.length && ones.every((one, index) => isSameField(one, others[index] as Field, times));
}

/** A piece with no name, as in `?1620122401000`, is a value. Escapes stay, since `a,b` and `a%2Cb` may differ. */
function fieldOf(piece: string): Field {
  const at = piece.indexOf('=');
  return [piece.slice(0, Math.max(at, 0)), piece.slice(at + 1)];
}

const piecesOf = (query: string): string[] => query.split('&').filter(Boolean);
const queryOf = (url: string): string => /\?([^#]*)/.exec(url)?.[1] ?? '';

export const formFields = (text: string): Field[] => piecesOf(text).map(fieldOf);
export const queryFields = (url: string): Field[] => formFields(queryOf(url));

/** Where the index may hold this URL in another spelling, as a prefix and the likeliest way for it to go on. */
function placesToLook(url: string, path: string, timeMs: number, askedMs: number): [prefix: string, pivot: string][] {
  const pieces = piecesOf(queryOf(url));
  const changes = (piece: string): boolean => {
    const field = fieldOf(piece);
    return isBuster(field) || isCallback(field) || readsClock(field[1], askedMs, ASKED_SLACK_MS);
  };
  const places: [string, string][] = [[`${path}?`, pieces.filter((piece) => !changes(piece)).join('&')]];
  const changing = pieces.find(changes);
  if (changing === undefined) return places;
  // Times sort in order, so among very many the page's own are found beside the page's time.
  const before = [...pieces.slice(0, pieces.indexOf(changing)), changing.slice(0, changing.indexOf('=') + 1)];
  return [...places, [`${path}?${before.join('&')}`, String(Math.floor(timeMs / 1000))]];
}

/** The captured URLs that ask for what this one does, the nearest to `timeMs` first. */
export function nearUrls(db: Database, url: string, timeMs: number, askedMs: number): string[] {
  const [path = ''] = url.split('?', 1);
  const fields = queryFields(url);
  const near = placesToLook(url, path, timeMs, askedMs)
    .flatMap(([prefix, pivot]) => urlsAround(db, prefix, pivot, URLS_PER_SEEK))
    .filter((seen) => seen.url !== url && !seen.url.includes('#'))
    .filter((seen) => areSameFields(fields, queryFields(seen.url), { askedMs, archivedMs: seen.timeMs }))
    .sort((a, b) => Math.abs(a.timeMs - timeMs) - Math.abs(b.timeMs - timeMs))
    .map((seen) => seen.url);
  return [...new Set(url !== path && fields.every(isBuster) ? [path, ...near] : near)];
}
