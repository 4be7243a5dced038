// Keeps a run signed in: before a target's first page, and again when its session lapses. docs/login.md has the rules.

import QuickLRU from 'quick-lru';
import type { SendRequest } from '../../browser/login-requests.ts';
import type { Attempt } from '../../capture/request.ts';
import type { Lease } from '../../frontier/frontier.ts';
import { isLoginUrl } from '../../inspect/stand-ins.ts';
import { messageOf } from '../../protocol/errors.ts';
import { LOGIN_FAILED } from '../../protocol/families.ts';
import { plural } from '../../protocol/format.ts';
import { overrideOf } from '../../settings/resolve.ts';
import { passwordOf } from '../../settings/secrets.ts';
import { SessionFile } from '../../settings/site-sessions.ts';
import type { CookieJars } from '../../transport/cookie-jars.ts';
import { Sessions } from '../../transport/sessions.ts';
import { isSideView } from '../commit/login-walls.ts';
import type { Fetched } from '../commit/outcomes.ts';
import { sendBack } from '../fetch-again.ts';
import { type Run, setParked } from '../run.ts';
import type { Login } from './sign-in.ts';
import { SIGN_OUT_URL, type Witness } from './standing.ts';

/** A check is due at this weight of doubts. It starts at 1, and doubles with each false alarm. */
const MAX_CHECK_WEIGHT = 64;
const WALL_WEIGHT = 8;
const MAX_FRUITLESS_LOGINS = 3;
/** A page that is no wall may itself be what ends the session, so it is given up on sooner. */
const MAX_RETURNS = { wall: 5, other: 2 };

/** An answer that may have come without the session. */
interface Doubt {
  isWall: boolean;
  /** It is a good page that does not offer to sign in. */
  looksFine: boolean;
  seenAtMs: number;
}

/** One target's login with one name and password. */
class Account {
  state: 'due' | 'signing-in' | 'signed-in' | 'failed' = 'due';
  /** The check or login that is under way. */
  work: Promise<void> | null = null;
  signedInAtMs = 0;
  isSure = false;
  witness: Witness | null = null;
  /** Its pages offer to sign out, so each one proves the session or casts doubt on it. */
  showsSignOut = false;
  invitesVisitors = false;
  /** By URL, since the last proof of the session. */
  readonly doubts = new Map<string, Doubt>();
  doubtWeight = 0;
  checkAtWeight = 1;
  /** Since a page last came with the session. */
  fruitlessLogins = 0;
  /** Without a witness only a login tells a lapse from a closed page, so each such login waits for more walls. */
  wallsForBlindLogin = 1;
  wallsSinceLogin = 0;
  readonly returns = new QuickLRU<string, { count: number; wasWall: boolean }>({ maxSize: 10_000 });

  constructor(
    readonly url: string,
    readonly user: string,
    readonly password: string,
  ) {}
}

export interface LoginHost {
  send: SendRequest;
  /** The run does not end by itself before this has. */
  keepAliveFor(work: Promise<void>): Promise<void>;
  wake(targets: string[]): void;
  fail(error: unknown): void;
  jars: CookieJars;
}

export class Logins {
  readonly sessions: Sessions;
  private readonly stopping = new AbortController();
  private readonly warned = new Set<string>();
  private readonly accounts = new Map<string, Account>();

  constructor(
    private readonly run: Run,
    private readonly host: LoginHost,
  ) {
    this.sessions = new Sessions(
      () => run.settings.current,
      (url) => run.queues.targetOf(url),
    );
    this.load();
  }

  /** Takes up the sessions that the user has opened by hand, and gives a corrected name or password its try. */
  load(): void {
    const { collection, secrets, settings, log } = this.run;
    const byHand = Object.entries(settings.current.targets).filter(([, own]) => own.loginUrl && !own.loginUser);
    const stored =
      byHand.length > 0 && new SessionFile(collection.dir, secrets, (text) => log.note('warning', text)).read();
    for (const [target, { loginUrl }] of byHand) {
      const session = stored && (stored.get(target) ?? [...stored.values()].find(({ url }) => url === loginUrl));
      if (session && session.openedAtMs !== this.sessions.get(target)?.openedAtMs) this.sessions.set(target, session);
      if (!session && !this.warned.has(target))
        log.note('warning', 'Its stored session is gone, so it is crawled as a visitor. Sign in again.', target);
      this.warned.add(target);
    }
    for (const [target, account] of [...this.accounts])
      if (account.state === 'failed' && this.accountOf(target) !== account) setParked(this.run, target, false);
  }

