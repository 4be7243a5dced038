import type { SerializedCookie } from 'tough-cookie';
import type { ExitSession, Permit } from '../pacing/limiter.ts';
import type { CookieJournal } from '../settings/cookie-journal.ts';
import type { FileCookie } from '../settings/cookies-file.ts';
import type { Pair } from './cookie-signs.ts';
import { Cookies } from './cookies.ts';
import { CookieExchange, GuardedJar, type Visit } from './guarded-jar.ts';

/** The user's cookies for one target. */
export interface SignIn {
  target: string;
  /** A digest of all the credentials. A jar serves only those that it was begun with. */
  digest: string;
  fromFile: FileCookie[];
  fromHeader: Pair[];
  /** Its cookies come from signing in, and serve every sticky session in turn. */
  isLogin?: boolean;
}

/** The target and digest are empty for the jar that all other targets share. */
type Entry = [target: string, digest: string, cookie: SerializedCookie];

const NOBODY: SignIn = { target: '', digest: '', fromFile: [], fromHeader: [] };

interface Jars {
  digest: string;
  lasting: GuardedJar;
  /** A sticky session ends with the process, and so its cookies are not stored. */
  bySession: WeakMap<ExitSession, GuardedJar>;
}

/** A run's jars, and their way into the journal and back. */
export class CookieJars {
  private readonly byTarget = new Map<string, Jars>();
  /** From the journal, for targets that have yet to be asked. */
  private readonly stored = new Map<string, Entry[]>();
  private readonly exchanges = new WeakMap<Permit, CookieExchange>();

  constructor(private readonly journal?: CookieJournal) {
    for (const entry of (journal?.read() ?? []) as Entry[]) {
      const entries = this.stored.get(entry[0]);
      if (entries?.[0]?.[1] === entry[1]) entries.push(entry);
      else this.stored.set(entry[0], [entry]);
    }
  }

  /** Says what the request that is about to be sent with this permit is for. */
  begin(permit: Permit, visit: Visit): CookieExchange {
    const exchange = new CookieExchange(visit);
    this.exchanges.set(permit, exchange);
    return exchange;
  }

  exchangeOf(permit: Permit, url: string): CookieExchange {
    return this.exchanges.get(permit) ?? new CookieExchange({ url, purpose: 'page' });
  }

  /** A signed-in target has a jar of its own, or a cookie set for the whole domain would carry its session elsewhere. */
  jarFor({ session }: Pick<Permit, 'session'>, signIn: SignIn = NOBODY): GuardedJar {
    const known = this.byTarget.get(signIn.target);
    const { lasting, bySession } = known?.digest === signIn.digest ? known : this.open(signIn);
    if (!session?.isSticky || signIn.isLogin) return lasting;
    if (!bySession.has(session)) bySession.set(session, new GuardedJar(new Cookies(signIn.fromFile), signIn, true));
    return bySession.get(session) as GuardedJar;
  }

  /** What sites have set in a signed-in target's jar. */
  setFor(target: string): FileCookie[] {
    return this.byTarget.get(target)?.lasting.cookies.all() ?? [];
  }

  private open(signIn: SignIn): Jars {
    const { target, digest } = signIn;
    const cookies = new Cookies(signIn.fromFile, (cookie) => {
      // A response to the former credentials may arrive after the new ones.
      if (this.byTarget.get(target) === jars) this.journal?.append([target, digest, cookie], () => this.entries());
    });
    const stored = this.stored.get(target) ?? [];
    const isRenewed = this.byTarget.has(target) || stored.some((entry) => entry[1] !== digest);
    for (const [, , cookie] of isRenewed ? [] : stored) cookies.restore(cookie);
    const jars: Jars = { digest, lasting: new GuardedJar(cookies, signIn), bySession: new WeakMap() };
    this.stored.delete(target);
    this.byTarget.set(target, jars);
    if (isRenewed) this.journal?.replace(this.entries());
    return jars;
  }

  private entries(): Entry[] {
    const inUse = [...this.byTarget].flatMap(([target, { digest, lasting }]) =>
      lasting.cookies.serialized().map((cookie): Entry => [target, digest, cookie]),
    );
    return [...[...this.stored.values()].flat(), ...inUse];
  }
}
