// What differs from one load of a page to the next without being news: clocks, tokens and live counters.

const HOUR_MS = 3_600_000;
const MASK = '\0';
const LANGUAGES = ['en', 'de', 'fr', 'es', 'it', 'pt', 'nl', 'pl', 'sv'];

const WEEKDAY = '(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?';
const DAY = String.raw`\d{1,2}(?:st|nd|rd|th|\.)?`;
const DATE = String.raw`${WEEKDAY}(?:\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)|${DAY} (?:de )?\p{L}{3,11}\.?,? (?:de )?\d{4}|\p{L}{3,9}\.? ${DAY},? \d{4})`;
const TIME = String.raw`\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?: ?[ap]\.?m\b\.?)?(?: ?(?:Z|UTC|GMT)\b| ?(?:GMT)?[+-]\d\d:?\d\d)?`;
const MOMENT = new RegExp(
  String.raw`(?<![\p{L}\d])(?:(${DATE})(?:(?:T|,? (?:at |um |- )?)(${TIME}))?|(${TIME})(?:,? (?:on )?(${DATE}))?)(?!\d)`,
  'giu',
);
const CLOCK_LABEL =
  /\b(generated|rendered|cached|served|retrieved|fetched|printed|refreshed|checked|as of|timestamp|today is|time is|(server|current|local|page) time|time now|stand)\W{1,3}((on|at|now)\W{1,3})?$/i;
/** Before a date alone, these may well tell of a real edit. */
const EDIT_LABEL = /\b(updated|modified|edited)\W{1,3}((on|at)\W{1,3})?$/i;

const UNIT = '(?:second|sec|minute|min|hour|hr|day|week|month|year)s?';
const PATTERNS = [
  String.raw`\b(?:\d{1,4}|an?|a few) ?(?:${UNIT}|[smhd]) ago\b|\bjust now\b`,
  String.raw`\bvor \d{1,4} (?:sekunde|minute|stunde|tag)\w{0,2}|\bil y a \d{1,4} \w{1,9}|\bhace \d{1,4} \w{1,9}`,
  String.raw`\b\d{1,4} (?:\S{3,9} (?:fa|geleden|temu|sedan)\b|\S{3,9} назад)|\bhá \d{1,4} \w{1,9}|\d{1,4} ?(?:秒|分钟?|時間|小时|日|天|분|시간) ?[前전]`,
  String.raw`\b\d{1,4} queries(?: in \d[\d.,]{0,12})?|(?<=\b(?:erstellt|generiert|générée?|generada) [ie]n )\d[\d.,]{0,12}`,
  String.raw`(?<=\bserved by:? )[\w.-]{1,60}\d\b|(?<=\brequest #)\d{1,12}`,
  String.raw`\b\d[\d,.]{0,12}(?= (?:visits|visitors|viewing|watching now|online now|aufrufe|besucher|personen sehen|vues|visiteurs|personnes regardent|visitas)\b)`,
  String.raw`(?<=\b(?:generated|rendered|served|loaded|processed|executed|built|took|(?:render|load|response|query) time)(?: in|:)? )\d[\d.,]{0,12} ?(?:[mµ]?s|(?:milli)?sec(?:ond)?s?)\b`,
  String.raw`(?<=\b(?:ends|expires|closes) in:? )(?:\d{1,3}(?::| ?(?:${UNIT}|[dhms])\b,? ?)?){1,4}`,
  String.raw`\b\d[\d,.]{0,12}(?= (?:(?:page )?views|(?:other )?(?:people|visitors|users|guests|shoppers|customers|others) (?:are |is )?(?:currently )?(?:online|viewing|looking|watching|browsing))\b)`,
  String.raw`(?<=\b(?:views|viewed|accessed|visits|visitors|aufrufe|besucher|(?:visitors|users) online|visitor(?: number| no\.)?):? #?)\d[\d,.]{0,12}`,
  String.raw`\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b`,
  String.raw`(?<=\b(?:token|nonce|csrf|sid|session(?=: ?[a-z]{0,20}\d\w{0,20}[a-z])|(?:request|session|trace|ray|correlation)[ _-]?id)(?:[:=] ?| #?(?=[a-z-]{0,20}\d)))[\w+/=.-]{4,200}`,
  String.raw`(?<=[?&](?:_|t|ts|v|cb|rand|sig|signature|expires)=)[\w%.-]{1,200}`,
];
const NOISE = new RegExp(PATTERNS.join('|'), 'gi');
const WORD = /[\w+=-]{10,}/g;

