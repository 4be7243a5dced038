import QuickLRU from 'quick-lru';
import { hash } from './facets.ts';
import { hostPattern, quote, type Trap } from './trap.ts';

const YEARS_AHEAD = 3;
/** The first printed newspapers are a little younger. */
const EARLIEST_ARCHIVE_YEAR = 1600;
/** For a calendar of events that also shows the present: the web has no older ones. */
const EARLIEST_EVENT_YEAR = 1990;
const MAX_CALENDARS = 5000;

const CALENDAR_WORD = '(?:[ck]alend[a-z]+|agenda)';
const IS_CALENDAR = new RegExp(CALENDAR_WORD, 'i');
const IS_ABOUT_EVENTS = new RegExp(`${CALENDAR_WORD}|event|booking|schedule|availab|termine`, 'i');
const IS_ARCHIVE = /archiv|histor|issue|edition|paper|gazette/i;
const MONTH = '(?<month>0?[1-9]|1[0-2])';
const MONTH_NAME = '(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t?ember|ober)?';
const MONTH_BEFORE_YEAR = new RegExp(`(?<=[/=])${MONTH_NAME}(?=[/-]$)`, 'i');
const YEAR = String.raw`(?<year>\d{4})`;
const DATE_NAME = '[?&;/][a-z_-]{0,20}(?:date|day|week|month|year|jahr|datum)[=/]';

/** A form is `certain` when it cannot be an id followed by a page number, as /2045/12 can. */
const DATE_FORMS: readonly { form: RegExp; certain: boolean }[] = (
  [
    [String.raw`[?&][a-z_-]{0,20}(?:date|day|week|month|time)=(?<year>\d{10})(?:000)?(?!\d)`, true],
    [String.raw`(?<!\d)${YEAR}-(?<month>0[1-9]|1[0-2])-[0-3]\d(?!\d)`, true],
    [String.raw`(?<!\d)[0-3]?\d([.-]|%2F)[0-3]?\d\1${YEAR}(?!\d)`, true],
    [String.raw`(?<!\d)${YEAR}[/-](?:${MONTH_NAME}|W\d\d)(?![a-z\d-])`, true],
    [String.raw`[/=]${MONTH_NAME}[/-]${YEAR}(?!\d)`, true],
    [String.raw`(?:${DATE_NAME}|${CALENDAR_WORD}/)(?:\d\d?[/-]){0,2}${YEAR}(?:[01]\d(?:[0-3]\d)?)?(?!\d)`, true],
    [String.raw`(?<=[?&]m(?:onth)?=\d\d?&)y=${YEAR}(?!\d)`, true],
    [String.raw`[?&]y=${YEAR}&m(?:onth)?=\d`, true],
    [String.raw`(?<!\d)${YEAR}[/_-]${MONTH}(?!\d)`, false],
    [String.raw`(?<!\d)${YEAR}(?<month>0[1-9]|1[0-2])(?:[0-3]\d)?(?!\d)`, false],
  ] as const
).map(([source, certain]) => ({ form: new RegExp(source, 'di'), certain }));

interface DateInUrl {
  year: number;
  month: number | null;
  certain: boolean;
  isUnixTime: boolean;
  /** The path and query up to the year, without other parameters, with 0 for a number and # for a month's name. */
  lead: string;
}

interface Calendar {
  showsPresent: boolean;
  /** A link led from December to January or back, which ids and page numbers never do. */
  turnsYears: boolean;
  isEndless: boolean;
}

/** Such a link is worth checking though its URL is known: after a resume, it is what shows a calendar's present. */
export function mayShowEvents(href: string): boolean {
  return IS_ABOUT_EVENTS.test(href);
}

export class Calendars {
  readonly #thisYear: number;
  readonly #known = new QuickLRU<number, Calendar>({ maxSize: MAX_CALENDARS });

  constructor(thisYear: number) {
    this.#thisYear = thisYear;
  }

