import { resolve } from 'node:path';
import { checkStoredBrowser } from '../browser/find-browser.ts';
import { UsageError } from '../protocol/errors.ts';
import type { Input, Output } from '../protocol/requests.ts';
import type { Config } from '../protocol/settings.ts';
import { mergeConfig } from '../settings/resolve.ts';
import { realFolder, type SecretsByCollection } from '../settings/secrets.ts';
import { parseLoginUrl, SessionFile, type SiteSession } from '../settings/site-sessions.ts';
import type { CollectionHandle } from './collection-handle.ts';
import type { EngineOptions } from './events.ts';
import { validateConfig, withEnvironment } from './validate-config.ts';

const CANCELLED = 'cancelled';

/** An engine's sign-ins by hand, one at a time, and where their sessions go. */
export class SignIns {
  private closer: AbortController | null = null;

  constructor(
    private readonly secrets: SecretsByCollection,
    /** By target: the sessions for a crawl that has no folder yet. */
    private readonly waiting: Map<string, SiteSession>,
    private readonly options: EngineOptions,
    private readonly inTurn: (command: () => Promise<unknown>) => Promise<unknown>,
  ) {}

  async open({ dir, ...input }: Input<'signIn'>, opened: CollectionHandle | null): Promise<Output<'signIn'>> {
    if (this.closer) throw new UsageError('A browser is already open for signing in. Close it first.');
    const url = parseLoginUrl(input.url, 'The login page');
    const collection =
      dir !== undefined && opened?.config && realFolder(opened.dir) === realFolder(dir) ? opened : null;
    if (collection && input.config?.browser === undefined)
      checkStoredBrowser(collection.config?.browser, collection.dir);
    // The browser has a limiter of its own, and two would give the site twice its pace.
    const wasCrawling = opened?.snapshot().run?.state === 'crawling';
    const closer = new AbortController();
    this.closer = closer;
    try {
      const secrets = (dir === undefined ? this.secrets.shared : this.secrets.of(dir)).child();
      const { config: given } = await validateConfig(mergeConfig(collection?.config ?? {}, input.config));
      const config = withEnvironment(secrets.extract(given), [url], secrets);
      if (wasCrawling) await opened?.pause();
      const { signInByHand } = await import('./sign-in-browser.ts');
      const byHand = { url, target: input.target, dir, config, secrets, finish: closer.signal };
      const signedIn = await signInByHand(byHand, this.options).catch((error: unknown) => {
        if (closer.signal.reason !== CANCELLED) throw error;
      });
      if (!signedIn || closer.signal.reason === CANCELLED) return null;
      const { target, session } = signedIn;
      if (dir === undefined) this.waiting.set(target, session);
      else this.store(dir, target, session);
      const login = { targets: { [target]: { loginUrl: url, loginUser: null, loginPassword: null } } };
      if (collection) await this.inTurn(() => collection.editConfig((before) => mergeConfig(before, login)));
      const stored = Object.values(session.storage).flatMap(({ local, session: ofTab }) =>
        Object.keys({ ...local, ...ofTab }),
      );
      return { target, url, cookies: session.cookies.length, storedValues: stored.length };
    } finally {
      this.closer = null;
      if (wasCrawling && opened?.snapshot().run?.state === 'paused') await opened.resume({});
    }
  }

  finish(keeps: boolean): void {
    this.closer?.abort(keeps ? 'done' : CANCELLED);
  }

  /** Call when a crawl is about to start, with the sessions that its config asks for. */
  keepFor(dir: string, { targets = {} }: Config): void {
    for (const [target, session] of this.waiting)
      if (targets[target]?.loginUrl === session.url) this.store(resolve(dir), target, session);
  }

  private store(dir: string, target: string, session: SiteSession): void {
    let problem = '';
    const file = new SessionFile(dir, this.secrets.of(dir), (text) => {
      problem = text;
    });
    file.save(target, session);
    if (!file.read().has(target)) throw new Error(`The session could not be stored. ${problem}`);
  }
}
