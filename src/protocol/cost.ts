/** Null for an exit that has no price. */
export function costOf({ bytes, pricePerGb }: { bytes: number; pricePerGb: number | null }): number | null {
  return pricePerGb === null ? null : (bytes / 1e9) * pricePerGb;
}

/** In whatever currency the price is in. Small sums keep more digits, so that they are seen to grow. */
export function formatCost(cost: number | null): string {
  if (cost === null) return '–';
  if (cost > 0 && cost < 0.0001) return '< 0.0001';
  const digits = cost > 0 && cost < 0.1 ? 4 : 2;
  return cost.toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits });
}
