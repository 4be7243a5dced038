// Which cookies are kept, so that no link changes what later pages contain. docs/crawling.md states the rule.

import QuickLRU from 'quick-lru';
import { Cookie } from 'tough-cookie';
import type { HttpHead } from '../archive/http-head.ts';
import { resolveUrl } from '../inspect/links/url.ts';
import { headerValue } from '../protocol/headers.ts';
import type { UrlKind } from '../protocol/url.ts';
import * as signs from './cookie-signs.ts';
import { Cookies } from './cookies.ts';

const MAX_REMEMBERED = 1000;
const MAX_OFFERS = 20;
const MAX_ROUND_HOPS = 10;

export interface Visit {
  url: string;
  purpose: UrlKind;
  parent?: string | null;
  isSeed?: boolean;
  login?: LoginStep;
}

/** Marks a request as a step of signing in to a target, on whichever host. */
export interface LoginStep {
  target: string;
  /** It keeps every cookie, and is the login's alone, so that no page in flight can disturb it. A browser has its own. */
  cookies?: Cookies;
}

/** A Set-Cookie line, and the URL that sent it. */
interface Offer extends signs.Pair {
  line: string;
  url: string;
  deletes: boolean;
}

function offerOf(line: string, url: string): Offer[] {
  const cookie = Cookie.parse(line, { loose: true });
  if (!cookie) return [];
  return [
    { key: cookie.key, value: cookie.value, line, url, deletes: (cookie.expiryTime() ?? Infinity) <= Date.now() },
  ];
}

export function pairsOf(header: string): signs.Pair[] {
  return (header ? header.split('; ') : []).map((pair) => {
    const at = pair.indexOf('=');
    return { key: pair.slice(0, Math.max(at, 0)), value: pair.slice(at + 1) };
  });
}

/** `over` replaces the pairs of the same name. */
export function overlaid(pairs: signs.Pair[], over: signs.Pair[]): signs.Pair[] {
  return [...pairs.filter(({ key }) => !over.some((pair) => pair.key === key)), ...over];
}

export const headerOf = (pairs: signs.Pair[]): string =>
  pairs.map(({ key, value }) => (key ? `${key}=${value}` : value)).join('; ');

const recent = <Value>(): QuickLRU<string, Value> => new QuickLRU({ maxSize: MAX_REMEMBERED });

/** One visitor's cookies. What it does not keep it remembers for a while, in case the site turns out to insist. */
export class GuardedJar {
  /** By URL: where it redirects to, and the cookies that it set. */
  private readonly redirects = recent<{ to: string; offers: Offer[] }>();
  /** By host: the latest cookies that were not kept, preferences apart. */
  private readonly spares = recent<Offer[]>();
  /** By URL: cookies for that URL alone. After a 403 they are on trial, and are kept if they help. */
  private readonly loans = recent<{ offers: Offer[]; isTrial: boolean }>();
  /** The host and name of each cookie that a site has insisted on. */
  private readonly needed = recent<true>();

  /** `own`: the user's cookies, from the file and the header. `isFresh`: it has missed the seed, as a sticky session may. */
  constructor(
    readonly cookies: Cookies,
    private readonly own: { fromFile: signs.Pair[]; fromHeader: signs.Pair[] } = { fromFile: [], fromHeader: [] },
    private isFresh = false,
  ) {}

  headerFor(visit: Visit): string {
    const [header, loan] = [this.cookies.headerFor(visit.url), this.loans.get(visit.url)];
    if (!header && !loan) return '';
    const url = new URL(visit.url);
    const hidesSession = !loan?.isTrial && this.hidesSession(visit, url);
    if (!loan && !hidesSession) return header;
    const lent = new Cookies();
    for (const offer of loan?.offers ?? []) lent.set(offer.line, offer.url);
    const pairs = pairsOf(header).filter((pair) => !hidesSession || !signs.isToken(pair) || this.isNeeded(url, pair));
    return headerOf(overlaid(pairs, pairsOf(lent.headerFor(visit.url))));
  }

