/**
 * Recognises the endless URL spaces that sites make by accident. A wrong hold loses content and a missed trap only
 * costs time, so every rule waits for evidence that ordinary pagination and ids never give.
 */

export interface Trap {
  /** A plain sentence. */
  reason: string;
  /** An RE2 expression over the whole URL, to offer as an exclusion. The same for all URLs of one trap. */
  pattern: string;
}

export class TrapDetector {
  readonly #calendars: Calendars;
  readonly #facets = new Facets();

  constructor(nowMs: number) {
    this.#calendars = new Calendars(new Date(nowMs).getUTCFullYear());
  }

  /** Call once for each new URL: calendars and filters are judged by what came before. */
  check(url: URL, referrer: string | null): Trap | null {
    return (
      findRepeatingPath(url) ??
      findGrowingParameter(url, referrer) ??
      this.#calendars.check(url, referrer) ??
      this.#facets.check(url, referrer)
    );
  }
}

// Repeating paths

/** Three is common in honest paths, such as /project/project/src/project. */
const REPEATS = 4;
/** Numbers and short names repeat in tiles and hashed folders, such as /0/0/0/0/1.png. */
const SHORT_SEGMENT_REPEATS = 10;
const MAX_SEGMENTS = 40;
const TOKEN_SEGMENT = String.raw`(?:[0-9A-Fa-f]{24,}|\([A-Z]\([^/?]+\)\))`;
const IS_TOKEN_SEGMENT = new RegExp(`^${TOKEN_SEGMENT}$`);

function findRepeatingPath(url: URL): Trap | null {
  const segments = url.pathname.split('/').slice(1);
  if (segments.length < REPEATS) return null;
  const repeated = (segment: string, times: number): string =>
    `${hostPattern(url)}(?:(?:/[^/?]*)*/${segment}){${times}}(?:[/?]|$)`;

  const counts = new Map<string, number>();
  for (const segment of segments) {
    const count = (counts.get(segment) ?? 0) + 1;
    counts.set(segment, count);
    if (count >= REPEATS && count === (/^(?:.{0,2}|\d+)$/.test(segment) ? SHORT_SEGMENT_REPEATS : REPEATS)) {
      return {
        reason: `The path keeps repeating "/${segment}", as it does when a relative link is broken.`,
        pattern: repeated(quote(segment), count),
      };
    }
  }
  if (segments.filter((segment) => IS_TOKEN_SEGMENT.test(segment)).length >= REPEATS) {
    return { reason: 'Session ids are piling up in the path.', pattern: repeated(TOKEN_SEGMENT, REPEATS) };
  }
  if (segments.length >= MAX_SEGMENTS) {
    return {
      reason: `The path has grown to ${MAX_SEGMENTS} levels or more.`,
      pattern: `${hostPattern(url)}(?:/[^/?]*){${MAX_SEGMENTS}}`,
    };
  }
  return null;
}

// Growing queries

const SESSION_NAME = /^(?:[a-z_.]*sess(?:ion)?_?(?:id)?|sid|cfid|cftoken|oscsid|zenid)$/i;
const ESCAPED_AGAIN = '%252525|(?:amp(?:;|%3[Bb])){3}';
const IS_ESCAPED_AGAIN = new RegExp(ESCAPED_AGAIN);
const MAX_GROWN_VALUE_CHARACTERS = 300;

