// When a watch's runs are due, and the hours in which they may crawl.
import { messageOf, UsageError } from '../../protocol/errors.ts';
import type { WatchSettings } from '../../protocol/watch.ts';
import { lazyRequire } from '../../system/process.ts';

const croner = lazyRequire<typeof import('croner')>('croner');
type Cron = import('croner').Cron;

const UNITS: [spelling: RegExp, ms: number][] = [
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
  [/^(w|weeks?)$/, 604_800_000],
];
const MAX_INTERVAL_MS = 366 * 86_400_000;
const CLOCK_TIME = String.raw`(\d\d?)(?:[:.h](\d\d))?\s*(?:([ap])\.?m\.?)?`;
const HOURS = new RegExp(String.raw`^${CLOCK_TIME}\s*(?:[-–—]|to)\s*${CLOCK_TIME}$`);

function parseInterval(text: string): number {
  let totalMs = 0;
  const rest = text.toLowerCase().replace(/(\d+(?:\.\d+)?)?\s*([a-z]+)\s*/g, (_, count = '1', unit: string) => {
    totalMs += Number(count) * (UNITS.find(([spelling]) => spelling.test(unit))?.[1] ?? Number.NaN);
    return '';
  });
  if (rest === '' && totalMs >= 1000 && totalMs <= MAX_INTERVAL_MS) return totalMs;
  throw new UsageError(`"${text}" is not an interval from a second to a year. Write one such as 30m, 6h or 1d.`);
}

function checkTimeZone(timeZone: string): void {
  try {
    new Intl.DateTimeFormat('en', { timeZone });
  } catch {
    throw new UsageError(`"${timeZone}" is not a time zone. Write one such as Europe/Berlin or UTC.`);
  }
}

function parseCron(text: string, timezone: string): Cron {
  try {
    // With a colon, croner would take it for the date of a single run.
    if (text.includes(':')) throw new Error('it holds a colon');
    const cron = new (croner().Cron)(text, { timezone, sloppyRanges: true });
    if (cron.nextRun() === null) throw new Error('its day never comes');
    return cron;
  } catch (error) {
    const cause = messageOf(error).replace(/^CronPattern: |\.$/g, '');
    throw new UsageError(`"${text}" is not a cron expression (${cause}). Write one such as "0 6 * * 1-5".`);
  }
}

function parseHours(text: string, timezone: string): { opens: Cron; closes: Cron } {
  const [, ...parts] = HOURS.exec(text.toLowerCase()) ?? [];
  const [from, to] = [parts.slice(0, 3), parts.slice(3)].map(([typed, minute = '0', half]) => {
    const hour = half ? (Number(typed) % 12) + (half === 'p' ? 12 : 0) : Number(typed);
    return Number(typed) <= (half ? 12 : 24) && Number(minute) < 60 ? `${Number(minute)} ${hour % 24} * * *` : null;
  });
  if (from && to && from !== to) return { opens: parseCron(from, timezone), closes: parseCron(to, timezone) };
  throw new UsageError(`"${text}" is not a part of the day. Write two different times, such as 22:00-06:00.`);
}

const nextMs = (cron: Cron, afterMs: number): number =>
  cron.nextRun(new Date(afterMs))?.getTime() ?? Number.MAX_SAFE_INTEGER;

export class Schedule {
  private readonly timing: number | Cron;
  private readonly hours: { opens: Cron; closes: Cron } | null;

  /** Throws a `UsageError` that names the mistake. */
  constructor({ every, cron, timeZone, hours }: Pick<WatchSettings, 'every' | 'cron' | 'timeZone' | 'hours'>) {
    if (!every === !cron) throw new UsageError('A watch needs either an interval, such as 6h, or a cron expression.');
    checkTimeZone(timeZone);
    this.timing = every ? parseInterval(every) : parseCron(cron, timeZone);
    this.hours = hours ? parseHours(hours, timeZone) : null;
  }

  /** For a new schedule. An interval counts from the start of the last run. */
  firstDueMs(lastStartMs: number, nowMs: number): number {
    return typeof this.timing === 'number' ? Math.max(nowMs, lastStartMs + this.timing) : nextMs(this.timing, nowMs);
  }

  /** For when the run that was due at `dueMs` begins. However many were missed, that one makes up for them all. */
  nextDueMs(dueMs: number, nowMs: number): number {
    if (typeof this.timing !== 'number') return nextMs(this.timing, nowMs);
    // The little by which every run is late must not add up.
    return (nowMs - dueMs < this.timing / 10 ? dueMs : nowMs) + this.timing;
  }

  /** The first time from `atMs` on that is within the hours. */
  openFromMs(atMs: number): number {
    if (!this.hours || atMs === Number.MAX_SAFE_INTEGER) return atMs;
    const opensMs = nextMs(this.hours.opens, atMs);
    return nextMs(this.hours.closes, atMs) < opensMs ? atMs : opensMs;
  }
}