  /**
   * Call with the response's head, so that a renewed token goes with the very next request. Returns the cookies that it
   * set, kept or not.
   */
  receive(visit: Visit, sent: string, { status, headers }: HttpHead, lines: string[]): Offer[] {
    if (lines.length === 0) return [];
    const url = new URL(visit.url);
    const offers = lines.flatMap((line) => offerOf(line, visit.url));
    const [held, wasSent] = [this.heldFor(visit.url), new Set(pairsOf(sent).map(({ key }) => key))];
    const location = status >= 300 && status < 400 ? headerValue(headers, 'location') : undefined;
    const bounces = location !== undefined && resolveUrl(location, visit.url) === visit.parent;
    const isSwitch = visit.purpose === 'page' && signs.isSwitch(url);
    const chooses = isSwitch || bounces || offers.some((offer) => !signs.isToken(offer) && signs.asksFor(url, offer));
    // No link leads to robots.txt, or to a setter that the site itself has sent us to.
    const isSetter = location !== undefined && this.redirects.get(visit.parent ?? '')?.to === visit.url;
    const mayAddAny = visit.purpose === 'robots' || isSetter || this.isFresh;
    const mayEndSession = bounces || signs.isAboutSession(url) || offers.some((offer) => this.signsOut(offer));
    const isServed = location === undefined ? status !== 401 && status !== 403 : status === 301 || status === 308;
    if (visit.purpose === 'page' && status === 200 && !chooses) this.isFresh = false;

    const isHarmless = (offer: Offer): boolean =>
      !offer.deletes && !signs.isPreference(offer) && !signs.isSignedOut(offer) && !signs.asksFor(url, offer);
    const mayKeep = (offer: Offer): boolean => {
      const before = held.get(offer.key);
      if (visit.isSeed && !this.isOwn(offer)) return true;
      if (offer.value === before) return !offer.deletes;
      if (!isHarmless(offer)) return false;
      const isToken = signs.isToken(offer) || this.isNeeded(url, offer);
      if (before === undefined) return !chooses && (isToken || mayAddAny);
      // One that was not sent would replace a session that the site has merely not seen.
      const renews = isToken && wasSent.has(offer.key) && signs.mayRenew(before, offer.value);
      const mayHoldChoice = chooses && !signs.isMereId(before, offer.value);
      return renews && (visit.isSeed || (isServed && !mayEndSession && !mayHoldChoice));
    };
    // A trial may end at a login wall that passes for a page, so it risks the user's cookie only if the site rotates it.
    const mayTry = (offer: Offer): boolean =>
      isHarmless(offer) && (!this.isOwn(offer) || (!mayEndSession && !this.isOwn(offer, held.get(offer.key))));
    // A session that was opened for a switch holds the choice, and must never come into use.
    const isThrowaway = this.hidesSession(visit, url) && sent !== this.cookies.headerFor(visit.url);
    for (const offer of offers) {
      if (mayKeep(offer)) this.keep(offer);
      else if (!isThrowaway && mayTry(offer))
        this.spares.set(url.hostname, [...this.sparesBut(offer, url.hostname), offer].slice(-MAX_OFFERS));
    }
    return offers;
  }

  /** Call once the response is inspected. True if it was a 403 that the cookies held back may overcome. */
  conclude(visit: Visit, offers: Offer[], redirectTo: string | null, isRefused: boolean, isOk: boolean): boolean {
    const loan = this.loans.get(visit.url);
    if (loan && (isOk || redirectTo !== null)) this.loans.delete(visit.url);
    if (redirectTo === null) this.redirects.delete(visit.url);
    else this.followRedirect(visit, offers.slice(-MAX_OFFERS), redirectTo);
    if (!isRefused && !(loan?.isTrial && isOk)) return false;
    const url = new URL(visit.url);
    const spares = this.spares.get(url.hostname) ?? [];
    if (!isRefused) {
      // One that is no longer spare has been overtaken by a newer value.
      for (const offer of loan?.offers ?? []) if (spares.includes(offer)) this.insist(offer, url);
      return false;
    }
    if (spares.length === 0 && this.headerFor(visit) === this.cookies.headerFor(visit.url)) return false;
    // A refusal that sets cookies has said which ones it wants.
    const wanted = spares.filter(({ key }) => offers.some((offer) => offer.key === key));
    this.loans.set(visit.url, { offers: wanted.length > 0 ? wanted : spares, isTrial: true });
    return !loan?.isTrial;
  }

