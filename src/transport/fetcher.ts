import type { Permit } from '../pacing/limiter.ts';
import { type HeaderList, headerValue, headerValues } from '../protocol/headers.ts';
import type { Settings } from '../protocol/settings.ts';
import type { UrlKind } from '../protocol/url.ts';
import { userAgentOf } from '../settings/resolve.ts';
import { type HttpConnection, IdleConnections } from './connections.ts';
import { Connector, type ConnectorOptions } from './connector.ts';
import { type Exchange, type ExchangeRequest, exchange } from './exchange.ts';
import { FetchError, toFetchError } from './fetch-error.ts';
import { Identities, type Identity, type IdentityParts } from './identities.ts';
import { type Lag, LagMeter } from './lag-meter.ts';
import { redactHead } from './redaction.ts';

const PAGE_ACCEPT = 'text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8';

interface FetchRequest extends Pick<ExchangeRequest, 'onHead' | 'signal'> {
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
  /** The headers whose values are left out of the stored request, and of the stored response. */
  redacted?: { request: string[]; response: string[] };
  /** Null behind a proxy, which does not tell the site's. */
  address: string | null;
  /** The server answered, or at least took a new connection, so the way to it is open. */
  wasReached: boolean;
  /** Time to first byte. */
  latencyMs: number | null;
  /** Our own thread was busy for so much of that time that it says little about the site. */
  latencySpoiled: boolean;
  roundTripMs?: number;
}

export class Fetcher {
  readonly identities: Identities;
  private readonly idle = new IdleConnections();
  private readonly lag = new LagMeter();
  private readonly connector: Connector;
  private readonly settings: () => Settings;
  /** Exits by which a site has answered. */
  private readonly provenExits = new Set<string>();

  constructor(parts: ConnectorOptions & IdentityParts) {
    this.settings = parts.settings;
    this.connector = new Connector(parts);
    this.identities = new Identities(parts);
    this.identities.load();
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

  close(): void {
    this.idle.closeAll();
  }

  private async attempt(permit: Permit, request: FetchRequest, lag: Lag): Promise<Fetched | null> {
    const url = new URL(request.url);
    const { signal } = request;
    const route = this.connector.routeOf(permit, url.origin);
    if (!route) return null;
    const timing = { startedAtMs: Date.now(), latencyMs: null as number | null, latencySpoiled: false };
    let connection: HttpConnection;
    let identity: Identity;
    try {
      identity = this.identities.of(permit, url);
      const keptAlive = request.isRetry ? null : this.idle.take(route.key);
      connection = keptAlive ?? this.idle.watch(await this.connector.connect(url, permit, route, signal));
    } catch (error) {
      const failure = signal.aborted ? new FetchError('ours', 'Stopped') : toFetchError(error);
      const nothing = { requestHead: Buffer.alloc(0), head: null, truncated: null, address: null };
      return { ...timing, ...nothing, failure, wasReached: false };
    }
    // Asking Redis takes time, in which the server may have closed a connection that was idle.
    if (signal.aborted || !(await request.maySend()) || (connection.requests > 0 && !connection.wire.reusable)) {
      this.idle.put(connection);
      return null;
    }
    const [sentAtMs, lagBeforeMs] = [performance.now(), lag.totalMs()];
    const isNew = connection.requests === 0;
    const settings = this.settings();
    const redacted = {
      request: connection.forward?.hasCredentials ? ['Proxy-Authorization'] : [],
      response: [] as string[],
    };
    const result = await exchange(connection, {
      url,
      headers: [...this.headersFor(request, identity), ...(request.headers ?? [])],
      settings,
      signal,
      onHead: (head, storedHead) => {
        timing.latencyMs = performance.now() - sentAtMs;
        timing.latencySpoiled = lag.totalMs() - lagBeforeMs > timing.latencyMs / 10;
        this.provenExits.add(permit.exit);
        for (const cookie of settings.cookies ? headerValues(head.headers, 'set-cookie') : []) {
          identity.jar.set(cookie, request.url);
        }
        const { bytes, names } = redactHead(storedHead, identity.redactions);
        redacted.response = names;
        return request.onHead(head, bytes);
      },
    });
    const sent = redactHead(result.requestHead, identity.redactions);
    redacted.request.push(...sent.names);
    if (!result.failure) this.idle.put(connection);
    else if (route.proxy && !signal.aborted) {
      const isSilence = ['network', 'timeout', 'stale'].includes(result.failure.kind);
      const isUnproven = connection.forward && !result.head && !this.provenExits.has(permit.exit);
      const doubt = isSilence && isUnproven ? new FetchError('tunnel', 'The proxy gave no answer') : result.failure;
      result.failure = (isSilence && (await this.connector.proxyFailure(route.proxy, url, signal))) || doubt;
    }
    return {
      requestHead: sent.bytes,
      head: result.head,
      truncated: result.truncated,
      failure: result.failure,
      startedAtMs: timing.startedAtMs,
      latencyMs: timing.latencyMs,
      latencySpoiled: timing.latencySpoiled,
      redacted,
      roundTripMs: connection.roundTripMs,
      address: route.proxy ? null : connection.address,
      wasReached: isNew || result.head !== null,
    };
  }

  private headersFor({ kind }: FetchRequest, { headers, cookieHeader }: Identity): string[] {
    const ours: HeaderList = [
      ['User-Agent', userAgentOf(this.settings())],
      ['Accept', kind === 'page' || kind === 'probe' ? PAGE_ACCEPT : '*/*'],
      ['Accept-Encoding', 'gzip, br'],
    ];
    const kept = ours.filter(([name]) => headerValue(headers, name.toLowerCase()) === undefined);
    return [...kept, ...headers, cookieHeader ? ['Cookie', cookieHeader] : []].flat();
  }
}
