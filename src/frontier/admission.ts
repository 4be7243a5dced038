import QuickLRU from 'quick-lru';
import { isHarm, type LinkSign } from '../inspect/links/signs.ts';
import { resolveUrl } from '../inspect/links/url.ts';
import { UsageError } from '../protocol/errors.ts';
import { SKIPPED } from '../protocol/families.ts';
import type { Settings } from '../protocol/settings.ts';
import { routeAsPath, type UrlKind, withoutFragment } from '../protocol/url.ts';
import { compileUrlPattern, type UrlPattern } from '../settings/pattern.ts';
import { overrideOf, targetSettings } from '../settings/resolve.ts';
import { hasCredentials } from '../settings/secrets.ts';
import type { Families } from './families/families.ts';
import { COMPARISON_DEPTH, type NewUrl, REMOVED_BY_USER, type UrlInfo, WAITING_REASON } from './frontier.ts';
import { harmReason } from './harmful-links.ts';
import { FRONT, isFresh, repositioned, type UrlEntry } from './queue-rules.ts';
import type { RobotsRegistry } from './robots-registry.ts';
import { Scope, withoutTracking } from './scope.ts';
import { mayShowEvents } from './traps/calendars.ts';
import { TrapDetector } from './traps/detector.ts';
import type { Trap } from './traps/trap.ts';

const TRAP_PREFIX = 'Trap: ';
const UNDECIDED_PREFIX = 'Undecided: ';
const MAX_SITEMAPS = 5000;
/** With `sitemaps` off, this many are still read from each list of them, to tell what the links have missed. */
const SITEMAPS_TO_COMPARE = 3;
/** A lower page limit asks for a sample. One as high as this is a safeguard, which a small site never reaches. */
const PAGES_OF_WHOLE_SITE = 100;

export type Candidate = Omit<UrlInfo, 'target' | 'robotsOrigin'> & { sign?: LinkSign };
type AdmissionResult = Pick<NewUrl, 'state' | 'reason'>;

/** What admission needs of its run. */
export interface AdmissionParts {
  robots: RobotsRegistry;
  families: Families;
  hasFirstRules: boolean;
  /** A fleet's queues are not swept when a family is held, so each URL is checked when its turn comes. */
  isFleet(): boolean;
  onTrap(trap: Trap): void;
  onSeedTarget?(target: string): void;
  hasAlready(url: string, kind: Candidate['kind'], depth: number): boolean;
}

interface SeenLink {
  leastDepth: number;
  /** Seen since the cache was last trimmed. */
  isRecent: boolean;
}

/** A pattern that cannot be decided matters only if no other one matches. */
function firstMatch(patterns: UrlPattern[], url: string): UrlPattern | UsageError | null {
  let undecided: UsageError | null = null;
  for (const pattern of patterns) {
    try {
      if (pattern.test(url)) return pattern;
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      undecided ??= error;
    }
  }
  return undecided;
}

/** The settings that decide which URLs are fetched, and under which target, in a form that can be compared. */
export function admissionKey(settings: Settings): string {
  const { scope, include, exclude, maxDepth, maxUrlLength, maxSitemapDepth, requisites, holdTraps } = settings;
  const grouping = Object.entries(settings.targets)
    .filter(([name, { ignoreRobots, render }]) => ignoreRobots || render || name.startsWith('*.'))
    .map(([name, { ignoreRobots, render }]) => [name, ignoreRobots, render]);
  const rules = [scope, include, exclude, maxDepth, maxUrlLength, maxSitemapDepth, requisites, holdTraps];
  return JSON.stringify([
    ...rules,
    settings.allowPrivate,
    settings.everything,
    settings.families,
    settings.sitemaps,
    settings.render,
    settings.checkLinks,
    grouping,
  ]);
}