  /** A redirect that leads back to where it began is a gate, which opens only to the cookies set on the way. */
  private followRedirect(visit: Visit, offers: Offer[], to: string): void {
    this.redirects.set(visit.url, { to, offers });
    const round: Offer[] = [];
    let step = this.redirects.get(to);
    let isGate = to === visit.url;
    for (let hop = 0; step && !isGate && hop < MAX_ROUND_HOPS; hop++) {
      round.push(...step.offers);
      isGate = step.to === visit.url;
      step = this.redirects.get(step.to);
    }
    const onTheWay = [...(isGate ? round : []), ...offers].filter((offer) => !this.signsOut(offer));
    if (onTheWay.length === 0) return;
    const [from, destination] = [new URL(visit.url), new URL(to)];
    if (!isGate) {
      // As in /a?cookieSet=1 or /check?next=/a, which lead back if they get the cookie, and else to an error.
      const mentions = [...destination.searchParams.values()].some((value) => value.includes(from.pathname));
      const extendsIt = destination.pathname === from.pathname && destination.search.length > from.search.length;
      const checks = (mentions || extendsIt) && !signs.isSwitch(from);
      if (checks) this.loans.set(to, { offers: onTheWay.filter((one) => !signs.asksFor(from, one)), isTrial: false });
      return;
    }
    const held = this.heldFor(to);
    const isChoice = (offer: Offer): boolean =>
      signs.asksFor(destination, offer) ||
      (signs.isPreference(offer) && (held.has(offer.key) || signs.isSwitch(destination))) ||
      (signs.isSwitch(destination) && held.has(offer.key));
    for (const offer of onTheWay) if (!isChoice(offer)) this.insist(offer, destination);
    this.loans.set(to, { offers: onTheWay.filter(isChoice), isTrial: false });
  }

  /**
   * A switch goes without the site's session, in which the server may store the choice. The user's has to go along,
   * since the answer would be a login wall.
   */
  private hidesSession({ purpose, isSeed }: Visit, url: URL): boolean {
    const isSignedIn = this.own.fromFile.length + this.own.fromHeader.length > 0;
    return purpose === 'page' && !isSeed && !isSignedIn && signs.isSwitch(url);
  }

  private insist(offer: Offer, { hostname }: URL): void {
    this.needed.set(`${hostname} ${offer.key}`, true);
    this.keep(offer);
  }

  private sparesBut({ key }: Offer, host: string): Offer[] {
    return this.spares.get(host)?.filter((spare) => spare.key !== key) ?? [];
  }

  private keep(offer: Offer): void {
    const { key, value, line, url } = offer;
    const host = new URL(url).hostname;
    if (this.spares.has(host)) this.spares.set(host, this.sparesBut(offer, host));
    // A copy in the jar would be stored, and be sent over plain http where the header is not.
    const isEcho = this.own.fromHeader.some((pair) => pair.key === key && pair.value === value);
    if (!isEcho || this.heldFor(url).get(key) !== value) this.cookies.set(line, url);
  }

  private heldFor(url: string): Map<string, string> {
    const pairs = overlaid(this.own.fromHeader, pairsOf(this.cookies.headerFor(url)));
    return new Map(pairs.map(({ key, value }) => [key, value]));
  }

  /** With `value`, whether the user gave that very value. */
  private isOwn({ key }: signs.Pair, value?: string): boolean {
    const matches = (pair: signs.Pair): boolean => pair.key === key && (value ?? pair.value) === pair.value;
    return this.own.fromFile.some(matches) || this.own.fromHeader.some(matches);
  }

  private signsOut(offer: Offer): boolean {
    return this.isOwn(offer) && (offer.deletes || signs.isSignedOut(offer));
  }

  private isNeeded({ hostname }: URL, { key }: signs.Pair): boolean {
    return this.needed.has(`${hostname} ${key}`);
  }
}

/** One request's dealings with a jar. */
export class CookieExchange {
  private jar: GuardedJar | null = null;
  private sent = '';
  private readonly lines: string[] = [];
  private offers: Offer[] = [];

  constructor(readonly visit: Visit) {}

  /** Returns the Cookie header: the jar's, over the user's `given`. */
  open(jar: GuardedJar, given: signs.Pair[]): string {
    const { login, url } = this.visit;
    const header = login ? (login.cookies?.headerFor(url) ?? '') : jar.headerFor(this.visit);
    this.jar = login ? null : jar;
    this.sent = given.length > 0 ? headerOf(overlaid(given, pairsOf(header))) : header;
    return this.sent;
  }

  /** Notes a Set-Cookie line, which `receive` then judges. */
  set(line: string, url: string): void {
    this.visit.login?.cookies?.set(line, url);
    this.lines.push(line);
  }

  /** What a redirect to this URL would be sent. */
  headerFor(url: string): string {
    return this.jar?.headerFor({ ...this.visit, url }) ?? '';
  }

  receive(head: HttpHead): void {
    this.offers = this.jar?.receive(this.visit, this.sent, head, this.lines) ?? [];
  }

  conclude(redirectTo: string | null, isRefused: boolean, isOk: boolean): boolean {
    return this.jar?.conclude(this.visit, this.offers, redirectTo, isRefused, isOk) ?? false;
  }
}
