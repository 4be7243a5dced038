import type { SecureContext, TLSSocket } from 'node:tls';
import QuickLRU from 'quick-lru';
import { DIRECT, type NamedProxy, namedProxies } from '../pacing/exits/exit.ts';
import type { Permit } from '../pacing/limiter.ts';
import { headerValue } from '../protocol/headers.ts';
import type { Settings } from '../protocol/settings.ts';
import { overrideOf, userAgentOf } from '../settings/resolve.ts';
import type { Secrets } from '../settings/secrets.ts';
import { type ProxyAddress, parseProxyUrl } from '../settings/server-urls.ts';
import { type Connection, HttpConnection, sendOn } from './connections.ts';
import { CertificateError, type Dialled, type DialOptions, dial } from './dial.ts';
import { FetchError, toFetchError } from './fetch-error.ts';
import { Http2Connection } from './http2.ts';
import { Issuers } from './issuers.ts';
import { dialProxy, dialThrough, pingProxy } from './proxy.ts';
import { literalAddresses, permittedAddresses, type Resolver, type SeedHosts } from './resolver.ts';
import { contextOf, Trust } from './trust.ts';

/** Failures that another chain to a trusted root may mend. */
const CHAIN_FAULT = /^(UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)|SELF_SIGNED_CERT_IN_CHAIN|CERT_HAS_EXPIRED)/;
const MAX_ISSUER_BYTES = 65_536;
const MAX_ISSUER_REDIRECTS = 3;

/** What one origin needs for a handshake that others do not. */
interface TlsNeeds {
  chain?: string[];
  withoutDhe?: boolean;
  context?: SecureContext;
}

export interface ConnectorOptions {
  /** A change of settings must be a new object. */
  settings(): Settings;
  secrets: Secrets;
  resolver: Resolver;
  seedHosts: SeedHosts;
  /** Bytes that went either way by this exit. */
  carried?(exit: string, bytes: number): void;
}

/** The way that one permit's request takes. Connections are shared only within one `key`. */
export interface Route {
  key: string;
  proxy: ProxyAddress | null;
}

/** Opens connections by the exit that a permit names, and by no other. */
export class Connector {
  private readonly trust: Trust;
  private readonly issuers: Issuers;
  private readonly tlsNeeds = new QuickLRU<string, TlsNeeds>({ maxSize: 500 });
  private known: { settings: Settings; proxies: Map<string, NamedProxy> } | null = null;

  constructor(private readonly parts: ConnectorOptions) {
    this.trust = new Trust(parts.settings().caFile);
    this.issuers = new Issuers(this.trust);
  }

  /** Null when the permit's exit is no longer in the settings. */
  routeOf({ exit, session }: Permit, origin: string): Route | null {
    const settings = this.parts.settings();
    if (this.known?.settings !== settings) {
      this.known = { settings, proxies: new Map(namedProxies(settings.proxies).map((proxy) => [proxy.label, proxy])) };
    }
    const key = session ? `${session.id} ${exit} ${origin}` : origin;
    if (exit === DIRECT) return settings.proxies.length === 0 ? { key, proxy: null } : null;
    const named = this.known.proxies.get(exit);
    const address = named && parseProxyUrl(named.url);
    if (!address || 'problem' in address) return null;
    const [user = '', password = ''] = [address.user, address.password].map((text) =>
      this.parts.secrets
        .fill(text)
        .replaceAll('{country}', () => named.country ?? '')
        .replaceAll('{session}', session?.id ?? ''),
    );
    // A tunnel that was opened with another password is not used again.
    return { key: `${key} ${named.url}`, proxy: { ...address, user, password } };
  }

  /** A handshake that a browser would have got through is mended and made again. None of them carries a request. */
  async connect(
    url: URL,
    permit: Permit,
    route: Route,
    stopped: AbortSignal,
    preferred: DialOptions['protocol'],
  ): Promise<Connection> {
    const insecureTls = overrideOf(this.parts.settings(), permit.target).insecureTls ?? false;
    let needs = this.tlsNeeds.get(url.origin) ?? {};
    let [protocol, hasSoughtChain] = [preferred, false];
    const secureContext = (): SecureContext => needs.context ?? this.trust.context(needs.withoutDhe);
    for (;;) {
      try {
        return await this.open({ url, secureContext, insecureTls, protocol }, permit, route, stopped);
      } catch (error) {
        const { tlsCode } = toFetchError(error);
        if (tlsCode.endsWith('NO_APPLICATION_PROTOCOL') && protocol === preferred) {
          protocol = preferred === 'h2' ? 'http/1.1' : 'h2';
          continue;
        }
        let { chain, withoutDhe = false } = needs;
        if (tlsCode.endsWith('DH_KEY_TOO_SMALL') && !withoutDhe) withoutDhe = true;
        else if (error instanceof CertificateError && CHAIN_FAULT.test(tlsCode) && !hasSoughtChain) {
          hasSoughtChain = true;
          const download = (from: URL): Promise<Buffer> => this.download(from, permit, route, stopped);
          chain = (await this.issuers.chainFor(error.sent, download)) ?? undefined;
          if (!chain && !needs.chain) throw error;
        } else throw error;
        // A context of its own, so that what one site has named cannot change how another is verified.
        needs = { chain, withoutDhe, context: chain && contextOf(chain, withoutDhe) };
        this.tlsNeeds.set(url.origin, needs);
      }
    }
  }

