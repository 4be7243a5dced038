import QuickLRU from 'quick-lru';
import { hashOf } from '../../inspect/fingerprint.ts';
import type { Inspection } from '../../inspect/job.ts';
import type { LinkSign } from '../../inspect/links/signs.ts';
import { SKIPPED } from '../../protocol/families.ts';
import type { Settings } from '../../protocol/settings.ts';
import type { Lease, NewUrl, UrlInfo } from '../frontier.ts';
import { isFresh } from '../queue-rules.ts';
import {
  addsOptions,
  carriesOn,
  isDownload,
  mayBeNextPage,
  type SideViewSign,
  shapeOf,
  simplerPatterns,
  stepsNumber,
  variantTest,
} from './pattern.ts';
import { BARREN_PHRASES, judgeYield, NO_YIELD, RecentHashes, type Yield } from './yield.ts';

/** What a run has learned of one family. */
export interface Family {
  id: number;
  pattern: string;
  target: string;
  fetched: number;
  /** Pages that brought new content, or led to it. */
  new: number;
  /** Pages that did neither. Errors and the like are not counted either way. */
  barren: number;
  /** Why it is held, or null. */
  reason: string | null;
  /** In memory only: the URLs that have joined it, those among them called an index, and those turned away since it was held. */
  joined?: number;
  indexLinks?: number;
  turnedAway?: number;
}

export interface FamilyStore {
  read(id: number): Family | undefined;
  save(family: Family): void;
  readSeen(): Uint8Array | null;
  saveSeen(packed: Uint8Array | null): void;
}

/** One page's visit. `links` are the URLs that it has brought, and `learn` may hold some of them. */
export interface Visit {
  lease: Lease;
  inspection: Inspection | null;
  digest: string | null;
  links: NewUrl[];
  redirectsToKnown: boolean;
}

export interface Lesson {
  /** The family, if it has just been held or released. */
  changedFamily: number | null;
  isCopy: boolean;
}

