import { lookup } from 'node:dns/promises';
import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import QuickLRU from 'quick-lru';
import { bareHost } from '../protocol/url.ts';
import { FetchError } from './fetch-error.ts';

export type Lookup = (host: string) => Promise<string[]>;

const FRESH_MS = 300_000;
const FAILURE_FRESH_MS = 900;
/** The cache holds up to twice this many. */
const REMEMBERED_HOSTS = 25_000;

const systemLookup: Lookup = async (host) => (await lookup(host, { all: true })).map(({ address }) => address);

/** The addresses of a host that needs no name server: a literal, or `localhost` and its subdomains (RFC 6761). */
export function literalAddresses(host: string): string[] | null {
  const literal = bareHost(host);
  if (isIP(literal)) return [literal];
  return /(^|\.)localhost\.?$/.test(host) ? ['127.0.0.1', '::1'] : null;
}

/** A DNS cache. */
export class Resolver {
  private readonly cache = new QuickLRU<string, { addresses: Promise<string[]>; freshUntilMs: number }>({
    maxSize: REMEMBERED_HOSTS,
  });

  constructor(private readonly lookUp: Lookup = systemLookup) {}

  resolveWithin(host: string, signal: AbortSignal): Promise<string[]> {
    return new Promise((resolve, reject) => {
      signal.addEventListener('abort', () => reject(signal.reason));
      this.resolve(host).then(resolve, reject);
    });
  }

  async resolve(host: string): Promise<string[]> {
    const literals = literalAddresses(host);
    if (literals) return literals;
    const known = this.cache.get(host);
    if (known && known.freshUntilMs > Date.now()) return known.addresses;
    const entry = {
      freshUntilMs: Date.now() + FRESH_MS,
      // A name server's hiccup should not fail a host whose address we had.
      addresses: this.lookUp(host).catch((error: unknown) => {
        entry.freshUntilMs = Date.now() + FAILURE_FRESH_MS;
        return known ? known.addresses : Promise.reject(error);
      }),
    };
    this.cache.set(host, entry);
    return entry.addresses;
  }
}

function isPrivateAddress(address: string): boolean {
  const parsed = ipaddr.process(address);
  if (parsed.range() === 'rfc6052') {
    // NAT64 carries an IPv4 address in its last four bytes.
    return ipaddr.fromByteArray(parsed.toByteArray().slice(12)).range() !== 'unicast';
  }
  return parsed.range() !== 'unicast';
}

export const PRIVATE_ADDRESS = 'Private address';

/** Null unless all of these addresses are private. */
export function privateRefusal(addresses: string[]): string | null {
  if (addresses.length === 0 || !addresses.every(isPrivateAddress)) return null;
  return `${PRIVATE_ADDRESS} (${addresses[0]}). Use --allow-private to follow such links`;
}

export interface SeedHosts {
  isSeedHost(host: string): boolean;
  /** Whether the host was private when first resolved. The first call for a host decides that. */
  wasPrivate(host: string, isPrivateNow: boolean): boolean;
}

/** The addresses that may be contacted. Only these are dialled, so a second DNS answer cannot swap them. */
export function permittedAddresses(
  host: string,
  addresses: string[],
  allowPrivate: boolean,
  seeds: SeedHosts,
): string[] {
  const publicAddresses = addresses.filter((address) => !isPrivateAddress(address));
  const exempt = seeds.isSeedHost(host) && seeds.wasPrivate(host, publicAddresses.length === 0);
  if (allowPrivate || exempt) return addresses;
  if (publicAddresses.length > 0) return publicAddresses;
  throw new FetchError('private', privateRefusal(addresses) ?? PRIVATE_ADDRESS);
}
