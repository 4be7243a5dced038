/** Whole numbers go without Intl, whose first use takes 25 ms, which is a tenth of a short command. */
export function formatCount(count: number): string {
  return Number.isSafeInteger(count) ? String(count).replace(/\B(?=(?:\d{3})+$)/g, ',') : count.toLocaleString('en-US');
}

export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** Two significant figures, which is all that a measured rate is good for. */
export function roundRate(perSecond: number): number {
  return perSecond >= 10 ? Math.round(perSecond) : Number(perSecond.toPrecision(2));
}

export function formatRate(perSecond: number | null): string {
  return perSecond === null || !Number.isFinite(perSecond) ? 'unpaced' : `${roundRate(perSecond)}/s`;
}

export function formatDuration(durationMs: number): string {
  const seconds = Math.max(0, durationMs) / 1000;
  if (seconds < 10) return `${Number(seconds.toFixed(seconds < 0.1 ? 2 : 1))} s`;
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Number((seconds / 3600).toFixed(1))} h`;
  return `${formatCount(Math.round(seconds / 86_400))} days`;
}

export function formatBytes(bytes: number): string {
  const units = ['B', 'kB', 'MB', 'GB', 'TB'];
  const power = Math.min(units.length - 1, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  const value = bytes / 1000 ** power;
  return `${Number(value.toFixed(value < 100 && power > 0 ? 1 : 0))} ${units[power]}`;
}

/** Never rounds up to 100%, which would hide the failures. */
export function formatShare(share: number | null): string {
  return share === null ? '–' : `${Math.floor(share * 1000) / 10}%`;
}

/** In whatever currency the price is in. Small sums keep more digits, so that they are seen to grow. */
export function formatCost(cost: number | null): string {
  if (cost === null) return '–';
  if (cost > 0 && cost < 0.0001) return '< 0.0001';
  const digits = cost > 0 && cost < 0.1 ? 4 : 2;
  return cost.toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

export function windowTitle(collection: { name: string } | null): string {
  return collection ? `${collection.name} – Andante` : 'Andante';
}

const pad = (value: number): string => String(value).padStart(2, '0');

export function clockTime(atMs: number): string {
  const time = new Date(atMs);
  return [time.getHours(), time.getMinutes(), time.getSeconds()].map(pad).join(':');
}

export function dateTime(atMs: number): string {
  const time = new Date(atMs);
  return `${time.getFullYear()}-${pad(time.getMonth() + 1)}-${pad(time.getDate())} ${clockTime(atMs)}`;
}

export function elapsed(durationMs: number): string {
  const seconds = Math.floor(durationMs / 1000);
  const rest = `${pad(Math.floor(seconds / 60) % 60)}:${pad(seconds % 60)}`;
  return seconds < 3600 ? rest : `${Math.floor(seconds / 3600)}:${rest}`;
}