function findGrowingParameter(url: URL, referrer: string | null): Trap | null {
  const target = url.pathname + url.search;
  if (IS_ESCAPED_AGAIN.test(target)) {
    return {
      reason: 'The address is escaped again at every step, as when a page links to itself with a return address.',
      pattern: `${hostPattern(url)}/.*(?:${ESCAPED_AGAIN})`,
    };
  }
  if (!target.includes('=')) return null;

  const before = referrer?.startsWith(url.origin) ? valuesByName(referrer.slice(url.origin.length)) : null;
  for (const [name, values] of valuesByName(target)) {
    const earlier = before?.get(name) ?? [];
    // A long list (id=1&id=2&…) is honest when it appears all at once.
    const grewByLink = earlier.length >= 2 && earlier.length < values.length;
    const isOneValue = new Set(values).size === 1 && !/\[|%5B/i.test(name);
    if (values.length >= REPEATS && (grewByLink || isOneValue || SESSION_NAME.test(name))) {
      return {
        reason: `The parameter "${name}" is added again at every step.`,
        pattern: `${hostPattern(url)}(?:.*[/?&;]${quote(name)}=){${REPEATS}}`,
      };
    }
    const growth = describeGrowth(earlier[0] ?? '', values[0] ?? '');
    if (growth) {
      return {
        reason: `The value of "${name}" grows at every step.`,
        pattern: `${hostPattern(url)}.*[/?&;]${quote(name)}=${growth}`,
      };
    }
  }
  return null;
}

/** Includes path parameters (;jsessionid=…) and those of addresses nested without escaping. */
function valuesByName(target: string): Map<string, string[]> {
  const byName = new Map<string, string[]>();
  for (const [, name = '', value = ''] of target.matchAll(/[/?&;]([^/?&;=]+)=(?=([^?&;]*))/g)) {
    const values = byName.get(name);
    if (values) values.push(value);
    else byName.set(name, [value]);
  }
  return byName;
}

/** Returns a pattern for the value if it is the earlier one with yet more of the same. */
function describeGrowth(earlier: string, value: string): string | null {
  if (earlier === '' || value.length <= earlier.length || !value.startsWith(earlier)) return null;
  const added = value.slice(earlier.length);
  if (added.length > 1 && /\D/.test(added) && value.endsWith(added.repeat(REPEATS))) {
    return `[^&]*(?:${quote(added)}){${REPEATS}}`;
  }
  return earlier.length >= MAX_GROWN_VALUE_CHARACTERS ? `[^&]{${MAX_GROWN_VALUE_CHARACTERS}}` : null;
}

// Calendars

const YEARS_AHEAD = 3;
/** The first printed newspapers are a little younger. */
const EARLIEST_ARCHIVE_YEAR = 1600;
/** For a calendar of events that also shows the present: the web has no older ones. */
const EARLIEST_EVENT_YEAR = 1990;
const MAX_CALENDARS = 5000;

const CALENDAR_WORD = '(?:[ck]alend[a-z]+|agenda)';
const IS_CALENDAR = new RegExp(CALENDAR_WORD, 'i');
const IS_ABOUT_EVENTS = new RegExp(`${CALENDAR_WORD}|event|booking|schedule|availab|termine`, 'i');
const IS_ARCHIVE = /archiv|histor|issue|edition|paper|gazette/i;
const MONTH = '(?<month>0?[1-9]|1[0-2])';
const MONTH_NAME = '(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t?ember|ober)?';
const MONTH_BEFORE_YEAR = new RegExp(`(?<=[/=])${MONTH_NAME}(?=[/-]$)`, 'i');
const YEAR = String.raw`(?<year>\d{4})`;
const DATE_NAME = '[?&;/][a-z_-]{0,20}(?:date|day|week|month|year|jahr|datum)[=/]';

/** A form is `certain` when it cannot be an id followed by a page number, as /2045/12 can. */
const DATE_FORMS: readonly { form: RegExp; certain: boolean }[] = (
  [
    [String.raw`[?&][a-z_-]{0,20}(?:date|day|week|month|time)=(?<year>\d{10})(?:000)?(?!\d)`, true],
    [String.raw`(?<!\d)${YEAR}-(?<month>0[1-9]|1[0-2])-[0-3]\d(?!\d)`, true],
    [String.raw`(?<!\d)[0-3]?\d([.-]|%2F)[0-3]?\d\1${YEAR}(?!\d)`, true],
    [String.raw`(?<!\d)${YEAR}[/-](?:${MONTH_NAME}|W\d\d)(?![a-z\d-])`, true],
    [String.raw`[/=]${MONTH_NAME}[/-]${YEAR}(?!\d)`, true],
    [String.raw`(?:${DATE_NAME}|${CALENDAR_WORD}/)(?:\d\d?[/-]){0,2}${YEAR}(?:[01]\d(?:[0-3]\d)?)?(?!\d)`, true],
    [String.raw`(?<=[?&]m(?:onth)?=\d\d?&)y=${YEAR}(?!\d)`, true],
    [String.raw`[?&]y=${YEAR}&m(?:onth)?=\d`, true],
    [String.raw`(?<!\d)${YEAR}[/_-]${MONTH}(?!\d)`, false],
    [String.raw`(?<!\d)${YEAR}(?<month>0[1-9]|1[0-2])(?:[0-3]\d)?(?!\d)`, false],
  ] as const
).map(([source, certain]) => ({ form: new RegExp(source, 'di'), certain }));

interface DateInUrl {
  year: number;
  month: number | null;
  certain: boolean;
  isUnixTime: boolean;
  /** The path and query up to the year, without other parameters, with 0 for a number and # for a month's name. */
  lead: string;
}

interface Calendar {
  showsPresent: boolean;
  /** A link led from December to January or back, which ids and page numbers never do. */
  turnsYears: boolean;
  isEndless: boolean;
}

class Calendars {
  readonly #thisYear: number;
  readonly #known = new RecentMap<Calendar>(MAX_CALENDARS);

  constructor(thisYear: number) {
    this.#thisYear = thisYear;
  }

  check(url: URL, referrer: string | null): Trap | null {
    const target = url.pathname + url.search;
    const date = findDate(target);
    if (!date) return null;
    const calendar = this.#known.obtain(hash(url.host + date.lead), () => ({
      showsPresent: false,
      turnsYears: false,
      isEndless: false,
    }));
    const from = referrer?.startsWith(url.origin) ? findDate(referrer.slice(url.origin.length)) : null;
    const isStep = from?.lead === date.lead && Math.abs(from.year - date.year) <= 1;
    if (isStep && ((date.month ?? 0) - (from.month ?? 0)) * (from.year - date.year) === 11) calendar.turnsYears = true;
    if (Math.abs(date.year - this.#thisYear) <= 1) calendar.showsPresent = true;

    const isForEvents = calendar.showsPresent && IS_ABOUT_EVENTS.test(date.lead) && !IS_ARCHIVE.test(url.host + target);
    const firstYear = isForEvents ? EARLIEST_EVENT_YEAR : EARLIEST_ARCHIVE_YEAR;
    const lastYear = this.#thisYear + YEARS_AHEAD;
    if (date.year >= firstYear && date.year <= lastYear) return null;
    if (!calendar.showsPresent && this.#isRecentInAnotherEra(date.year)) return null;

    // One far date is a forecast or a typo. It takes a link from one such page to the next to make a trap.
    if (isStep ? date.certain || calendar.turnsYears : date.certain && IS_CALENDAR.test(date.lead)) {
      calendar.isEndless = true;
    }
    if (!calendar.isEndless) return null;

    const lead =
      hostPattern(url) +
      quote(date.lead).replaceAll('0', String.raw`\d+`).replace('#', '[A-Za-z]+').replace('\\?', '\\?(?:.*&)?');
    if (date.year > lastYear) {
      const limit = date.isUnixTime ? Date.UTC(lastYear + 1) / 1000 - 1 : lastYear;
      return { reason: `This calendar runs on past ${lastYear}.`, pattern: lead + digitsBeyond(limit, 'above') };
    }
    if (date.isUnixTime) return null;
    return { reason: `This calendar runs back before ${firstYear}.`, pattern: lead + digitsBeyond(firstYear, 'below') };
  }

  /** Thai sites count 543 years more, and Persian and Arabic ones about 621 and 579 fewer. */
  #isRecentInAnotherEra(year: number): boolean {
    return [543, -579, -621].some((offset) => {
      const yearsAgo = this.#thisYear + offset - year;
      return yearsAgo >= -YEARS_AHEAD && yearsAgo <= 100;
    });
  }
}

