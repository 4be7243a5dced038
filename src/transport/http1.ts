import QuickLRU from 'quick-lru';
import type { Permit } from '../pacing/limiter.ts';
import { type HeaderList, headerValue, headerValues, looksLikeCredential } from '../protocol/headers.ts';
import type { Settings } from '../protocol/settings.ts';
import type { FileCookie } from '../settings/cookies-file.ts';
import { overrideOf, userAgentOf } from '../settings/resolve.ts';
import { type Connection, IdleConnections, sendOn } from './connections.ts';
import { Connector, type ConnectorOptions, type Route } from './connector.ts';
import { FetchError, toFetchError } from './fetch-error.ts';
import { FrozenProxies } from './frozen-proxies.ts';
import { headerOf, overlaid, pairsOf } from './guarded-jar.ts';
import { Identities, type Identity, type IdentityParts, redactHead } from './identities.ts';
import { type Lag, LagMeter } from './lag-meter.ts';
import { carriesToken, type Redactor } from './redactor.ts';
import type { Exchange, Transport, TransportRequest } from './transport.ts';
import { NOT_HTTP } from './wire.ts';

/** What an https origin has shown: it answers HTTP/1.1, it has nothing else, or it needs HTTP/2. */
type Speaks = 'http/1.1' | 'only-http/1.1' | 'h2';

/** HTTP/1.1 over kept-alive connections, direct or through a proxy, and HTTP/2 for the origins that need it. */
export class Http1Transport implements Transport {
  private readonly identities: Identities;
  private readonly idle = new IdleConnections();
  private readonly frozen = new FrozenProxies();
  private readonly lag = new LagMeter();
  private readonly connector: Connector;
  private readonly settings: () => Settings;
  private readonly redactor?: Redactor;
  /** Exits by which a site has answered. */
  private readonly provenExits = new Set<string>();
  private readonly speaks = new QuickLRU<string, Speaks>({ maxSize: 25_000 });

  constructor(parts: ConnectorOptions & IdentityParts) {
    this.settings = parts.settings;
    this.redactor = parts.sessions?.redactor;
    this.connector = new Connector(parts);
    this.identities = new Identities(parts);
    this.identities.load();
  }

  async send(permit: Permit, request: TransportRequest): Promise<Exchange | null> {
    const lag = this.lag.begin();
    try {
      const exchange = await this.watchedAttempt(permit, request, lag);
      // Sockets die while the machine sleeps. A refusal or a limit would be met again, asleep or not.
      if (exchange?.failure && !['private', 'permanent'].includes(exchange.failure.kind) && lag.hasSlept()) {
        exchange.failure = new FetchError('ours', 'This machine was asleep');
      }
      return exchange;
    } finally {
      this.lag.end();
    }
  }

  hasCookies(permit: Permit, from: string, to: string): boolean {
    return this.identities.of(permit, new URL(from)).jar.headerFor(to) !== '';
  }

  scriptCookies(target: string, url: string): FileCookie[] {
    return this.identities.scriptCookies(target, new URL(url));
  }

  loadCredentials(): void {
    this.identities.load();
  }

  close(): void {
    this.idle.closeAll();
  }

  /** With no other exit to go by, nothing is gained by giving up on a proxy early. */
  private async watchedAttempt(permit: Permit, request: TransportRequest, lag: Lag): Promise<Exchange | null> {
    const url = this.settings().proxies.length > 1 ? new URL(request.url) : null;
    const proxy = url && this.connector.routeOf(permit, url.origin)?.proxy;
    if (!proxy) return this.attempt(permit, request, lag);
    const watch = this.frozen.watch(permit.exit, request.signal, (waitMs) =>
      this.connector.proxyFailure(proxy, url, request.signal, waitMs / 1000),
    );
    const onHead: TransportRequest['onHead'] = (head, storedHead) => {
      watch.answered();
      return request.onHead(head, storedHead);
    };
    const exchange = await this.attempt(permit, { ...request, signal: watch.signal, onHead }, lag).finally(watch.end);
    if (exchange?.failure && watch.failure) exchange.failure = watch.failure;
    return exchange;
  }

