// Date.parse would do for neither form: it refuses Wayback timestamps, and does not say how precise a time was.
const TIMESTAMP = /^(\d{4})(\d\d)?(\d\d)?(\d\d)?(\d\d)?(\d\d)?(\d{3})?$/;
const ISO_TIME =
  /^(\d{4})-(\d\d)(?:-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(?:\.(\d{1,3})\d*)?)?)?)? ?(?:Z|UTC|([+-])(\d\d):?(\d\d)?)?$/i;

export const TIME_HINT = 'Give a time such as 2026-03-01, 2026-03-01T12:00:00Z or 20260301120000.';

function utcMs([year = 0, month = 1, day = 1, hour = 0, minute = 0, second = 0, milli = 0]: number[]): number {
  return Date.UTC(year, month - 1, day, hour, minute, second, milli);
}

/** The first and last millisecond of what a time names: a date is its whole day. UTC unless it has a zone. */
export function timeRange(text: string): { firstMs: number; lastMs: number } | null {
  const match = TIMESTAMP.exec(text.trim()) ?? ISO_TIME.exec(text.trim());
  if (!match) return null;
  const given = match.slice(1, 8).filter((part) => part !== undefined);
  const parts = given.map((part, index) => Number(index === 6 ? part.padEnd(3, '0') : part));
  const startMs = utcMs(parts);
  // Date.UTC would take 30 February for a day in March.
  if (!new Date(startMs).toISOString().replace(/\D/g, '').startsWith(given.join(''))) return null;
  const [sign, hours = '0', minutes = '0'] = match.slice(8);
  const zoneMs = (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  const nextMs = utcMs(parts.with(-1, (parts.at(-1) as number) + 1));
  return { firstMs: startMs - zoneMs, lastMs: nextMs - zoneMs - 1 };
}