/** Decides whether a URL joins a queue, waits for robots.txt or is skipped, and by which rule. */
export class Admission {
  readonly scope: Scope;
  private readonly include: UrlPattern[];
  private readonly exclude: UrlPattern[];
  /** Most links repeat, and this drops them before URL parsing and SQLite. */
  private readonly seen = {
    page: new QuickLRU<string, SeenLink>({ maxSize: 60_000 }),
    other: new QuickLRU<string, SeenLink>({ maxSize: 20_000 }),
  };
  /** The same for links into traps, but never trimmed: judged again from another page, one might get through. */
  private readonly trapped = new QuickLRU<string, number>({ maxSize: 20_000 });
  /** Links whose text has shown them to be harmful. One without text may have queued them before. */
  private readonly harmful = new QuickLRU<string, string>({ maxSize: 5000 });
  private readonly robots: RobotsRegistry;
  private readonly traps = new TrapDetector(Date.now());

  constructor(
    private settings: Settings,
    private readonly parts: AdmissionParts,
  ) {
    this.robots = parts.robots;
    this.scope = new Scope(settings, parts.hasFirstRules);
    this.include = settings.include.map(compileUrlPattern);
    this.exclude = settings.exclude.map(compileUrlPattern);
  }

  /** Takes up settings that admit URLs in the same way as those before. */
  use(settings: Settings): void {
    this.settings = settings;
  }

  /** Adds the URL to `into`, after its origin's robots.txt if that has yet to be asked for. */
  admit(candidate: Candidate, referrer: string | null, nowMs: number, into: NewUrl[]): void {
    const isLink = !candidate.isSeed && candidate.hops === 0;
    const href = isLink ? this.asLink(candidate.url) : this.asSeed(candidate.url);
    if (isHarm(candidate.sign) && !this.harmful.has(href)) {
      const url = new URL(href);
      const reason = harmReason(url, candidate.sign, this.readerOf(this.scope.targetOf(url)));
      if (reason) this.harmful.set(href, reason);
    }
    if (isLink) {
      const seen = candidate.kind === 'page' ? this.seen.page : this.seen.other;
      const before = seen.get(href);
      if (before) before.isRecent = true;
      if ((before?.leastDepth ?? this.trapped.get(href) ?? Infinity) <= candidate.depth) return;
      seen.set(href, { leastDepth: candidate.depth, isRecent: true });
      // A lookup costs half as much as judging the link and then failing to add it.
      const mayPassOver = referrer !== null && !mayShowEvents(href);
      if (mayPassOver && this.parts.hasAlready(href, candidate.kind, candidate.depth)) return;
    }
    const url = new URL(href);
    // Links that were out of scope a moment ago have to be judged again.
    const source = candidate.hops > 0 && referrer !== null && !this.parts.isFleet() ? new URL(referrer) : undefined;
    if (candidate.isSeed && this.scope.addSeed(url, candidate.hops === 0, source)) this.forgetSeen();
    const { depth, referrerId, hops, isSeed } = candidate;
    const kind = this.kindOf(candidate, url);
    const target = this.scope.targetOf(url);
    if (isSeed) this.parts.onSeedTarget?.(target);
    const found: NewUrl = {
      url: href,
      target,
      kind,
      depth,
      referrerId,
      hops,
      isSeed,
      robotsOrigin: '',
      state: 'skipped',
      reason: null,
    };
    found.reason = this.skipReason(found, url) ?? this.trapReason(found, url, referrer);
    // A failure is listed in the run's summary, where a skip would pass for a decision.
    if (found.reason?.startsWith(UNDECIDED_PREFIX)) found.state = 'failed';
    // What is over the length limit is kept only to be shown.
    if (href.length > this.settings.maxUrlLength) found.url = `${href.slice(0, this.settings.maxUrlLength)}…`;
    if (found.reason === null) Object.assign(found, this.byRobots(found, url, nowMs, into));
    if (isLink && kind === 'page' && isFresh(found)) this.parts.families.place(found, url, candidate.sign, referrer);
    into.push(found);
  }

  /** Records a sitemap's entry that is not to be fetched unless a link leads to it too. */
  admitUnlinked(candidate: Candidate, nowMs: number, into: NewUrl[]): void {
    const url = this.asLink(candidate.url);
    if (this.ruleAgainst(url, nowMs) !== null) return;
    const place = { target: this.scope.targetOf(new URL(url)), robotsOrigin: '' };
    into.push({ ...candidate, ...place, url, state: 'skipped', reason: `${SKIPPED.onlyInSitemap} (sitemaps is off)` });
  }