  /** Queues the doubts that a stop has left unchecked, and stores what sites have renewed in the sessions opened by hand. */
  close(): void {
    for (const [target, account] of this.accounts) {
      const unchecked = account.doubtWeight > 0 ? takeDoubts(account) : [];
      this.fetchAgain(
        target,
        account,
        unchecked.filter(([, { looksFine }]) => !looksFine || account.showsSignOut),
      );
    }
    const { collection, secrets, settings } = this.run;
    for (const [target, { loginUser }] of Object.entries(settings.current.targets)) {
      const [session, renewed] = [this.sessions.get(target), this.host.jars.setFor(target)];
      if (!session || loginUser) continue;
      const cookies = new Map(
        [...session.cookies, ...renewed].map((one) => [`${one.domain} ${one.path} ${one.key}`, one]),
      );
      const { digest: _, ...before } = session;
      new SessionFile(collection.dir, secrets).save(target, { ...before, cookies: [...cookies.values()] });
    }
  }

  stop(): void {
    this.stopping.abort();
  }

  /** Whether this has to wait for `signInFor`. robots.txt comes first, since its Crawl-delay binds the login too. */
  isDue({ target, kind, reread }: Lease): boolean {
    const account = kind === 'robots' || reread ? null : this.accountOf(target);
    return account !== null && account.state !== 'signed-in';
  }

  /** Resolves once the target is signed in or parked, with the result that puts the lease back in its queue. */
  async signInFor(lease: Lease): Promise<Fetched> {
    const { target } = lease;
    const account = this.accountOf(target);
    // Only the user's unparking, or a resume, earns a refused password another try.
    if (account && account.state !== 'signed-in' && !this.isParked(target))
      await this.start(target, account, () => this.renew(target, account));
    return { lease, result: { type: 'unsent', failure: null, canRepeat: false } };
  }

  /** Call with each answer once it is committed. Without a lease, it is one that a rendered page asked for. */
  learn({ result, lease, rendered }: Fetched): void {
    if (result.type !== 'attempt' || this.accounts.size === 0) return;
    const { request, status, inspection, capture } = result;
    if (request.purpose === 'robots' || request.purpose === 'probe') return;
    const url = lease?.url ?? request.parent;
    const target = lease?.target ?? (url && this.run.queues.targetOf(url));
    const account = target && this.accounts.get(target);
    if (!url || !target || !account || (!lease && status !== 401)) return;
    const isWall = lease ? inspection?.standIn === 'login-wall' && !isSideView(lease) && lease.hops === 0 : true;
    const sentAtMs = capture?.row.timeMs ?? Date.now();
    if (rendered?.digest && result.verdict === 'ok') {
      // An app may offer to sign out long after its token has expired, so only a page that was closed before tells.
      if (account.returns.get(url)?.wasWall && !account.doubts.has(url)) account.wallsForBlindLogin = 1;
      // Its scripts would have been told 401.
      if (!account.witness) return;
    } else if (lease && this.isProof(account, lease, result)) {
      this.prove(account, url, sentAtMs);
      return;
    }
    if (!isWall && !mayLackSession(result)) return;
    if (result.verdict === 'ok' && !account.showsSignOut) account.fruitlessLogins = 0;
    const doubt = {
      isWall,
      looksFine: result.verdict === 'ok' && !offersSignIn(result, account),
      seenAtMs: Date.now(),
    };
    if (account.state === 'signed-in' && sentAtMs < account.signedInAtMs) {
      this.fetchAgain(target, account, [[url, doubt]]);
      return;
    }
    if (!account.doubts.has(url)) {
      account.doubtWeight += isWall ? WALL_WEIGHT : 1;
      if (isWall) account.wallsSinceLogin++;
    }
    if (isWall || !account.doubts.has(url)) account.doubts.set(url, doubt);
    if (account.state === 'failed') this.fetchAgain(target, account, takeDoubts(account));
    else if (account.doubtWeight >= account.checkAtWeight) this.startCheck(target, account);
  }

  /** Checks the session now, and renews it if it has lapsed. False if that leaves the target signed out. */
  async confirm(target: string): Promise<boolean> {
    const account = this.accounts.get(target);
    if (!account) return true;
    const { signedInAtMs } = account;
    // A check that is under way may have been answered before the lapse.
    await account.work;
    if (this.stopping.signal.aborted || this.isParked(target)) return false;
    if (account.state === 'signed-in' && account.signedInAtMs === signedInAtMs)
      await this.start(target, account, () => this.check(target, account));
    return account.state === 'signed-in' && !this.stopping.signal.aborted;
  }

