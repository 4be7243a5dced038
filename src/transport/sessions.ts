import { hash } from 'node:crypto';
import type { Settings } from '../protocol/settings.ts';
import { overrideOf } from '../settings/resolve.ts';
import type { OriginStorage, SiteSession } from '../settings/site-sessions.ts';
import type { Visit } from './guarded-jar.ts';
import { Redactor } from './redactor.ts';

/** The sessions that signing in has opened for a run's targets, and which requests they serve. */
export class Sessions {
  readonly redactor = new Redactor();
  private readonly byTarget = new Map<string, SiteSession & { digest: string }>();

  constructor(
    private readonly settings: () => Settings,
    private readonly targetOf: (url: string) => string,
  ) {}

  get(target: string): (SiteSession & { digest: string }) | undefined {
    return overrideOf(this.settings(), target).loginUrl ? this.byTarget.get(target) : undefined;
  }

  set(target: string, session: SiteSession): void {
    this.byTarget.set(target, { ...session, digest: hash('sha256', JSON.stringify(session), 'base64') });
    for (const cookie of session.cookies) this.redactor.learnCookie(cookie, target, true);
    for (const stored of Object.values(session.storage)) this.learn(stored, target);
  }

  learn({ local, session }: OriginStorage, target: string): void {
    for (const [key, value] of Object.entries({ ...local, ...session })) this.redactor.learnStored(key, value, target);
  }

  /** The target whose session a request belongs to. What a signed-in page loads from other hosts, such as its API, does too. */
  ownerOf(target: string, { purpose, parent, login }: Pick<Visit, 'purpose' | 'parent' | 'login'>): string | null {
    if (login) return login.target;
    if (this.byTarget.size === 0) return null;
    if (this.get(target)) return target;
    const ofPage = purpose === 'requisite' && parent ? this.targetOf(parent) : null;
    return ofPage !== null && this.get(ofPage) ? ofPage : null;
  }

  /** What a page of this origin is to find in its storage, if it is signed in. */
  storageFor(origin: string): OriginStorage | null {
    const own = this.get(this.targetOf(origin))?.storage[origin];
    return own ?? [...this.byTarget.keys()].map((target) => this.get(target)?.storage[origin]).find(Boolean) ?? null;
  }
}