  /** Those of a list of sitemaps that are to be read. */
  sitemapsToRead(named: string[]): string[] {
    return named.slice(0, this.settings.sitemaps ? MAX_SITEMAPS : SITEMAPS_TO_COMPARE);
  }

  /** The same rules for a URL that is already known, since they may have changed. Traps are not judged again. */
  recheck(info: UrlInfo, nowMs: number, into: NewUrl[]): AdmissionResult {
    const url = new URL(info.url);
    const reason = this.skipReason(info, url) ?? this.heldInFleet(info, url);
    return reason ? { state: 'skipped', reason } : this.byRobots(info, url, nowMs, into);
  }

  /**
   * What changed rules make of a URL that has yet to be fetched: perhaps another target, perhaps another state. Returns
   * `entry` itself if nothing changes. The robots.txt requests that this needs are added to `into`.
   */
  readmit<Entry extends UrlEntry>(entry: Entry, nowMs: number, into: NewUrl[]): Entry {
    const isTrapped = this.settings.holdTraps && entry.reason?.startsWith(TRAP_PREFIX);
    const isUnlinked = !this.settings.sitemaps && entry.reason?.startsWith(SKIPPED.onlyInSitemap);
    const isFinal = entry.reason === REMOVED_BY_USER || entry.reason?.startsWith(SKIPPED.harmful);
    if (isTrapped || isUnlinked || isFinal || entry.url.endsWith('…')) return entry;
    const url = new URL(entry.url);
    const target = this.scope.targetOf(url);
    const kind = this.kindOf(entry, url);
    const moved = target === entry.target && kind === entry.kind ? entry : { ...entry, target, kind };
    // A link that was checked is fetched again only if it has come into scope.
    const wasFetched = entry.state === 'done' || entry.state === 'failed';
    if (wasFetched && this.scope.excludes(url) !== null) return entry;
    if (entry.robotsOrigin !== '') return moved;
    const result: NewUrl = { ...moved, ...this.recheck(moved, nowMs, into) };
    if (isFresh(result) && entry.position !== FRONT && !this.parts.isFleet()) {
      const held = entry.family ? this.parts.families.holdReason(entry, url) : null;
      if (held) Object.assign(result, { state: 'skipped', reason: held });
      const isLink = entry.kind === 'page' && entry.hops === 0 && !entry.isSeed;
      if (!entry.family && isLink && entry.state === 'skipped') this.parts.families.place(result, url);
    }
    const { state, reason } = result;
    const isSame =
      state === entry.state
        ? state !== 'skipped' || reason === entry.reason
        : state === 'queued' && entry.state === 'retrying';
    return isSame ? moved : repositioned({ ...moved, ...result }, this.settings);
  }

  /** Like `recheck`, but it queues nothing. */
  passes(info: UrlInfo, nowMs: number): boolean {
    const url = new URL(info.url);
    if (url.hash && this.rendersNever(url)) return false;
    if ((this.exclusionOf(info) ?? this.harmOf(info) ?? this.heldInFleet(info, url)) !== null) return false;
    return this.ignoresRobots(info.target) || this.robots.rulesFor(url.origin, nowMs)?.forbids(url) === null;
  }

  /** The form in which a link to this URL is queued. */
  asLink(href: string): string {
    return this.settings.stripTracking ? withoutTracking(href) : href;
  }

  /** Why a page in the browser may not ask for this, apart from robots.txt. */
  ruleAgainstRequest(href: string): string | null {
    const { maxUrlLength } = this.settings;
    if (href.length > maxUrlLength) return `Longer than the limit of ${maxUrlLength} characters (maxUrlLength)`;
    const info = { url: href, isSeed: false, hops: 0 };
    return this.exclusionOf(info) ?? this.harmOf(info) ?? harmReason(new URL(href), undefined);
  }

