import type { ExitView } from '../../src/protocol/exits.ts';
import type { ProxyConfig } from '../../src/protocol/settings.ts';
import { addressOf } from '../settings/fields.ts';

interface Matched {
  /** The label of its exit. Undefined until the engine has reported one. */
  label: string | undefined;
  proxy: ProxyConfig;
}

/**
 * Finds each proxy's exit. The engine numbers those of one address in their order, so these get their labels written
 * down: otherwise removing one would hand its name and figures to the next.
 */
export function matchExits(proxies: ProxyConfig[], exits: ExitView[]): Matched[] {
  const alike = new Map<string, ExitView[]>();
  for (const exit of exits.filter(({ state }) => state !== 'removed')) {
    const key = `${exit.address} ${exit.country}`;
    if (!alike.get(key)?.push(exit)) alike.set(key, [exit]);
  }
  const turns = new Map<string, number>();
  return proxies.map((proxy) => {
    const key = `${addressOf(proxy)} ${proxy.country ?? null}`;
    const [group = [], turn = 0] = [alike.get(key), turns.get(key)];
    turns.set(key, turn + 1);
    const label = group[turn]?.label;
    return { label, proxy: group.length > 1 && label ? { ...proxy, label } : proxy };
  });
}