  /** For when the queues are empty. True if some doubts have yet to be checked, which is now under way. */
  settle(): boolean {
    return [...this.accounts].filter(([target, account]) => this.startCheck(target, account)).length > 0;
  }

  private accountOf(target: string): Account | null {
    const own = overrideOf(this.run.settings.current, target);
    if (!own.loginUrl || !own.loginUser) {
      this.accounts.delete(target);
      return null;
    }
    const [known, password] = [this.accounts.get(target), this.run.secrets.fill(passwordOf(own))];
    if (known?.url !== own.loginUrl || known.user !== own.loginUser || known.password !== password)
      this.accounts.set(target, new Account(own.loginUrl, own.loginUser, password));
    return this.accounts.get(target) as Account;
  }

  private loginFor(target: string, { url, user, password }: Account): Login {
    const { signal } = this.stopping;
    const send: SendRequest = (request) => this.host.send({ waitSignal: signal, ...request });
    const warn = (text: string): void => this.run.log.note('warning', text, target);
    return { target, url, user, password, settings: this.run.settings.current, send, signal, warn };
  }

  private isParked(target: string): boolean {
    return this.run.limiter.view(target, this.run.clock.nowMs()).state === 'parked';
  }

  private isProof(account: Account, { url, kind }: Lease, attempt: Attempt): boolean {
    const { verdict, inspection } = attempt;
    if (kind !== 'page' || verdict !== 'ok' || !inspection?.signs || inspection.signs.hasPasswordField) return false;
    const offersSignOut =
      [...inspection.signs.links.values()].includes('sign-out') ||
      inspection.links.pages.some((link) => SIGN_OUT_URL.test(link));
    // Where the login page offers it too, the witness says so by not counting it.
    const counts = offersSignOut && account.witness?.standing.offersSignOut !== false;
    const hasOpened = account.returns.get(url)?.wasWall === true;
    if (!counts && !hasOpened) return false;
    account.showsSignOut ||= counts;
    if (!account.witness || (!counts && !account.witness.standing.offersSignOut))
      account.witness = {
        url,
        isPrivate: hasOpened,
        standing: { offersSignOut: counts, showsUser: false, offersSignIn: offersSignIn(attempt, account) },
      };
    return true;
  }

  /** The session held for a request that was sent at this time, and so for all that was answered before. */
  private prove(account: Account, url: string, sentAtMs: number): void {
    if (sentAtMs < account.signedInAtMs) return;
    Object.assign(account, { isSure: true, fruitlessLogins: 0, wallsForBlindLogin: 1 });
    account.doubts.delete(url);
    takeDoubts(account, sentAtMs);
  }

  private start(target: string, account: Account, work: () => Promise<void>): Promise<void> {
    account.work ??= this.host.keepAliveFor(
      work()
        .catch(this.host.fail)
        .finally(() => {
          account.work = null;
          this.host.wake([target]);
        }),
    );
    return account.work;
  }

  private startCheck(target: string, account: Account): boolean {
    const { state, work, doubtWeight } = account;
    if (state !== 'signed-in' || work || this.stopping.signal.aborted || doubtWeight === 0 || this.isParked(target))
      return false;
    void this.start(target, account, () => this.check(target, account));
    return true;
  }

  private async check(target: string, account: Account): Promise<void> {
    const { checkSession } = await import('./sign-in.ts');
    const [{ witness }, startedAtMs] = [account, Date.now() + 1];
    const checked = witness && (await checkSession(witness, this.loginFor(target, account)).catch(() => null));
    if (this.stopping.signal.aborted) return;
    const found = checked?.session ?? 'unknown';
    account.invitesVisitors ||= checked?.invitesVisitors ?? false;
    const isBlindDue = found === 'unknown' && account.wallsSinceLogin >= account.wallsForBlindLogin;
    if (account.isSure && (found === 'lapsed' || isBlindDue)) {
      if (isBlindDue) account.wallsForBlindLogin *= 4;
      else account.fruitlessLogins++;
      account.checkAtWeight = 1;
      return this.renew(target, account);
    }
    if (found === 'holds') account.fruitlessLogins = 0;
    account.checkAtWeight = Math.min(MAX_CHECK_WEIGHT, account.checkAtWeight * 2);
    // Walls that nothing has explained wait for the next login.
    takeDoubts(account, startedAtMs, found === 'unknown');
  }