  /** The rule that would skip a link to this page, as far as can be told without a request. */
  ruleAgainst(href: string, nowMs: number): string | null {
    const url = new URL(href);
    const info = { url: href, target: this.scope.targetOf(url), kind: 'page', robotsOrigin: '' } as const;
    const reason = this.skipReason({ ...info, depth: 1, referrerId: null, hops: 0, isSeed: false }, url);
    const line = this.ignoresRobots(info.target) ? null : this.robots.rulesFor(url.origin, nowMs)?.forbids(url);
    return reason ?? (line ? `robots.txt says "${line}"` : null);
  }

  robotsRequest(origin: string, href: string, hops: number, referrerId: number | null): NewUrl {
    const info = {
      url: href,
      target: this.scope.targetOf(new URL(href)),
      kind: 'robots',
      robotsOrigin: origin,
    } as const;
    return { ...info, depth: 0, hops, referrerId, isSeed: false, state: 'queued', reason: null, again: true };
  }

  /** Admits the sitemaps that an origin's robots.txt names, or the usual one if it names none. */
  admitSitemaps(origin: string, named: string[], referrerId: number | null, nowMs: number, into: NewUrl[]): void {
    const { sitemaps, scope, maxPages, maxDepth } = this.settings;
    const isSample = scope === 'page' || (maxPages ?? Infinity) < PAGES_OF_WHOLE_SITE || maxDepth !== null;
    const wantsWholeSite = !this.parts.hasFirstRules && !isSample;
    if (!(sitemaps || wantsWholeSite) || !this.scope.touches(new URL(origin))) return;
    for (const written of named.length > 0 || !sitemaps ? this.sitemapsToRead(named) : ['/sitemap.xml']) {
      const url = resolveUrl(written, origin);
      const depth = sitemaps ? 0 : COMPARISON_DEPTH;
      if (url) this.admit({ url, kind: 'sitemap', depth, referrerId, hops: 0, isSeed: false }, null, nowMs, into);
    }
  }

  /** The sitemaps of each robots.txt read so far, for when sitemaps are switched on during a run. */
  admitKnownSitemaps(nowMs: number): NewUrl[] {
    const urls: NewUrl[] = [];
    for (const [origin, named] of this.robots.sitemapsByOrigin()) this.admitSitemaps(origin, named, null, nowMs, urls);
    return urls;
  }

  /** Forgets the links not seen since the last call. Those that repeat, as in menus, stay. */
  trimSeen(): void {
    for (const seen of Object.values(this.seen)) {
      for (const [href, link] of [...seen]) {
        if (link.isRecent) link.isRecent = false;
        else seen.delete(href);
      }
    }
  }

  /** For a link that was admitted and then held: another page may have a better claim to it. */
  forgetLink({ url, kind }: NewUrl): void {
    this.seen[kind === 'page' ? 'page' : 'other'].delete(url);
  }

  forgetSeen(): void {
    this.seen.page.clear();
    this.seen.other.clear();
    this.trapped.clear();
  }

  ignoresRobots(target: string): boolean {
    return overrideOf(this.settings, target).ignoreRobots === true;
  }

  /** With `checkLinks`, a page that is out of scope is a link. */
  private kindOf({ kind, isSeed }: Pick<UrlInfo, 'kind' | 'isSeed'>, url: URL): UrlKind {
    if (kind !== 'page' && kind !== 'link') return kind;
    return this.settings.checkLinks && !isSeed && !url.hash && this.scope.excludes(url) !== null ? 'link' : 'page';
  }

  private rendersNever(url: URL): boolean {
    return targetSettings(this.settings, this.scope.targetOf(url)).render === 'never';
  }

  /** Without a browser, a route is only a place in its document. */
  private asSeed(href: string): string {
    return href.includes('#') && this.rendersNever(new URL(href)) ? withoutFragment(href) : href;
  }

  private exclusionOf({ url, isSeed, hops }: Pick<UrlInfo, 'url' | 'isSeed' | 'hops'>): string | null {
    if (isSeed && hops === 0) return null;
    const match = firstMatch(this.exclude, url);
    return match instanceof UsageError ? UNDECIDED_PREFIX + match.message : match && `Excluded by ${match.source}`;
  }

