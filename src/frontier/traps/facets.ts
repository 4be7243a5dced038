import QuickLRU from 'quick-lru';
import { hostPattern, quote, SESSION_NAME, type Trap } from './trap.ts';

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
export class Facets {
  readonly #paths = new QuickLRU<number, FilteredPath>({ maxSize: MAX_FILTERED_PATHS });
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

    const path = this.#paths.get(placeHash) ?? {
      arrangements: new Set(),
      combinations: 0,
      filtersAreFree: false,
    };
    this.#paths.set(placeHash, path);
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

/** FNV-1a. Keeping hashes instead of text makes memory independent of the length of URLs. */
export function hash(text: string, seed = 0x811c9dc5): number {
  let value = seed;
  for (let index = 0; index < text.length; index++) value = Math.imul(value ^ text.charCodeAt(index), 0x01000193);
  return value ^ (value >>> 15);
}
