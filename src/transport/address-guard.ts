import ipaddr from 'ipaddr.js';
import { FetchError } from './fetch-error.ts';

function isPrivateAddress(address: string): boolean {
  const parsed = ipaddr.process(address);
  if (parsed.range() === 'rfc6052') {
    // NAT64 carries an IPv4 address in its last four bytes.
    return ipaddr.fromByteArray(parsed.toByteArray().slice(12)).range() !== 'unicast';
  }
  return parsed.range() !== 'unicast';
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
  throw new FetchError('private', `Private address (${addresses[0]}). Use --allow-private to follow such links`);
}