/** The barren pages after which a family is held. Each new page earns it some more. */
const SAMPLES: Record<SideViewSign, number> = { strong: 3, weak: 5, none: 10 };
const EARNED_BY_NEW: Record<SideViewSign, number> = { strong: 4, weak: 8, none: 40 };
/** Pages in a row that repeat the one before, after which a list has ended, whatever its "Next" says. */
const REPEATS_AT_END = 3;
const LIST_HAS_ENDED = 'its pages no longer change, though each links to a next one';
const FOUND_ON_BARREN = 'only pages that brought nothing new link there';
const MAX_DEFERRAL = 1000;
/** Pages at the top of a site have nothing in common. */
const TOP_LEVEL = /^[^/]+\/(?:[^#]*#!?\/)?(?:\*(?:\.\w+|\/)?)?$/;

/** Learns from samples what each family of URLs yields, puts content first, and holds the families that are barren. */
export class Families {
  private readonly cache = new QuickLRU<number, Family>({ maxSize: 5000 });
  private readonly unsaved = new Map<number, Family>();
  private seen: RecentHashes | undefined;
  private readonly repeatsUpTo = new QuickLRU<string, number>({ maxSize: 2000 });

  constructor(
    private readonly store: FamilyStore,
    private readonly settings: () => Settings,
  ) {}

  /** Puts a link that would be fetched into its family: later than content if it looks like a side view, or held. */
  place(link: NewUrl, url: URL, sign?: LinkSign, referrer?: string | null): void {
    const shape = shapeOf(url);
    const family = this.familyOf(shape.pattern, link.target);
    const isMarked = sign !== undefined && !isDownload(url);
    const isAside = shape.sideView !== 'none' || isMarked || (!shape.isPaging && addsOptions(referrer, url));
    const reason = this.holdOn(family, isAside);
    // A site's own list of its pages is the way to those that nothing else links to.
    if (sign === 'index' && this.choiceFor(family) !== 'hold') {
      family.indexLinks = (family.indexLinks ?? 0) + 1;
      if (family.indexLinks <= SAMPLES.strong) return;
    }
    link.family = family.id;
    if (reason) Object.assign(link, { state: 'skipped', reason });
    const isProven = family.new >= SAMPLES.strong && family.new > family.barren;
    if (isProven || this.settings().everything || !isAside) return;
    // Side views take turns, so that each family has been judged before much of it is fetched.
    family.joined = (family.joined ?? family.fetched) + 1;
    link.deferral = Math.min(family.joined, MAX_DEFERRAL);
  }

  /** Why a URL that has a family is not to be fetched, or null. */
  holdReason(entry: UrlInfo & { reason?: string | null }, url: URL): string | null {
    const shape = shapeOf(url);
    const family = this.find(entry.family ?? 0) ?? this.familyOf(shape.pattern, entry.target);
    const { reason = null } = entry;
    const isHeldAlone = reason?.endsWith(LIST_HAS_ENDED) || reason?.endsWith(FOUND_ON_BARREN);
    return isHeldAlone && this.choiceFor(family) !== 'release'
      ? reason
      : this.holdOn(family, shape.sideView !== 'none' || Boolean(entry.deferral));
  }

  learn(visit: Visit): Lesson {
    const { lease, inspection, digest, links } = visit;
    const shape = shapeOf(new URL(lease.url));
    const wasMarkedAside = shape.sideView === 'none' && (lease.deferral ?? 0) > 0;
    const sideView = wasMarkedAside ? 'weak' : shape.sideView;
    let found = { ...NO_YIELD };
    if (inspection?.signs && inspection.redirectTo === null) {
      this.seen ??= new RecentHashes(this.store.readSeen());
      found = judgeYield(
        {
          url: lease.url,
          shape,
          wasMarkedAside,
          stepsNumber: stepsNumber(lease.referrer, lease.url),
          inspection,
          digest,
        },
        this.seen,
      );
    } else if (visit.redirectsToKnown) found.kind = 'redirect';
    else if (inspection?.verdict === 'client-error' && sideView !== 'none') found.kind = 'error';
    if (lease.isSeed || lease.hops > 0) return { changedFamily: null, isCopy: false };

    const family = this.familyOf(shape.pattern, lease.target);
    const isBarren = found.kind !== null && found.kind !== 'new';
    const isVariant = variantTest(lease.url);
    const bringsFile = (link: NewUrl): boolean => link.kind === 'requisite' && isFresh(link) && !link.url.includes('?');
    const leadsOn =
      (sideView === 'none' && links.some(bringsFile)) ||
      (found.hasNewLines && links.some((link) => this.isContent(link, family) && !carriesOn(lease.url, link.url)));
    const wasHeld = isHeld(family);
    this.count(family, leadsOn ? 'new' : found.kind, sideView);
    if (found.isRepeat && !links.some((link) => this.isContent(link, family))) this.stopAtEndOfList(family, visit);
    // Side views link to more of their kind, with every mix of options, and have styles and icons of their own.
    for (const link of isBarren && this.choiceFor(family) !== 'release' ? links.filter(isFresh) : []) {
      if (link.kind === 'requisite' && sideView !== 'none') this.holdAlone(link, family, FOUND_ON_BARREN);
      else if (isVariant(link.url) || (sideView !== 'none' && link.deferral && link.url.includes('?')))
        this.holdIfUnproven(link, leadsOn);
    }
    return { changedFamily: isHeld(family) === wasHeld ? null : family.id, isCopy: found.isCopy && !shape.isPaging };
  }

  /** Call inside a transaction. Returns what to call once that is committed. */
  save(): () => void {
    const saved = [...this.unsaved.values()];
    for (const family of saved) this.store.save(family);
    return () => {
      for (const { id } of saved) this.unsaved.delete(id);
    };
  }

  /** Keeps what pages have held so far for a resume. After a kill that is older, which costs some more samples. */
  saveSeen(mayResume: boolean): void {
    if (this.seen) this.store.saveSeen(mayResume ? this.seen.pack() : null);
  }

  private familyOf(pattern: string, target: string): Family {
    const id = hashOf(pattern);
    let family = this.find(id);
    if (!family) {
      family = { id, pattern, target, fetched: 0, new: 0, barren: 0, reason: null };
      this.unsaved.set(id, family);
    }
    this.cache.set(id, family);
    return family;
  }

  private find(id: number): Family | undefined {
    return this.unsaved.get(id) ?? this.cache.get(id) ?? this.store.read(id);
  }

  private choiceFor({ pattern }: Family): 'hold' | 'release' | undefined {
    const { families, everything } = this.settings();
    return Object.hasOwn(families, pattern) ? families[pattern] : everything ? 'release' : undefined;
  }

  private holdOn(family: Family, isAside: boolean): string | null {
    const choice = this.choiceFor(family);
    if (choice === 'hold') return `${SKIPPED.held}you hold the family ${family.pattern}`;
    if (choice === 'release' || !isHeld(family)) return null;
    // With no sign against it but its first pages, a family gets spot checks, ever further apart.
    family.turnedAway = (family.turnedAway ?? 0) + 1;
    const isSpotCheck = !isAside && family.turnedAway > 1 && Number.isInteger(Math.sqrt(family.turnedAway));
    return isSpotCheck ? null : heldReason(family.pattern, family.reason);
  }

  private count(family: Family, kind: Yield['kind'], sideView: SideViewSign): void {
    this.unsaved.set(family.id, family);
    family.fetched++;
    if (kind === null) return;
    family[kind === 'new' ? 'new' : 'barren']++;
    const allowed = this.samplesFor(family, sideView) + EARNED_BY_NEW[sideView] * family.new;
    if (kind === 'new' && family.barren < allowed) family.reason = null;
    if (kind === 'new' || family.barren < allowed || isHeld(family)) return;
    const count = family.new === 0 ? 'none' : `only ${family.new}`;
    family.reason = `${count} of ${family.fetched} fetched brought anything new: they ${BARREN_PHRASES[kind]}`;
    family.turnedAway = 0;
  }

  private samplesFor({ pattern }: Family, sideView: SideViewSign): number {
    if (TOP_LEVEL.test(pattern)) return Infinity;
    const addsToBarren = simplerPatterns(pattern).some((simpler) => {
      const { barren = 0, new: fresh = 0 } = this.find(hashOf(simpler)) ?? {};
      return barren > fresh;
    });
    return addsToBarren && sideView !== 'none' ? 1 : SAMPLES[sideView];
  }

  private isContent(link: NewUrl, source: Family): boolean {
    if (!link.family || link.family === source.id || link.deferral || !isFresh(link)) return false;
    const { barren = 0, new: fresh = 0 } = this.find(link.family) ?? {};
    return fresh >= barren;
  }

  private stopAtEndOfList(family: Family, { lease, links }: Visit): void {
    const repeats = (this.repeatsUpTo.get(lease.referrer ?? '') ?? 0) + 1;
    this.repeatsUpTo.set(lease.url, repeats);
    const further = links.filter((link) => link.family === family.id && isFresh(link));
    if (repeats < REPEATS_AT_END || further.length === 0 || this.choiceFor(family) === 'release') return;
    for (const link of further) this.holdAlone(link, family, LIST_HAS_ENDED);
  }

  /** A list that has led to content is read on to its next page. */
  private holdIfUnproven(link: NewUrl, mayPage: boolean): void {
    const family = this.find(link.family ?? 0);
    if (!family || family.new > 0 || this.choiceFor(family) === 'release') return;
    if (!(mayPage && mayBeNextPage(link.url))) this.holdAlone(link, family, FOUND_ON_BARREN);
  }

  private holdAlone(link: NewUrl, family: Family, why: string): void {
    Object.assign(link, { family: family.id, state: 'skipped', reason: heldReason(family.pattern, why) });
    if (link.kind === 'page') family.reason ??= why;
    this.unsaved.set(family.id, family);
  }
}

/** Two reasons hold only some of a family's URLs: other lists may go on, and content may yet link to it. */
const isHeld = ({ reason }: Family): boolean =>
  reason !== null && reason !== LIST_HAS_ENDED && reason !== FOUND_ON_BARREN;

const heldReason = (pattern: string, why: string | null): string => `${SKIPPED.held}in the family ${pattern}, ${why}`;
