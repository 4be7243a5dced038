import type { ProxyConfig } from '../../src/protocol/settings.ts';

/** Without the user name and password. */
export function addressOf({ url }: ProxyConfig): string {
  return url.replace(/^(\w+:\/\/)?.*@/, '$1');
}
