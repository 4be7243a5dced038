import { EventEmitter } from 'node:events';
import type { ListedCollection, WindowEvent } from '../src/protocol/desktop.ts';
import type { EngineCall, ThreadEvent } from '../src/protocol/engine-thread.ts';
import type { Input, Output, RawRequest, RequestName } from '../src/protocol/requests.ts';
import type { Notice } from '../src/protocol/watch.ts';
import { Thread } from '../src/system/threads.ts';
import type { SecretStore } from './secret-store.ts';

const BEGINS_CRAWL: string[] = [
  'start',
  'resume',
  'crawlAgain',
  'joinFleet',
  'signIn',
  'setWatch',
] satisfies RequestName[];
/** For the host's own requests. It never has a collection open. */
const OWN_SESSION = 0;

/** Runs the app's collections on a thread of their own, so that a busy crawl never freezes a window. */
export class EngineHost extends EventEmitter<{
  crawls: [];
  news: [title: string, text: string];
  watches: [];
  notice: [dir: string, notice: Notice];
}> {
  /** The app's own crawls, which leaves out fleets and other processes' crawls. `active` ones are not paused by the user. */
  crawls = { running: 0, active: 0 };
  /** The collections whose watch the app keeps. */
  watched: string[] = [];
  private readonly sessions = new Map<number, LocalSession>();
  private lastSessionId = OWN_SESSION;
  private readonly thread = new Thread<EngineCall, unknown>('engine', {
    onEvent: (event) => this.receive(event as ThreadEvent),
    onDeath: (message) => {
      for (const session of this.sessions.values()) session.receive({ type: 'engine-died', message });
      this.reopen().catch(() => {});
    },
  });
  private hasSecrets: Promise<unknown> | null = null;

  constructor(private readonly secrets: SecretStore) {
    super();
  }

  /** One window's view. */
  openSession(): LocalSession {
    const session = new LocalSession(this, ++this.lastSessionId);
    this.sessions.set(session.id, session);
    return session;
  }

  /** Its crawl goes on. */
  async endSession({ id }: LocalSession): Promise<void> {
    this.sessions.delete(id);
    await this.call({ type: 'end', session: id });
  }

  async call(call: EngineCall): Promise<unknown> {
    this.hasSecrets ??= this.provideSecrets();
    await this.hasSecrets;
    // The keychain may prompt, so it is asked only when there may be cookies to store.
    const mayCrawl = call.type === 'request' && BEGINS_CRAWL.includes(call.request.name);
    const result = await this.thread.call(mayCrawl ? { ...call, cookieKey: await this.secrets.cookieKey() } : call);
    // What the request has brought is stored by the time that it is answered.
    await this.secrets.all();
    return result;
  }

  list(recent: { dir: string; openedAtMs: number }[]): Promise<ListedCollection[]> {
    return this.call({ type: 'list', recent }) as Promise<ListedCollection[]>;
  }

  /** `others` may have a watch too. The keychain is asked only when one is known to, as that may prompt. */
  watch(watched: string[], others: string[] = []): void {
    const key = watched.length > 0 ? this.secrets.cookieKey() : Promise.resolve(undefined);
    key.then((cookieKey) => this.call({ type: 'watch', dirs: [...watched, ...others], cookieKey })).catch(() => {});
  }

  /** Stops the crawls cleanly first. */
  async close(): Promise<void> {
    await this.call({ type: 'close' }).catch(() => {});
    await this.thread.stop();
  }

  /** A new thread knows only the secrets that are stored now. */
  async restart(): Promise<void> {
    const dirs = this.openDirs();
    await this.close();
    await this.reopen(dirs);
  }

  private async provideSecrets(): Promise<void> {
    for (const [dir, values] of await this.secrets.byFolder()) {
      const request = { name: 'provideSecrets', input: { values, dir } };
      await this.thread.call({ type: 'request', session: OWN_SESSION, request });
    }
  }

  private receive(event: ThreadEvent): void {
    if (event.type === 'event') this.sessions.get(event.session)?.receive(event.event);
    else if (event.type === 'secrets') void this.secrets.keep(event.values, event.dir);
    else if (event.type === 'news') this.emit('news', event.title, event.text);
    else if (event.type === 'crawls') this.setCrawls(event.running, event.active);
    else if (event.type === 'notice') this.emit('notice', event.dir, event.notice);
    else if (event.type === 'watches') {
      this.watched = event.dirs;
      this.watch(event.dirs);
      this.emit('watches');
    }
  }

  private setCrawls(running: number, active: number): void {
    this.crawls = { running, active };
    this.emit('crawls');
  }

  private openDirs(): [LocalSession, string | null][] {
    return [...this.sessions.values()].map((session) => [session, session.dir]);
  }

  /** A new thread opens the windows' collections again, which repairs them and leaves them ready to resume. */
  private async reopen(dirs = this.openDirs()): Promise<void> {
    this.setCrawls(0, 0);
    this.hasSecrets = null;
    this.watch(this.watched);
    for (const [session] of dirs) session.dir = null;
    await Promise.all(
      dirs.map(([session, dir]) => (dir === null ? session.leave() : session.request('open', { dir }))),
    );
  }
}

/** The collection that one window has open on this machine. */
export class LocalSession extends EventEmitter<{ message: [WindowEvent] }> {
  /** Null for a fleet, and while nothing is open. */
  dir: string | null = null;

  constructor(
    readonly host: EngineHost,
    readonly id: number,
  ) {
    super();
  }

  handle({ name, input }: RawRequest): Promise<unknown> {
    return this.host.call({ type: 'request', session: this.id, request: { name, input } });
  }

  request<Name extends RequestName>(name: Name, input: Input<Name>): Promise<Output<Name>> {
    return this.handle({ name, input }) as Promise<Output<Name>>;
  }

  /** Shows nothing. Its crawl goes on. */
  async leave(): Promise<void> {
    await this.host.call({ type: 'leave', session: this.id });
  }

  receive(event: WindowEvent): void {
    if (event.type === 'snapshot') {
      const { collection, run } = event.snapshot;
      this.dir = run?.fleet ? null : (collection?.dir ?? null);
    }
    this.emit('message', event);
  }
}