  check(url: URL, referrer: string | null): Trap | null {
    const target = url.pathname + url.search;
    const date = findDate(target);
    if (!date) return null;
    const key = hash(url.host + date.lead);
    const calendar = this.#known.get(key) ?? {
      showsPresent: false,
      turnsYears: false,
      isEndless: false,
    };
    this.#known.set(key, calendar);
    const from = referrer?.startsWith(url.origin) ? findDate(referrer.slice(url.origin.length)) : null;
    const isStep = from?.lead === date.lead && Math.abs(from.year - date.year) <= 1;
    if (isStep && ((date.month ?? 0) - (from.month ?? 0)) * (from.year - date.year) === 11) calendar.turnsYears = true;
    if (Math.abs(date.year - this.#thisYear) <= 1) calendar.showsPresent = true;

    const isForEvents = calendar.showsPresent && IS_ABOUT_EVENTS.test(date.lead) && !IS_ARCHIVE.test(url.host + target);
    const firstYear = isForEvents ? EARLIEST_EVENT_YEAR : EARLIEST_ARCHIVE_YEAR;
    const lastYear = this.#thisYear + YEARS_AHEAD;
    if (date.year >= firstYear && date.year <= lastYear) return null;
    if (!calendar.showsPresent && this.#isRecentInAnotherEra(date.year)) return null;

    // One far date is a forecast or a typo. It takes a link from one such page to the next to make a trap.
    if (isStep ? date.certain || calendar.turnsYears : date.certain && IS_CALENDAR.test(date.lead)) {
      calendar.isEndless = true;
    }
    if (!calendar.isEndless) return null;

    const lead =
      hostPattern(url) +
      quote(date.lead).replaceAll('0', String.raw`\d+`).replace('#', '[A-Za-z]+').replace('\\?', '\\?(?:.*&)?');
    if (date.year > lastYear) {
      const limit = date.isUnixTime ? Date.UTC(lastYear + 1) / 1000 - 1 : lastYear;
      return { reason: `This calendar runs on past ${lastYear}.`, pattern: lead + digitsBeyond(limit, 'above') };
    }
    if (date.isUnixTime) return null;
    return { reason: `This calendar runs back before ${firstYear}.`, pattern: lead + digitsBeyond(firstYear, 'below') };
  }

  /** Thai sites count 543 years more, and Persian and Arabic ones about 621 and 579 fewer. */
  #isRecentInAnotherEra(year: number): boolean {
    return [543, -579, -621].some((offset) => {
      const yearsAgo = this.#thisYear + offset - year;
      return yearsAgo >= -YEARS_AHEAD && yearsAgo <= 100;
    });
  }
}

function findDate(target: string): DateInUrl | null {
  if (!/\d{4}/.test(target)) return null;
  for (const { form, certain } of DATE_FORMS) {
    const match = form.exec(target);
    const yearAt = match?.indices?.groups?.year?.[0];
    if (!match?.groups || yearAt === undefined) continue;
    const { year, month } = match.groups;
    const isUnixTime = year?.length === 10;
    return {
      year: isUnixTime ? new Date(Number(year) * 1000).getUTCFullYear() : Number(year),
      month: month ? Number(month) : null,
      certain,
      isUnixTime,
      lead: target.slice(0, yearAt).replace(/\?.*&/, '?').replace(/\d+/g, '0').replace(MONTH_BEFORE_YEAR, '#'),
    };
  }
  return null;
}

/** A pattern for the numbers that have as many digits as `limit` and lie on one side of it. */
function digitsBeyond(limit: number, side: 'above' | 'below'): string {
  const digits = String(limit);
  const choices = [...digits].flatMap((character, index) => {
    const [low, high] = side === 'above' ? [Number(character) + 1, 9] : [0, Number(character) - 1];
    const remaining = digits.length - index - 1;
    return low > high ? [] : [`${digits.slice(0, index)}[${low}-${high}]${remaining ? `\\d{${remaining}}` : ''}`];
  });
  return `(?:${choices.join('|')})`;
}
