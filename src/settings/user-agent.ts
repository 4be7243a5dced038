import type { Settings } from '../protocol/settings.ts';
import { PRODUCT_TOKEN, VERSION } from '../system/version.ts';

export function userAgentOf({ userAgent, contact }: Settings): string {
  const name = userAgent ?? `${PRODUCT_TOKEN}/${VERSION}`;
  return contact && !name.includes(contact) ? `${name} (+${contact})` : name;
}
