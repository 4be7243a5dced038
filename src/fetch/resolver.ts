import { lookup } from 'node:dns/promises';
import { isIP } from 'node:net';

export type Lookup = (host: string) => Promise<string[]>;

const FRESH_MS = 300_000;
const FAILURE_FRESH_MS = 900;
const MAX_HOSTS = 50_000;

const systemLookup: Lookup = async (host) => (await lookup(host, { all: true })).map(({ address }) => address);

/** A DNS cache. `localhost` and its subdomains never reach a name server (RFC 6761). */
export class Resolver {
  private readonly cache = new Map<string, { addresses: Promise<string[]>; freshUntilMs: number }>();

  constructor(private readonly lookUp: Lookup = systemLookup) {}

  async resolve(host: string): Promise<string[]> {
    const literal = host.replace(/^\[|\]$/g, '');
    if (isIP(literal)) return [literal];
    if (/(^|\.)localhost\.?$/.test(host)) return ['127.0.0.1', '::1'];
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
    this.cache.delete(host);
    if (this.cache.size >= MAX_HOSTS) this.cache.delete(this.cache.keys().next().value as string);
    this.cache.set(host, entry);
    return entry.addresses;
  }
}