  private async renew(target: string, account: Account): Promise<void> {
    const { log, queues } = this.run;
    const login = this.loginFor(target, account);
    const isAgain = account.state === 'signed-in';
    account.state = 'signing-in';
    this.sessions.redactor.addPassword(login.password);
    try {
      if (account.fruitlessLogins > MAX_FRUITLESS_LOGINS)
        throw new Error(
          `the session has ended ${MAX_FRUITLESS_LOGINS} times in a row before any page came with it. Exclude the page that ends it, and resume`,
        );
      const { session, witness, isSure } = await (await import('./sign-in.ts')).signIn(login);
      this.sessions.set(target, session);
      const isOwn = witness !== null && queues.targetOf(witness.url) === target;
      if (!isAgain || !account.witness) account.witness = isOwn ? witness : null;
      Object.assign(account, { state: 'signed-in', signedInAtMs: Date.now(), isSure, wallsSinceLogin: 0 });
      // Its newest capture is the one that showed the lapse.
      const checked =
        isAgain && account.witness?.url !== witness?.url && queues.localFrontier.table.find(account.witness?.url ?? '');
      if (checked && checked.state === 'done' && !queues.membership) sendBack(this.run, checked, {});
      const count = this.fetchAgain(target, account, takeDoubts(account));
      const again = `The session lapsed. Signed in again as ${login.user}, with ${plural(count, 'URL')} to fetch again.`;
      const first = isSure
        ? `Signed in as ${login.user}.`
        : `Sent the login of ${login.user}. The site does not show whether it took it.`;
      log.note(isSure ? 'user' : 'warning', isAgain ? again : first, target);
    } catch (error) {
      this.fetchAgain(target, account, takeDoubts(account));
      // The user has stopped the run or parked the target, which is no fault of the login's.
      const isInterrupted = this.stopping.signal.aborted || this.isParked(target);
      Object.assign(account, { state: isInterrupted ? 'due' : 'failed', fruitlessLogins: 0 });
      if (isInterrupted) return;
      const reason = `${LOGIN_FAILED}: ${this.sessions.redactor.scrub(messageOf(error))}`;
      setParked(this.run, target, true, reason);
      log.note('park', `Parked with its queue intact. ${reason}.`, target);
    }
  }

  /** Returns how many it has queued. A fleet's queues are in Redis, where a wall gets its one retry. */
  private fetchAgain(target: string, account: Account, doubts: [string, Doubt][]): number {
    const { queues, collection } = this.run;
    if (queues.membership || doubts.length === 0) return 0;
    const queued = collection.db.transaction(() =>
      doubts.filter(([url, { isWall, looksFine }]) => {
        if (looksFine && account.invitesVisitors && !account.showsSignOut) return false;
        const [entry, count] = [queues.localFrontier.table.find(url), account.returns.get(url)?.count ?? 0];
        if (!entry || entry.state === 'skipped' || count >= MAX_RETURNS[isWall ? 'wall' : 'other']) return false;
        account.returns.set(url, { count: count + 1, wasWall: isWall && entry.state !== 'done' });
        sendBack(this.run, entry, {});
        return true;
      }),
    );
    this.host.wake([target]);
    return queued.length;
  }
}

function offersSignIn({ inspection }: Attempt, { url }: Account): boolean {
  const links = inspection?.links.pages ?? [];
  return Boolean(inspection?.signs?.hasPasswordField) || links.some((link) => link === url || isLoginUrl(link));
}

/** A site may send a visitor a shorter page, a redirect, a refusal or a "not found" in place of a member's page. */
function mayLackSession({ request, status, verdict, inspection }: Attempt): boolean {
  if (verdict === 'ok') return Boolean(inspection?.mime.includes('html'));
  return verdict === 'redirect' || (verdict === 'client-error' && (status !== 404 || request.purpose === 'page'));
}

/** Removes and returns those that were seen before a time. */
function takeDoubts(account: Account, beforeMs = Infinity, keepsWalls = false): [string, Doubt][] {
  const all = [...account.doubts];
  const earlier = ([, { seenAtMs }]: [string, Doubt]): boolean => seenAtMs < beforeMs;
  const taken = all.filter((entry) => earlier(entry) && !(keepsWalls && entry[1].isWall));
  for (const [url] of taken) account.doubts.delete(url);
  account.doubtWeight = all
    .filter((entry) => !earlier(entry))
    .reduce((sum, [, { isWall }]) => sum + (isWall ? WALL_WEIGHT : 1), 0);
  return taken;
}
