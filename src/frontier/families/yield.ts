// What one fetched page has brought. Doubt counts as new, since a wrong hold loses content and a missed one only time.
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { hashOf } from '../../inspect/fingerprint.ts';
import type { Inspection, PageSigns } from '../../inspect/job.ts';
import { THOUGH_NEW } from '../../protocol/families.ts';
import type { UrlShape } from './pattern.ts';

export const BARREN_PHRASES = {
  duplicate: 'repeat other pages',
  canonical: 'name another URL as canonical',
  noindex: 'ask not to be indexed',
  noindexWithText: `ask not to be indexed, ${THOUGH_NEW}`,
  form: 'are forms',
  redirect: 'redirect to known or outside pages',
  format: 'give known pages in another format',
  error: 'are errors or login walls',
};
export type Barren = keyof typeof BARREN_PHRASES;

export interface Yield {
  /** Null: it says nothing of its family. */
  kind: 'new' | Barren | null;
  /** Another URL gave just the same. */
  isCopy: boolean;
  /** It is the same as another page, but for its page number. */
  isRepeat: boolean;
  hasNewLines: boolean;
}

export const NO_YIELD: Readonly<Yield> = { kind: null, isCopy: false, isRepeat: false, hasNewLines: false };

export interface FetchedPage {
  url: string;
  shape: UrlShape;
  /** The link to it said `nofollow`, or named another format. */
  wasMarkedAside: boolean;
  /** Its address is that of its referrer but for a number, so it may be a list's page. */
  stepsNumber: boolean;
  inspection: Inspection;
  digest: string | null;
}

/** Less new text than this is what a side view adds by itself: a heading, a date, an instruction. */
const LITTLE_CHARS = 200;
const LABEL_CHARS = 40;
const SLOTS = 2 ** 19;

/** Hashes seen lately, in 2 MB. A new one takes the slot of an old one, so that all it can get wrong is to forget. */
export class RecentHashes {
  private readonly slots = new Uint32Array(SLOTS);

  /** `packed` comes from `pack`. */
  constructor(packed: Uint8Array | null) {
    if (packed) new Uint8Array(this.slots.buffer).set(inflateRawSync(packed));
  }

  has(hash: number): boolean {
    return this.slots[Math.floor(hash / 2 ** 32) % SLOTS] === hash >>> 0;
  }

  /** False if it was there. */
  add(hash: number): boolean {
    if (this.has(hash)) return false;
    this.slots[Math.floor(hash / 2 ** 32) % SLOTS] = hash;
    return true;
  }

  pack(): Uint8Array {
    return deflateRawSync(this.slots, { level: 1 });
  }
}

/** Compares a page with those that `seen` has of its host, and adds it to them. */
export function judgeYield(page: FetchedPage, seen: RecentHashes): Yield {
  const { url, shape, inspection, digest } = page;
  const signs = inspection.signs as PageSigns;
  const { fingerprint, canonical } = signs;
  // The same text on another host is that host's own.
  const salt = hashOf(shape.pattern.slice(0, shape.pattern.indexOf('/')));
  const isNew = (hash: number): boolean => seen.add((hash + salt) % 2 ** 52);
  // A page that is fetched again is no copy of itself.
  if (!isNew(hashOf(`url ${url}`))) return NO_YIELD;
  // A site that says `noindex` of all its pages says nothing by it. This hash stands for a page that may be indexed.
  if (!signs.noindex && inspection.title !== null) seen.add(salt);
  const heedsNoindex = seen.has(salt);

  const isCopy = !isNew(hashOf(`whole ${fingerprint?.whole ?? digest ?? url}`));
  const isRepeat = fingerprint
    ? !isNew(hashOf(`unpaged ${fingerprint.withoutPager}`)) && (isCopy || shape.isPaging || page.stepsNumber)
    : isCopy;
  const hasNewTitle = isNew(hashOf(`title ${inspection.title}`));
  let [newLines, newChars] = fingerprint ? [0, 0] : [1, Infinity];
  for (const [index, line] of fingerprint?.lines.entries() ?? []) {
    if (!isNew(line)) continue;
    newLines++;
    newChars += fingerprint?.lineChars[index] ?? 0;
  }

  const isStrong = shape.sideView === 'strong';
  const isSideView = shape.sideView !== 'none' || page.wasMarkedAside;
  const isLittle = newChars < LITTLE_CHARS;
  const isElsewhere = canonical !== null && canonical !== url && isWithinSite(canonical, url);
  const kindOf = (): Yield['kind'] => {
    if (signs.needsScripts) return null;
    if (isCopy) return canonical === url ? 'new' : 'duplicate';
    if (signs.isPagedData) return 'new';
    if (signs.noindex && isStrong) return 'noindex';
    // Sites often say `noindex` of a list's later pages, or name its first as canonical.
    const isFiltered = shape.pattern.split('=').length > 3;
    const isPaging = newLines > 0 ? shape.isPaging || page.stepsNumber : shape.isPaging && !isFiltered;
    if (isPaging && !isStrong && !shape.hasNamespace) return 'new';
    if (signs.noindex && isSideView && heedsNoindex && /html/.test(inspection.mime))
      return isLittle || shape.hasNamespace ? 'noindex' : 'noindexWithText';
    if (isElsewhere && (isStrong || (isLittle && (isSideView || !hasNewTitle)))) return 'canonical';
    if (newLines === 0 && canonical !== url) return 'duplicate';
    // A short post with a comment box is no form, unless its address says so.
    if (signs.hasForm && (isStrong ? isLittle : isSideView && newChars < LABEL_CHARS)) return 'form';
    if (isStrong && isLittle) return 'duplicate';
    const isData = /json|xml$/.test(inspection.mime) && !/html|svg/.test(inspection.mime);
    const isFeed = /rss|atom/.test(inspection.mime) || (isData && /feed|rss|atom/.test(shape.pattern));
    return (isFeed && isSideView) || (isData && (isStrong || page.wasMarkedAside)) ? 'format' : 'new';
  };
  return {
    kind: kindOf(),
    isCopy: isCopy && !isElsewhere && !isSideView && !signs.needsScripts,
    isRepeat,
    hasNewLines: newLines > 0 && !isCopy,
  };
}

/** Careless sites name their home page, or another host, as the canonical URL of all their pages. */
function isWithinSite(canonical: string, url: string): boolean {
  const origin = url.slice(0, url.indexOf('/', 'https://'.length) + 1);
  return canonical.startsWith(origin) && canonical !== origin;
}
