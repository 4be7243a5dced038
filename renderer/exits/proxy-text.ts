import type { ProxyConfig } from '../../src/protocol/settings.ts';

/** Without the user name and password. */
export function addressOf({ url }: ProxyConfig): string {
  return url.replace(/^(\w+:\/\/)?.*@/, '$1');
}

/** In whatever currency the price is in. Small sums keep two figures, so that they are seen to grow. */
export function formatCost(cost: number | null): string {
  if (cost === null) return '–';
  if (cost > 0 && cost < 0.0001) return '< 0.0001';
  const digits = cost > 0 && cost < 0.1 ? 4 : 2;
  return cost.toLocaleString('en-US', { minimumFractionDigits: 2, maximumFractionDigits: digits });
}
