// What signing in leaves behind. It opens the account as a password does, and so is kept outside the collection.

import { UsageError } from '../protocol/errors.ts';
import { CookieJournal } from './cookie-journal.ts';
import { type FileCookie, isOfTarget } from './cookies-file.ts';
import { realFolder, type Secrets } from './secrets.ts';
import { parseSeedUrl } from './seed-url.ts';

/** One origin's localStorage and sessionStorage. */
export interface OriginStorage {
  local: Record<string, string>;
  session: Record<string, string>;
}

export interface SiteSession {
  /** Where signing in began. */
  url: string;
  openedAtMs: number;
  cookies: FileCookie[];
  /** By origin. */
  storage: Record<string, OriginStorage>;
}

/** As a seed is read, but with its fragment, since an app may have its form at a route. `name` is for the error. */
export function parseLoginUrl(text: string, name: string): string {
  const parsed = parseSeedUrl(text.replace(/#.*/s, ''));
  if ('problem' in parsed) throw new UsageError(`${name}: ${parsed.problem}`);
  return parsed.url + (/#\S+/.exec(text)?.[0] ?? '');
}

/** The sessions that the user has opened by hand for one collection, by target. */
export class SessionFile {
  private readonly journal: CookieJournal;

  constructor(dir: string, { cookieKey }: Pick<Secrets, 'cookieKey'>, warn: (message: string) => void = () => {}) {
    // Named apart from the runs' journals, each of which removes those before it.
    this.journal = new CookieJournal({ dir: `${realFolder(dir)}\nsessions`, run: 'sessions', key: cookieKey, warn });
  }

  read(): Map<string, SiteSession> {
    return new Map(this.journal.read() as [string, SiteSession][]);
  }

  save(target: string, session: SiteSession): void {
    this.journal.replace([...this.read().set(target, session)]);
  }

  /** Deletes the sessions on this host, or that were opened there. Returns their targets. */
  forget(host: string): string[] {
    const all = [...this.read()];
    const gone = all.filter(([target, { url }]) => isOfTarget(host, target) || new URL(url).hostname === host);
    if (gone.length === all.length) this.journal.remove();
    else this.journal.replace(all.filter((entry) => !gone.includes(entry)));
    return gone.map(([target]) => target);
  }
}
