import { readFileSync } from 'node:fs';
import { createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import type { Permit } from '../pacing/limiter.ts';
import { messageOf, UsageError } from '../protocol/errors.ts';
import type { Settings } from '../protocol/settings.ts';
import { headerValues, type UrlKind } from '../protocol/words.ts';
import { overrideOf } from '../settings/resolve.ts';
import { PRODUCT_TOKEN, VERSION } from '../version.ts';
import { permittedAddresses, type SeedHosts } from './address-guard.ts';
import { Connection, IdleConnections } from './connections.ts';
import { Cookies } from './cookies.ts';
import { dial } from './dial.ts';
import { type Exchange, type ExchangeRequest, exchange } from './exchange.ts';
import { FetchError, toFetchError } from './fetch-error.ts';
import { type Lag, LagMeter } from './lag-meter.ts';
import type { Resolver } from './resolver.ts';

const PAGE_ACCEPT = 'text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8';

export interface FetchRequest extends Pick<ExchangeRequest, 'onHead' | 'signal'> {
  url: string;
  kind: UrlKind;
  /** More headers, as name and value in turn. */
  headers?: string[];
  /** A retry gets a new connection, so that it cannot fail for one that the server has silently dropped. */
  isRetry: boolean;
  /** Asked once connected: a hold or a pause may have begun since the permit was granted. */
  maySend(): Promise<boolean>;
}

export interface Fetched extends Exchange {
  startedAtMs: number;
  address: string | null;
  /** The server answered, or at least took a new connection, so the way to it is open. */
  wasReached: boolean;
  /** Time to first byte. */
  latencyMs: number | null;
  /** Our own thread was busy for so much of that time that it says little about the site. */
  latencySpoiled: boolean;
  roundTripMs?: number;
}

export function userAgentOf({ userAgent, contact }: Settings): string {
  const name = userAgent ?? `${PRODUCT_TOKEN}/${VERSION}`;
  return contact && !name.includes(contact) ? `${name} (+${contact})` : name;
}

export function trustContext(caFile: string | null): SecureContext | undefined {
  if (caFile === null) return undefined;
  let pem: string;
  try {
    pem = readFileSync(caFile, 'utf8');
  } catch (error) {
    throw new UsageError(`caFile: cannot read ${caFile} (${messageOf(error)}). Check the path.`);
  }
  if (!pem.includes('-----BEGIN CERTIFICATE-----')) {
    throw new UsageError(`caFile: ${caFile} holds no certificate. Save it in PEM format.`);
  }
  return createSecureContext({ ca: [...rootCertificates, pem] });
}

export class Fetcher {
  private readonly idle = new IdleConnections();
  private readonly lag = new LagMeter();
  private readonly cookies = new Cookies();
  private readonly secureContext: SecureContext | undefined;

  constructor(
    private readonly settings: () => Settings,
    private readonly resolver: Resolver,
    private readonly seedHosts: SeedHosts,
  ) {
    this.secureContext = trustContext(settings().caFile);
  }

  /** Null when nothing was sent because the permit had lapsed. Never rejects. */
  async fetch(permit: Permit, request: FetchRequest): Promise<Fetched | null> {
    const lag = this.lag.begin();
    try {
      const fetched = await this.attempt(permit, request, lag);
      // Sockets die while the machine sleeps. A refusal or a limit would be met again, asleep or not.
      if (fetched?.failure && !['private', 'permanent'].includes(fetched.failure.kind) && lag.hasSlept()) {
        fetched.failure = new FetchError('ours', 'This machine was asleep');
      }
      return fetched;
    } finally {
      this.lag.end();
    }
  }

  cookiesFor(url: string): string {
    return this.settings().cookies ? this.cookies.headerFor(url) : '';
  }

  close(): void {
    this.idle.closeAll();
  }

  private async attempt(permit: Permit, request: FetchRequest, lag: Lag): Promise<Fetched | null> {
    const url = new URL(request.url);
    const timing = { startedAtMs: Date.now(), latencyMs: null as number | null, latencySpoiled: false };
    let connection: Connection;
    try {
      const keptAlive = request.isRetry ? null : this.idle.take(url.origin);
      connection = keptAlive ?? (await this.connect(url, permit, request.signal));
    } catch (error) {
      const failure = request.signal.aborted ? new FetchError('ours', 'Stopped') : toFetchError(error);
      const nothing = { requestHead: Buffer.alloc(0), head: null, truncated: null, address: null };
      return { ...timing, ...nothing, failure, wasReached: false };
    }
    if (request.signal.aborted || !(await request.maySend())) {
      this.idle.put(connection);
      return null;
    }
    const [sentAtMs, lagBeforeMs] = [performance.now(), lag.totalMs()];
    const isNew = connection.requests === 0;
    const result = await exchange(connection, {
      url,
      headers: [...this.headersFor(request), ...(request.headers ?? [])],
      settings: this.settings(),
      signal: request.signal,
      onHead: (head, storedHead) => {
        timing.latencyMs = performance.now() - sentAtMs;
        timing.latencySpoiled = lag.totalMs() - lagBeforeMs > timing.latencyMs / 10;
        for (const cookie of headerValues(head.headers, 'set-cookie')) this.cookies.keep(cookie, request.url);
        return request.onHead(head, storedHead);
      },
    });
    if (!result.failure) this.idle.put(connection);
    const { address, roundTripMs } = connection;
    return { ...result, ...timing, address, roundTripMs, wasReached: isNew || result.head !== null };
  }

  private headersFor({ url, kind }: FetchRequest): string[] {
    const accept = kind === 'page' || kind === 'probe' ? PAGE_ACCEPT : '*/*';
    const headers = ['User-Agent', userAgentOf(this.settings()), 'Accept', accept, 'Accept-Encoding', 'gzip, br'];
    const cookies = this.cookiesFor(url);
    return cookies ? [...headers, 'Cookie', cookies] : headers;
  }

  private async connect(url: URL, permit: Permit, stopped: AbortSignal): Promise<Connection> {
    const settings = this.settings();
    const seconds = settings.connectTimeoutSeconds;
    const attempt = new AbortController();
    const giveUp = (): void => attempt.abort(new FetchError('timeout', `Timed out: no connection within ${seconds} s`));
    const timer = setTimeout(giveUp, seconds * 1000);
    stopped.addEventListener('abort', giveUp);
    try {
      const resolved = await new Promise<string[]>((resolve, reject) => {
        attempt.signal.addEventListener('abort', () => reject(attempt.signal.reason));
        this.resolver.resolve(url.hostname).then(resolve, reject);
      });
      const dialled = await dial({
        url,
        addresses: permittedAddresses(url.hostname, resolved, settings.allowPrivate, this.seedHosts),
        secureContext: this.secureContext,
        insecureTls: overrideOf(settings, permit.target).insecureTls ?? false,
        signal: attempt.signal,
      });
      const connection = new Connection(url.origin, dialled);
      this.idle.watch(connection);
      return connection;
    } finally {
      clearTimeout(timer);
      stopped.removeEventListener('abort', giveUp);
    }
  }
}
