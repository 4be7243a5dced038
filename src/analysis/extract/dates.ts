// Dates as pages write them. Month names and the order of day and month come from `Intl`, which knows every language;
// the date libraries know a dozen or want the format stated, and none reports an ambiguous date.
import { UnreadableValue, withAsciiDigits } from './numbers.ts';

type Day = [year: number, month: number, day: number];

/** Tried after the page's own, since pages often name none, or the wrong one. */
const COMMON_LOCALES = ['en', 'de', 'fr', 'es', 'it', 'pt', 'nl', 'ru'];
const TIME =
  /(?<![\d:+])(\d{1,2})(?:[:h](\d\d)(?::(\d\d)(?:[.,](\d+))?)?|(?= ?[ap]\.?m\b))(?: ?([ap])\.?m\b\.?)?(?: ?(?:(?:GMT|UTC)? ?([+−-])(\d\d?):?(\d\d)?(?![\d:])|\(?([A-Z]{1,4})\b))?/i;
/** Hours from UTC. CST, IST and BST each name several zones, and are left out. */
const ZONE_HOURS: Record<string, number> = {
  ...{ Z: 0, UT: 0, UTC: 0, GMT: 0, CET: 1, CEST: 2, MEZ: 1, MESZ: 2, EET: 2, EEST: 3, JST: 9, KST: 9 },
  ...{ EST: -5, EDT: -4, CDT: -5, MST: -7, MDT: -6, PST: -8, PDT: -7 },
};
const YEAR_FIRST = /(?<!\d)(\d{4}) ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d\d?)(?!\d)|^(\d{4})(\d\d)(\d\d)$/g;
const YEAR_LAST = /(?<![\d./-])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)/g;
/** As in "1–3 March 2026" and "1 March to 3 April 2026", whose start has no year. */
const DAY_RANGE =
  /(?<![\d./-])\d\d?(?:\.|st|nd|rd|th)?(?: (\p{L}+)\.?)?(?: ?[-–—] ?| (?:to|bis|au|al) )\d\d?(?:\.|st|nd|rd|th)? (?:de )?(\p{L}+)/u;