  /** An issuer's certificate. It is part of the handshake: it has the same exit and guard, but no permit of its own. */
  private async download(url: URL, permit: Permit, route: Route, signal: AbortSignal, hops = 0): Promise<Buffer> {
    const current = this.parts.settings();
    const settings = { ...current, maxBodyBytes: MAX_ISSUER_BYTES, totalTimeoutSeconds: current.connectTimeoutSeconds };
    const connection = await this.open(this.plainOptions(url), permit, route, signal);
    const chunks: Buffer[] = [];
    const { head, failure, truncated } = await sendOn(connection, {
      url: new URL(url.origin + url.pathname + url.search),
      method: 'GET',
      headers: ['User-Agent', userAgentOf(settings), 'Accept', '*/*'],
      settings,
      signal,
      onHead: () => ({
        write(bytes) {
          chunks.push(Buffer.from(bytes));
          return null;
        },
      }),
    });
    connection.close();
    if (truncated === 'length') throw new FetchError('permanent', 'It is too large for a certificate');
    if (failure?.kind === 'permanent' && (!head || truncated === 'time'))
      throw new FetchError('network', 'It gave no answer that could be used');
    if (failure || !head) throw failure;
    const { status, headers } = head;
    if (status === 200) return Buffer.concat(chunks);
    const location = status < 400 && headerValue(headers, 'location');
    const next = location && hops < MAX_ISSUER_REDIRECTS ? URL.parse(location, url.href) : null;
    if (next && /^https?:$/.test(next.protocol)) return this.download(next, permit, route, signal, hops + 1);
    throw new FetchError(status >= 500 ? 'network' : 'permanent', `It answered ${status}`);
  }

  private plainOptions(url: URL): Omit<DialOptions, 'signal'> {
    return { url, secureContext: () => this.trust.context(), insecureTls: false, protocol: 'http/1.1' };
  }

  private open(
    given: Omit<DialOptions, 'signal'>,
    permit: Permit,
    { key, proxy }: Route,
    stopped: AbortSignal,
  ): Promise<Connection> {
    const { url } = given;
    const { resolver, seedHosts, carried } = this.parts;
    const settings = this.parts.settings();
    const permitted = (addresses: string[]): string[] =>
      permittedAddresses(url.hostname, addresses, settings.allowPrivate, seedHosts);
    const count = (bytes: number): void => carried?.(permit.exit, bytes);
    const over = (dialled: Dialled, { socket }: Dialled): Connection =>
      url.protocol === 'https:' && (dialled.socket as TLSSocket).alpnProtocol === 'h2'
        ? new Http2Connection(url.origin, key, dialled, { socket, count }, settings.maxHeaderBytes)
        : new HttpConnection(url.origin, key, dialled, { socket, count });
    return this.withConnectTimeout(stopped, async (signal) => {
      const options = { ...given, signal };
      if (!proxy) {
        const addresses = permitted(await resolver.resolveWithin(url.hostname, signal));
        const dialled = await dial(addresses, options);
        return over(dialled, dialled);
      }
      // The proxy looks names up, so only an address that the URL itself gives away can be checked.
      const literals = literalAddresses(url.hostname);
      if (literals) permitted(literals);
      const toProxy = await dialProxy(proxy, resolver, { ...this.plainOptions(url), signal });
      try {
        return over(await dialThrough(toProxy, proxy, options), toProxy);
      } catch (error) {
        count(toProxy.socket.bytesRead + toProxy.socket.bytesWritten);
        toProxy.socket.destroy();
        const isProxySilent = signal.aborted && !stopped.aborted && toProxy.socket.bytesRead === 0;
        throw (isProxySilent && (await this.proxyFailure(proxy, url, stopped))) || error;
      }
    });
  }

  /** A proxy that dies looks like a site that hangs up or is silent, until it is asked itself. Null if it answers. */
  proxyFailure(proxy: ProxyAddress, url: URL, stopped: AbortSignal, seconds?: number): Promise<FetchError | null> {
    const ping = async (signal: AbortSignal): Promise<FetchError | null> => {
      const { socket } = await dialProxy(proxy, this.parts.resolver, { ...this.plainOptions(url), signal });
      return pingProxy(socket, proxy, signal).finally(() => socket.destroy());
    };
    return this.withConnectTimeout(stopped, ping, seconds).then(
      (failure) => (stopped.aborted ? new FetchError('ours', 'Stopped') : failure),
      toFetchError,
    );
  }

  private async withConnectTimeout<Result>(
    stopped: AbortSignal,
    work: (signal: AbortSignal) => Promise<Result>,
    seconds = this.parts.settings().connectTimeoutSeconds,
  ): Promise<Result> {
    const attempt = new AbortController();
    const giveUp = (): void => attempt.abort(new FetchError('timeout', `Timed out: no connection within ${seconds} s`));
    const timer = setTimeout(giveUp, seconds * 1000);
    stopped.addEventListener('abort', giveUp);
    if (stopped.aborted) giveUp();
    try {
      return await work(attempt.signal);
    } finally {
      clearTimeout(timer);
      stopped.removeEventListener('abort', giveUp);
    }
  }
}
