import { readFileSync } from 'node:fs';
import { createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import { DIRECT, type NamedProxy, namedProxies } from '../pacing/exits/exit.ts';
import type { Permit } from '../pacing/limiter.ts';
import { messageOf, UsageError } from '../protocol/errors.ts';
import type { Settings } from '../protocol/settings.ts';
import { overrideOf } from '../settings/resolve.ts';
import type { Secrets } from '../settings/secrets.ts';
import { type ProxyAddress, parseProxyUrl } from '../settings/server-urls.ts';
import { HttpConnection } from './connections.ts';
import { dial } from './dial.ts';
import { FetchError, toFetchError } from './fetch-error.ts';
import { dialProxy, dialThrough, pingProxy } from './proxy.ts';
import { literalAddresses, permittedAddresses, type Resolver, type SeedHosts } from './resolver.ts';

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
interface Route {
  key: string;
  proxy: ProxyAddress | null;
}

/** Opens connections by the exit that a permit names, and by no other. */
export class Connector {
  private readonly secureContext: SecureContext | undefined;
  private known: { settings: Settings; proxies: Map<string, NamedProxy> } | null = null;

  constructor(private readonly parts: ConnectorOptions) {
    this.secureContext = trustContext(parts.settings().caFile);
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

  connect(url: URL, permit: Permit, { key, proxy }: Route, stopped: AbortSignal): Promise<HttpConnection> {
    const { resolver, seedHosts, carried } = this.parts;
    const settings = this.parts.settings();
    const permitted = (addresses: string[]): string[] =>
      permittedAddresses(url.hostname, addresses, settings.allowPrivate, seedHosts);
    const count = (bytes: number): void => carried?.(permit.exit, bytes);
    return this.withConnectTimeout(stopped, async (signal) => {
      const insecureTls = overrideOf(settings, permit.target).insecureTls ?? false;
      const options = { url, secureContext: this.secureContext, insecureTls, signal };
      if (!proxy) {
        const addresses = permitted(await resolver.resolveWithin(url.hostname, signal));
        const dialled = await dial(addresses, options);
        return new HttpConnection(url.origin, key, dialled, { socket: dialled.socket, count });
      }
      // The proxy looks names up, so only an address that the URL itself gives away can be checked.
      const literals = literalAddresses(url.hostname);
      if (literals) permitted(literals);
      const toProxy = await dialProxy(proxy, resolver, options);
      try {
        const dialled = await dialThrough(toProxy, proxy, options);
        return new HttpConnection(url.origin, key, dialled, { socket: toProxy.socket, count });
      } catch (error) {
        count(toProxy.socket.bytesRead + toProxy.socket.bytesWritten);
        toProxy.socket.destroy();
        const isProxySilent = signal.aborted && !stopped.aborted && toProxy.socket.bytesRead === 0;
        throw (isProxySilent && (await this.proxyFailure(proxy, url, stopped))) || error;
      }
    });
  }

  /** A proxy that dies looks like a site that hangs up or is silent, until it is asked itself. Null if it answers. */
  proxyFailure(proxy: ProxyAddress, url: URL, stopped: AbortSignal): Promise<FetchError | null> {
    const options = { url, secureContext: this.secureContext, insecureTls: false };
    return this.withConnectTimeout(stopped, async (signal) => {
      const { socket } = await dialProxy(proxy, this.parts.resolver, { ...options, signal });
      return pingProxy(socket, proxy, signal).finally(() => socket.destroy());
    }).then((failure) => (stopped.aborted ? new FetchError('ours', 'Stopped') : failure), toFetchError);
  }

  private async withConnectTimeout<Result>(
    stopped: AbortSignal,
    work: (signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    const seconds = this.parts.settings().connectTimeoutSeconds;
    const attempt = new AbortController();
    const giveUp = (): void => attempt.abort(new FetchError('timeout', `Timed out: no connection within ${seconds} s`));
    const timer = setTimeout(giveUp, seconds * 1000);
    stopped.addEventListener('abort', giveUp);
    try {
      return await work(attempt.signal);
    } finally {
      clearTimeout(timer);
      stopped.removeEventListener('abort', giveUp);
    }
  }
}