  private readerOf(target: string): 'member' | 'visitor' {
    return hasCredentials(this.settings, target) ? 'member' : 'visitor';
  }

  private harmOf({ url, isSeed, hops }: Pick<UrlInfo, 'url' | 'isSeed' | 'hops'>): string | null {
    return isSeed && hops === 0 ? null : (this.harmful.get(url) ?? null);
  }

  private heldInFleet(info: UrlInfo, url: URL): string | null {
    return this.parts.isFleet() && info.family ? this.parts.families.holdReason(info, url) : null;
  }

  private skipReason(info: UrlInfo, url: URL): string | null {
    const { maxUrlLength, maxDepth, maxRedirects, maxSitemapDepth, requisites } = this.settings;
    if (info.url.length > maxUrlLength) return `Longer than the limit of ${maxUrlLength} characters (maxUrlLength)`;
    if (info.kind === 'sitemap' && info.hops > maxSitemapDepth) {
      return `Sitemap indexes nest deeper than the limit of ${maxSitemapDepth} (maxSitemapDepth)`;
    }
    if (info.kind === 'requisite' && !requisites) return 'Requisites are switched off';
    if (info.kind === 'requisite' && info.hops > Math.max(10, maxRedirects)) return 'Requisites nest too deeply';
    if (url.hash && this.rendersNever(url)) return 'A route needs a browser, and render is "never"';
    if (info.isSeed) return this.exclusionOf(info);
    const outside = info.kind === 'page' ? this.scope.excludes(url) : null;
    const asPageOf =
      (info.kind === 'page' || info.kind === 'link') && info.hops === 0 ? this.readerOf(info.target) : undefined;
    const reason = outside ?? this.exclusionOf(info) ?? this.harmOf(info) ?? harmReason(url, undefined, asPageOf);
    if (info.kind !== 'page') return reason;
    if (reason) return reason;
    const included = firstMatch(this.include, info.url);
    if (included instanceof UsageError) return UNDECIDED_PREFIX + included.message;
    if (this.include.length > 0 && !included) return 'Matches no include pattern';
    return info.depth > (maxDepth ?? Infinity) ? `Deeper than the limit of ${maxDepth} (maxDepth)` : null;
  }

  private trapReason(info: UrlInfo, url: URL, referrer: string | null): string | null {
    const source = url.hash && referrer ? routeAsPath(new URL(referrer)).href : referrer;
    const mayBeTrap = this.settings.holdTraps && !info.isSeed && info.kind !== 'link';
    const trap = mayBeTrap ? this.traps.check(routeAsPath(url), source) : null;
    if (!trap) return null;
    this.parts.onTrap(trap);
    this.trapped.set(info.url, info.depth);
    return TRAP_PREFIX + trap.reason;
  }

  private byRobots(info: UrlInfo, url: URL, nowMs: number, into: NewUrl[]): AdmissionResult {
    const { origin } = url;
    const rules = this.robots.rulesFor(origin, nowMs);
    if (this.ignoresRobots(info.target)) {
      // It is still the place where a site names its sitemaps.
      if (this.settings.sitemaps && info.isSeed && !rules) this.requestRobots(origin, into);
      return { state: 'queued', reason: null };
    }
    if (rules) {
      const line = rules.forbids(url);
      return line === null
        ? { state: 'queued', reason: null }
        : { state: 'skipped', reason: `robots.txt says "${line}"` };
    }
    const closure = this.robots.givenUp.get(origin);
    if (closure && !info.isSeed && (info.kind === 'requisite' || info.kind === 'link' || closure.state === 'skipped'))
      return closure;
    this.requestRobots(origin, into);
    return { state: 'waiting', reason: WAITING_REASON };
  }

  private requestRobots(origin: string, into: NewUrl[]): void {
    if (this.robots.claimRequest(origin)) into.push(this.robotsRequest(origin, `${origin}/robots.txt`, 0, null));
  }
}