  private async attempt(permit: Permit, request: TransportRequest, lag: Lag): Promise<Exchange | null> {
    const url = new URL(this.identities.revealed(permit, request.url));
    const { signal, maxBodyBytes = Infinity } = request;
    const route = this.connector.routeOf(permit, url.origin);
    if (!route) return null;
    const timing = { startedAtMs: Date.now(), latencyMs: null as number | null, latencySpoiled: false };
    let connection: Connection;
    let identity: Identity;
    const protocol = this.speaks.get(url.origin) === 'h2' ? 'h2' : 'http/1.1';
    if (protocol === 'h2') route.key += ' h2';
    try {
      identity = this.identities.of(permit, url);
      const keptAlive = request.isRetry ? null : this.idle.take(route.key);
      connection = keptAlive ?? this.idle.watch(await this.connector.connect(url, permit, route, signal, protocol));
    } catch (error) {
      const failure = signal.aborted ? new FetchError('ours', 'Stopped') : toFetchError(error);
      const nothing = { requestHead: Buffer.alloc(0), head: null, truncated: null, address: null };
      return { ...timing, ...nothing, failure, wasReached: false };
    }
    // Asking Redis takes time, in which the server may have closed a connection that was idle.
    if (signal.aborted || !(await request.maySend()) || (connection.requests > 0 && !connection.reusable)) {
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
    const headers = this.headersFor(request, identity);
    // Before the response, which may echo them.
    this.learn(url.href, headers, identity);
    if (identity.owner !== null) this.redactor?.learnKeys(headers, identity.owner);
    const result = await sendOn(connection, {
      url,
      method: request.method,
      body: request.body,
      headers: headers.flat(),
      settings: maxBodyBytes < settings.maxBodyBytes ? { ...settings, maxBodyBytes } : settings,
      signal,
      onHead: (head, storedHead) => {
        timing.latencyMs = performance.now() - sentAtMs;
        timing.latencySpoiled = lag.totalMs() - lagBeforeMs > timing.latencyMs / 10;
        this.provenExits.add(permit.exit);
        const keepsCookies = settings.cookies || overrideOf(settings, identity.owner ?? '').loginUrl;
        for (const cookie of keepsCookies ? headerValues(head.headers, 'set-cookie') : []) {
          identity.jar.set(cookie, request.url);
        }
        this.learn(headerValue(head.headers, 'location') ?? '', head.headers, identity);
        const { bytes, names } = this.redactHead(storedHead, head.headers, identity);
        redacted.response = names;
        return request.onHead(head, bytes);
      },
    });
    const sent = this.redactHead(result.requestHead, request.headers, identity, true);
    redacted.request.push(...sent.names);
    if (!result.failure) this.idle.put(connection);
    else if (route.proxy && !signal.aborted) {
      const isSilence = ['network', 'timeout', 'stale'].includes(result.failure.kind);
      const isUnproven = connection.forward && !result.head && !this.provenExits.has(permit.exit);
      const doubt = isSilence && isUnproven ? new FetchError('tunnel', 'The proxy gave no answer') : result.failure;
      result.failure = (isSilence && (await this.connector.proxyFailure(route.proxy, url, signal))) || doubt;
    }
    let needsHttp2 = false;
    if (url.protocol === 'https:' && protocol !== 'h2') {
      const known = this.speaks.get(url.origin);
      // A server that has answered before may drop one request for any reason.
      const isDropTelling = isNew && request.method === 'GET' && (known !== 'http/1.1' || request.isRetry);
      if (connection.protocols) this.speaks.set(url.origin, 'h2');
      else if (refusesHttp1(result, isDropTelling)) needsHttp2 = await this.offersHttp2(url, permit, route, signal);
      else if (result.head && !known) this.speaks.set(url.origin, 'http/1.1');
    }
    return {
      needsHttp2,
      protocols: connection.protocols,
      requestHead: sent.bytes,
      head: result.head,
      truncated: result.truncated,
      failure: result.failure,
      startedAtMs: timing.startedAtMs,
      latencyMs: timing.latencyMs,
      latencySpoiled: timing.latencySpoiled,
      redacted,
      owner: identity.owner,
      roundTripMs: connection.roundTripMs,
      address: route.proxy ? null : connection.address,
      wasReached: isNew || result.head !== null,
    };
  }

  private learn(url: string, headers: HeaderList, { owner, jar }: Identity): void {
    if (owner === null) return;
    this.redactor?.learnText(url, owner, Boolean(jar.visit.login));
    this.redactor?.learnHeaders(headers, owner);
  }

  /** The credentials that a page's script puts in a request's headers go too, signed in or not. */
  private redactHead(
    head: Buffer,
    headers: HeaderList,
    identity: Identity,
    isRequest = false,
  ): ReturnType<typeof redactHead> {
    const { redactor } = this;
    const isSecret = ([name, value]: HeaderList[0]): boolean =>
      isRequest
        ? looksLikeCredential(name, value) && !/^cookie$/i.test(name)
        : identity.owner !== null && carriesToken(name, value);
    const names = headers.filter(isSecret).map(([name]) => name);
    return redactHead(head, identity.redactions, names, redactor && ((text) => redactor.scrub(text)));
  }

  /** Asks by a handshake alone, so that a server without HTTP/2 is not sent the request twice. */
  private async offersHttp2(url: URL, permit: Permit, route: Route, signal: AbortSignal): Promise<boolean> {
    const known = this.speaks.get(url.origin);
    if (known === 'h2' || known === 'only-http/1.1') return known === 'h2';
    const connection = await this.connector.connect(url, permit, route, signal, 'h2').catch(() => null);
    connection?.close();
    if (connection) this.speaks.set(url.origin, connection.protocols ? 'h2' : 'only-http/1.1');
    return connection?.protocols !== undefined;
  }

  private headersFor(request: TransportRequest, { headers, cookieHeader }: Identity): HeaderList {
    const ours: HeaderList = [
      ['User-Agent', userAgentOf(this.settings())],
      ['Accept', '*/*'],
      ['Accept-Encoding', 'gzip, br'],
    ];
    const given: HeaderList = [...request.headers, ...headers];
    const fromBrowser = headerValue(request.headers, 'cookie');
    const cookies = fromBrowser ? headerOf(overlaid(pairsOf(cookieHeader), pairsOf(fromBrowser))) : cookieHeader;
    if (cookies) given.push(['Cookie', cookies]);
    // By name, so that a header that is replaced keeps its place.
    return [...new Map([...ours, ...given].map((header) => [header[0].toLowerCase(), header])).values()];
  }
}

function refusesHttp1({ head, failure }: Pick<Exchange, 'head' | 'failure'>, isDropTelling: boolean): boolean {
  if (!head) return isDropTelling && (failure?.kind === 'network' || failure?.message === NOT_HTTP);
  // A WebSocket's address answers 426 too.
  return head.status === 505 || (head.status === 426 && !/websocket/i.test(headerValue(head.headers, 'upgrade') ?? ''));
}