function findDate(target: string): DateInUrl | null {
  if (!/\d{4}/.test(target)) return null;
  for (const { form, certain } of DATE_FORMS) {
    const match = form.exec(target);
    const yearAt = match?.indices?.groups?.year?.[0];
    if (!match?.groups || yearAt === undefined) continue;
    const { year, month } = match.groups;
    const isUnixTime = year?.length === 10;
    return {
      year: isUnixTime ? new Date(Number(year) * 1000).getUTCFullYear() : Number(year),
      month: month ? Number(month) : null,
      certain,
      isUnixTime,
      lead: target.slice(0, yearAt).replace(/\?.*&/, '?').replace(/\d+/g, '0').replace(MONTH_BEFORE_YEAR, '#'),
    };
  }
  return null;
}

/** A pattern for the numbers that have as many digits as `limit` and lie on one side of it. */
function digitsBeyond(limit: number, side: 'above' | 'below'): string {
  const digits = String(limit);
  const choices = [...digits].flatMap((character, index) => {
    const [low, high] = side === 'above' ? [Number(character) + 1, 9] : [0, Number(character) - 1];
    const remaining = digits.length - index - 1;
    return low > high ? [] : [`${digits.slice(0, index)}[${low}-${high}]${remaining ? `\\d{${remaining}}` : ''}`];
  });
  return `(?:${choices.join('|')})`;
}

// Parameter explosions

/** When filters come and go freely on one path, as in a faceted search. */
const FREE_FILTERS = { arrangements: 6, arrangementsWithLists: 3, filters: 3, combinations: 500 };
/** When every URL has the same parameters, which may be honest coordinates such as book, chapter and verse. */
const FIXED_FILTERS = { filters: 4, combinations: 5000 };
const MAX_FILTERED_PATHS = 10_000;
const SEEN_SLOTS = 1 << 19;

const PAGING_NAME =
  /^(?:p|pg|[a-z_]*page(?:d|_?(?:no|num|number))?|start|offset|skip|from|cursor|after|before|seite)$/i;
const COORDINATE_NAME = /^(?:id|oldid|t|topic|title|sku|[xyz]|[dm]|year|month|day|date|utm_[a-z]+)$/i;

