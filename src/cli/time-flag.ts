import { InvalidArgumentError } from 'commander';

/** ISO 8601, or the 14-digit timestamp of web archives or a prefix of it. With no zone it is UTC. */
export function parseTime(text: string): number {
  const digits = /^(\d{4})(\d\d)?(\d\d)?(\d\d)?(\d\d)?(\d\d)?(\d{3})?$/.exec(text.trim());
  const [, year, month = '01', day = '01', hour = '00', minute = '00', second = '00', milli = '000'] = digits ?? [];
  const iso = digits ? `${year}-${month}-${day}T${hour}:${minute}:${second}.${milli}` : text.trim().replace(' ', 'T');
  const timeMs = /^\d{4}-\d\d/.test(iso) ? Date.parse(/T[\d:.]+$/.test(iso) ? `${iso}Z` : iso) : Number.NaN;
  if (Number.isNaN(timeMs))
    throw new InvalidArgumentError('Give a time such as 2026-03-01, 2026-03-01T12:00:00Z or 20260301120000.');
  return timeMs;
}