/** Other ways to write a day or a time, as the patterns above read them. */
const SPELLINGS: [written: RegExp, plain: string][] = [
  [/^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)/, '$1-$2-$3T$4:$5:$6'],
  [/(\d\d?) tháng (\d\d?),? (?:năm )?(\d{4})/i, '$3-$2-$1'],
  [/(\d\d?)\.(\d\d)(?= Uhr)/, '$1:$2'],
  [/(\d\d?)[時时시] ?(\d\d)[分분]/, ' $1:$2'],
  [/(?:오후|下午|晚上|午後) *(\d\d?:\d\d(?::\d\d)?)/, ' $1 pm'],
  [/(?:오전|上午|凌晨|午前) *(\d\d?:\d\d(?::\d\d)?)/, ' $1 am'],
];
const SHORT_YEAR = /(?<=\b\d\d?-\p{L}{3}-| ['’])\d\d(?!\d)/u;
const BUDDHIST_ERA_YEARS = 543;
const SEVERAL = 'holds several dates. Choose one with a pattern or a narrower selector';

const folded = (text: string): string => text.normalize('NFD').replace(/\p{M}/gu, '').toLowerCase();
const monthsByLocale = new Map<string, Map<string, number>>();

/** Long and short names, alone and as they are inflected after a day. */
function monthNames(locale: string): Map<string, number> {
  const known = monthsByLocale.get(locale);
  if (known) return known;
  const names = new Map<string, number>(locale === 'en' ? [['sept', 9]] : []);
  for (const month of ['long', 'short'] as const) {
    for (const day of ['numeric', undefined] as const) {
      const format = new Intl.DateTimeFormat(locale, { month, day, calendar: 'gregory', timeZone: 'UTC' });
      for (let index = 0; index < 12; index++) {
        const name = format.formatToParts(Date.UTC(2001, index, 15)).find(({ type }) => type === 'month')?.value;
        // A month that is a number with a word, as in Vietnamese, has no name.
        const word = /\d/.test(name ?? '')
          ? undefined
          : folded(name ?? '')
              .match(/\p{L}+/gu)
              ?.at(-1);
        if (word) names.set(word, index + 1);
      }
    }
  }
  monthsByLocale.set(locale, names);
  return names;
}

const fullYear = (year: string): number => Number(year) + (year.length > 2 ? 0 : Number(year) < 69 ? 2000 : 1900);

function partOrder(locale: string): string[] {
  const parts = new Intl.DateTimeFormat(locale).formatToParts(0);
  return parts.map(({ type }) => type).filter((type) => type !== 'literal');
}

function isDayFirst(locale: string | null): boolean {
  // English puts either first, by country.
  if (locale === null || locale === 'en') {
    throw new UnreadableValue(
      'is ambiguous: the day or the month may come first. Give a locale, such as en-US or en-GB',
    );
  }
  const order = partOrder(locale);
  return order.indexOf('day') < order.indexOf('month');
}

function onlyMatch(text: string, pattern: RegExp): string[] | undefined {
  const [first, ...others] = text.matchAll(pattern);
  if (others.some(([written]) => written !== first?.[0])) throw new UnreadableValue(SEVERAL);
  return first?.slice(1).filter((part) => part !== undefined);
}

function numericDay(text: string, locale: () => string | null): Day | undefined {
  const yearFirst = onlyMatch(text, YEAR_FIRST);
  if (yearFirst) return yearFirst.map(Number) as Day;
  const [one, mark, two, year] = onlyMatch(text, YEAR_LAST) ?? [];
  if (year === undefined) return undefined;
  const [first, second] = [Number(one), Number(two)];
  if (year.length === 2 && one?.length === 2 && second <= 12 && partOrder(locale() ?? 'en')[0] === 'year') {
    return [fullYear(one), second, Number(year)];
  }
  const dayLeads = second <= 12 && (first > 12 || first === second || mark === '.' || isDayFirst(locale()));
  return dayLeads ? [fullYear(year), second, first] : [fullYear(year), first, second];
}

/** "1 March 2026", "March 1st, 2026", "1 de marzo de 2026" or "2026 Mar 1", among other words. */
function namedDay(text: string, locale: string | null): Day | undefined {
  const words: string[] = folded(text).match(/\p{L}+|\d+/gu) ?? [];
  const rangeWords = DAY_RANGE.exec(folded(text))?.slice(1);
  for (const language of locale ? [locale, ...COMMON_LOCALES] : COMMON_LOCALES) {
    const months = monthNames(language);
    const parts = words.filter((word) => /^\d/.test(word) || months.has(word));
    const shape = parts.map((part) => (months.has(part) ? 'M' : ('_dd_y'[part.length] ?? '_'))).join('');
    const days = Array.from(shape.matchAll(/dMy|Mdy|yMd(?!y)/g), ({ 0: order, index }): Day => {
      const part = (letter: string): string => parts[index + order.indexOf(letter)] as string;
      return [Number(part('y')), months.get(part('M')) as number, Number(part('d'))];
    });
    const isRange = rangeWords?.every((word) => word === undefined || months.has(word));
    if (isRange || new Set(days.map(String)).size > 1) throw new UnreadableValue(SEVERAL);
    if (days[0]) return days[0];
  }
  return undefined;
}

function withTime(dayMs: number, time: RegExpExecArray): string {
  const [, hour, minute = 0, second = 0, fraction = 0, half, sign, zoneHours, zoneMinutes = 0, zone = ''] = time;
  const hours = half ? (Number(hour) % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : Number(hour);
  if (hours > 24 || Number(minute) > 59 || Number(second) > 60) throw new UnreadableValue('has no such time of day');
  const localMs = dayMs + ((hours * 60 + Number(minute)) * 60 + Number(`${second}.${fraction}`)) * 1000;
  const offsetHours = sign
    ? (sign === '+' ? 1 : -1) * (Number(zoneHours) + Number(zoneMinutes) / 60)
    : ZONE_HOURS[zone];
  const iso = new Date(Math.round(localMs - (offsetHours ?? 0) * 3_600_000)).toISOString();
  return offsetHours === undefined ? iso.slice(0, -1) : iso;
}

function gregorianYear(year: number, locale: string | null): number {
  const language = locale?.split('-')[0];
  if (language === 'th' && year > 2300) return year - BUDDHIST_ERA_YEARS;
  if ((language === 'fa' || language === 'ar') && year > 1300 && year < 1500) {
    throw new UnreadableValue('seems to be of a Hijri calendar, which is not converted. Leave the field as text');
  }
  return year;
}

/** ISO 8601: a day, a time in UTC, or without the Z a time whose zone the text does not give. */
export function readDate(raw: string, locale: () => string | null): string {
  const text = SPELLINGS.reduce((so, [written, plain]) => so.replace(written, plain), withAsciiDigits(raw)).replace(
    SHORT_YEAR,
    (year) => String(fullYear(year)),
  );
  // Unix time, in seconds or milliseconds.
  if (/^\d{9,10}(\.\d+)?$/.test(text)) return new Date(Number(text) * 1000).toISOString();
  if (/^\d{12,13}$/.test(text)) return new Date(Number(text)).toISOString();
  const time = TIME.exec(text);
  // A word after the time is its zone only in capitals. Otherwise it may be the month.
  const word = time?.[9] && !(time[9] in ZONE_HOURS) ? time[9] : '';
  const rest = time ? text.replace(time[0], ` ${word}`) : text;
  // Outside ISO 8601, the end of "10:00-12:00" is no zone.
  if (/^\d\d?:\d\d-\d\d?:\d\d$/.test(time?.[0] ?? '') && !/^\d{4}-/.test(text)) throw new UnreadableValue(SEVERAL);
  const found = numericDay(rest, locale) ?? namedDay(rest, locale());
  if (!found) throw new UnreadableValue('holds no date with a day, a month and a year');
  const [writtenYear, month, day] = found;
  const year = gregorianYear(writtenYear, locale());
  const date = new Date(Date.UTC(year, month - 1, day));
  if (date.getUTCMonth() !== month - 1 || date.getUTCFullYear() !== year) throw new UnreadableValue('is no such day');
  return time ? withTime(date.getTime(), time) : date.toISOString().slice(0, 10);
}