interface FilteredPath {
  /** The first few sequences of parameter names. */
  arrangements: Set<number>;
  combinations: number;
  filtersAreFree: boolean;
}

/** Counts the URLs on a path that only combine filter values seen before. An id is always a new value. */
class Facets {
  readonly #paths = new RecentMap<FilteredPath>(MAX_FILTERED_PATHS);
  /** Hashes of values and admitted combinations. A newcomer takes the slot, so the size is fixed. */
  readonly #seen = new Int32Array(SEEN_SLOTS);

  check(url: URL, referrer: string | null): Trap | null {
    if (url.search === '') return null;
    const place = url.host + url.pathname;
    const placeHash = hash(place);
    const { filters, values } = readQuery(url.search);
    let bringsNewValue = false;
    for (const value of values) {
      const key = hash(value, placeHash);
      bringsNewValue ||= !this.#hasSeen(key);
      this.#remember(key);
    }
    if (filters.length === 0) return null;

    const path = this.#paths.obtain(placeHash, () => ({
      arrangements: new Set(),
      combinations: 0,
      filtersAreFree: false,
    }));
    // Settled once URLs are being held, so that the pattern stays the same.
    if (!path.filtersAreFree && path.combinations < FIXED_FILTERS.combinations) {
      const names = filters.map((filter) => filter.split('=', 1)[0]);
      const { size } = path.arrangements.add(hash(names.join('&')));
      const hasList = new Set(names).size < names.length;
      path.filtersAreFree = size >= (hasList ? FREE_FILTERS.arrangementsWithLists : FREE_FILTERS.arrangements);
    }
    const allowance = path.filtersAreFree ? FREE_FILTERS : FIXED_FILTERS;
    if (filters.length < allowance.filters) return null;

    const combination = hash(`?${values.join('&')}`, placeHash);
    if (!bringsNewValue && !this.#hasSeen(combination) && !isAnotherPageOf(referrer, url, values)) {
      if (path.combinations >= allowance.combinations) {
        return {
          reason: `The filters on ${url.pathname} combine without end. The first combinations found were kept.`,
          pattern: `${hostPattern(url)}${quote(url.pathname)}\\?(?:.*(?:[&,|]|%2[Cc]|%7[Cc])){${allowance.filters - 1}}`,
        };
      }
      path.combinations++;
    }
    this.#remember(combination);
    return null;
  }

  #hasSeen(key: number): boolean {
    return this.#seen[key & (SEEN_SLOTS - 1)] === key;
  }

  #remember(key: number): void {
    this.#seen[key & (SEEN_SLOTS - 1)] = key;
  }
}

/** `values` are the name=value pairs that choose content, with lists split up; `filters` leaves out ids and dates. */
function readQuery(search: string): { values: string[]; filters: string[] } {
  const values: string[] = [];
  const filters: string[] = [];
  for (const pair of search.slice(1).split('&')) {
    const equals = pair.indexOf('=');
    const name = pair.slice(0, Math.max(equals, 0));
    if (equals < 0 || equals === pair.length - 1 || PAGING_NAME.test(name) || SESSION_NAME.test(name)) continue;
    const isFilter = !COORDINATE_NAME.test(name);
    for (const item of pair.slice(equals + 1).split(/[,|]|%2C|%7C/i)) {
      values.push(`${name}=${item}`);
      if (isFilter) filters.push(`${name}=${item}`);
    }
  }
  return { values, filters };
}

function isAnotherPageOf(referrer: string | null, url: URL, values: string[]): boolean {
  const base = url.origin + url.pathname;
  return !!referrer?.startsWith(`${base}?`) && readQuery(referrer.slice(base.length)).values.join() === values.join();
}

// Shared

/** Keeps two generations of `capacity` entries, so what goes unused is forgotten. */
class RecentMap<Value> {
  readonly #capacity: number;
  #young = new Map<number, Value>();
  #old = new Map<number, Value>();

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  obtain(key: number, create: () => Value): Value {
    let value = this.#young.get(key);
    if (value !== undefined) return value;
    value = this.#old.get(key) ?? create();
    if (this.#young.size >= this.#capacity) [this.#old, this.#young] = [this.#young, new Map()];
    this.#young.set(key, value);
    return value;
  }
}

/** FNV-1a. Keeping hashes instead of text makes memory independent of the length of URLs. */
function hash(text: string, seed = 0x811c9dc5): number {
  let value = seed;
  for (let index = 0; index < text.length; index++) value = Math.imul(value ^ text.charCodeAt(index), 0x01000193);
  return value ^ (value >>> 15);
}

function quote(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

function hostPattern(url: URL): string {
  return `^https?://${quote(url.host)}`;
}