/** Letters and digits that alternate as in no word, part number or slug. */
function isRandom(word: string): boolean {
  const switches = word.match(/\d[a-z]|[a-z]\d/gi)?.length ?? 0;
  if (/^[\da-f]{12,}$/.test(word)) return switches > 0;
  const caseSwitches = word.match(/[a-z][A-Z]/g)?.length ?? 0;
  const isSlug = (word.match(/[-_]/g)?.length ?? 0) > word.length / 10;
  return word.length >= 20 && !isSlug && switches > 0 && switches + caseSwitches >= word.length / 6;
}

const NOISY_KEY =
  /(^| )(token|nonce|csrf|xsrf|signature|etag|cursor|timestamp|took|elapsed|(request|req|session|trace|span|correlation|build) id|(server|response|query|render|current|execution) time|(generated|rendered|cached|served|fetched|retrieved|updated|modified)( at| on| time)?)( ms)?$|^(ts|now|qtime|rid|uptime|views|view count|visits|visitors|request (count|number)|(duration|latency|processing|time) ms)$/;

/** Whether the name of a member in JSON says that its value is a clock or a token. */
export function isNoisyKey(key: string): boolean {
  const words = key.replace(/([a-z])([A-Z])/g, '$1 $2').replace(/[^a-z\d]+/gi, ' ');
  return NOISY_KEY.test(words.trim().toLowerCase());
}

const monthNames = LANGUAGES.map((language) => new Intl.DateTimeFormat(language, { month: 'long', timeZone: 'UTC' }));

function namesDay(date: string, day: Date): boolean {
  const [year, month] = [day.getUTCFullYear(), day.getUTCMonth() + 1];
  const numbers = (date.match(/\d+/g) ?? []).map(Number);
  const spells = (...parts: number[]): boolean => numbers.toSorted().join() === parts.sort().join();
  if (numbers.length === 3) return [year, year % 100].some((spelt) => spells(spelt, month, day.getUTCDate()));
  const words = date.toLowerCase().match(/\p{L}{3,}/gu) ?? [];
  const isMonth = (word: string): boolean => monthNames.some((name) => name.format(day).toLowerCase().startsWith(word));
  return spells(year, day.getUTCDate()) && words.some(isMonth);
}

/**
 * Blanks the noise in a text. A date or time is noise only where it tells when the page was made, so the date of an
 * event and a shop's opening hours still count.
 */
export class NoiseMask {
  /** The dates that some time zone had at those times. */
  private readonly days: Date[];

  /** `timesMs` are when the captures were made. Both sides get one mask, so that equal texts stay equal. */
  constructor(private readonly timesMs: number[]) {
    this.days = timesMs.flatMap((timeMs) => [-12, 0, 14].map((hours) => new Date(timeMs + hours * HOUR_MS)));
  }

  apply(text: string): string {
    return text
      .replace(MOMENT, (moment: string, date1?: string, time1?: string, time2?: string, date2?: string, at = 0) => {
        const lead = text.slice(Math.max(0, at - 30), at);
        const isLabelled = CLOCK_LABEL.test(lead) || ((time1 ?? time2) !== undefined && EDIT_LABEL.test(lead));
        return isLabelled || this.isClock(date1 ?? date2, time1 ?? time2) ? MASK : moment;
      })
      .replace(NOISE, MASK)
      .replace(WORD, (word) => (isRandom(word) || this.isEpochTime(Number(word)) ? MASK : word));
  }

  /** In seconds or milliseconds. */
  isEpochTime(value: number): boolean {
    return this.timesMs.some((timeMs) => [value, value * 1000].some((ms) => Math.abs(ms - timeMs) < 24 * HOUR_MS));
  }

  private isClock(date: string | undefined, time: string | undefined): boolean {
    const [, minute = 0, second = 0, fraction = 0] = (/^[\d:.,]+/.exec(time ?? '')?.[0] ?? '').split(/\D/).map(Number);
    // What people plan begins on a whole minute, or ends a second before the hour.
    if (date !== undefined && second + fraction > 0 && !(minute === 59 && second === 59)) return true;
    const isThisMinute = this.timesMs.some((timeMs) => (new Date(timeMs).getUTCMinutes() - minute + 60) % 30 <= 1);
    if (date === undefined) return isThisMinute && (minute % 5 !== 0 || /:\d\d:/.test(time ?? ''));
    return (time === undefined || isThisMinute) && this.days.some((day) => namesDay(date, day));
  }
}
