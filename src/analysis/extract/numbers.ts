// Numbers as pages write them.

/** Says why a text is no value of its field's type. */
export class UnreadableValue extends Error {
  override name = 'UnreadableValue';
}

/** A space or apostrophe is inside a number only before three digits, so that "5 12" stays two. */
const NUMBER = /(?:\d+(?:[.,]\d+|[ '’]\d{3}(?!\d))*|(?<![\p{L}\d.,])[.,]\d+)(?:e[+-]?\d+(?![\p{L}\d]))?/giu;
const CURRENCY = String.raw`(?:[A-Z]{0,2}\p{Sc}|\b(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|CZK|BRL|kr\.?)|zł|Kč|円|元)`;
const CURRENCY_BEFORE = new RegExp(`${CURRENCY} ?[-−]?$`, 'u');
const CURRENCY_AFTER = new RegExp(`^(?:[.,][-–])? ?${CURRENCY}(?!\\d)`, 'u');
/** A dash with a space after it, or a word before it, is punctuation. */
const MINUS_BEFORE = new RegExp(`(?:^[-−–] ?|(?<![\\p{L}\\d])[-−–]|−|${CURRENCY}-)(?:${CURRENCY} ?)?$`, 'u');
/** Accounts write a negative amount as (5.00) or 5.00-. Without decimals or a currency, (5) is a count and 5- a price. */
const ACCOUNTING = new RegExp(
  String.raw`^(?:\((?=.*(?:\p{Sc}|[.,]\d\d\)))(?:${CURRENCY} ?)?\d[\d.,' ]*(?:${CURRENCY})?\)|(?:${CURRENCY} ?)?[\d.,' ]+[.,]\d\d[-−](?: ?${CURRENCY})?)$`,
  'u',
);
/** The currency stands for the decimal mark, as in 19€99. */
const CURRENCY_AS_MARK = /(?<![.,]\d{1,2}|\p{Sc} ?[\d.,]{1,12})(?<=\d)(?:€| € )(\d\d)(?![.,]?\d| ?€)/gu;
/** A range often names its currency only once. */
const RANGE_MARK = '(?:[-–—~〜～]|to|bis|à|a|tot|do|до)';
const RANGE_BEFORE = new RegExp(String.raw`\d[kK]? ?${RANGE_MARK} ?$`, 'u');
const RANGE_AFTER = new RegExp(String.raw`^[kK]? ?${RANGE_MARK} ?\d[\d.,]*(?![\d.,]| ?%)`, 'u');
const GROUPED = /^[1-9]\d{0,2}(?:(?:\D\d{3})+|(?:,\d\d)+,\d{3})$/;
const MULTIPLES: [suffix: RegExp, exponent: number][] = [
  [/^(?:[kK]| ?thousand| ?Tsd)(?!\p{L})/u, 3],
  [/^ ?[万萬]/, 4],
  [/^ ?[Ll]akhs?(?!\p{L})/u, 5],
  [/^ ?[Cc]rores?(?!\p{L})/u, 7],
  [/^(?:M| ?[Mm]illion(?:s|en)?| ?Mio)(?!\p{L})/u, 6],
  [/^ ?[億亿]/, 8],
  [/^(?:B| ?bn| ?billion| ?Mrd)(?!\p{L})/u, 9],
];
const CONTEXT_CHARS = 12;
const ZEROS = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50, 0xff10];

/** Arabic, Persian, Devanagari, Bengali, Thai and full-width digits and separators as ASCII, without direction marks. */
export function withAsciiDigits(text: string): string {
  return text
    .replace(/(?![0-9])\p{Nd}/gu, (digit) => {
      const code = digit.charCodeAt(0);
      const zero = ZEROS.find((first) => code >= first && code < first + 10);
      return zero === undefined ? digit : String(code - zero);
    })
    .replace(/[٫．]/g, '.')
    .replace(/[٬，]/g, ',')
    .replace(/[\u200e\u200f\u061c]/g, '');
}

/** The language tag as `Intl` wants it, or null for one that it has no data for. */
export function knownLocale(tag: string | undefined): string | null {
  try {
    return (
      Intl.NumberFormat.supportedLocalesOf(
        tag
          ?.trim()
          .split(/[.,;\s]/)[0]
          ?.replaceAll('_', '-'),
      )[0] ?? null
    );
  } catch {
    return null;
  }
}

function decimalMark(locale: string): string | undefined {
  return (1.5).toLocaleString(locale, { numberingSystem: 'latn' })[1];
}

/** The digits with a point for the decimal mark, and nothing between thousands. */
function plainDigits(written: string, locale: () => string | null): string {
  const marks: string[] = written.match(/\D/g) ?? [];
  const last = marks.at(-1);
  if (last === undefined) return written;
  let hasFraction = /[.,]/.test(last) && marks.indexOf(last) === marks.length - 1;
  if (hasFraction && marks.length === 1 && GROUPED.test(written)) {
    const language = locale();
    if (language === null) {
      throw new UnreadableValue(
        `is ambiguous: "${last}" may mark decimals or thousands, and the page names no language. Give a locale, such as en or de`,
      );
    }
    hasFraction = decimalMark(language) === last;
  }
  const at = hasFraction ? written.lastIndexOf(last) : written.length;
  const whole = written.slice(0, at);
  if (/\D/.test(whole) && !GROUPED.test(whole)) throw new UnreadableValue('is not a number');
  return `${whole.replace(/\D/g, '')}.${written.slice(at + 1)}0`;
}

/** The one number in a text, or its one amount of money. `locale` is asked only where "1.299" could be either. */
export function readNumber(raw: string, locale: () => string | null): number {
  const text = withAsciiDigits(raw).replace(CURRENCY_AS_MARK, ',$1 €');
  const found = Array.from(text.matchAll(NUMBER), ({ 0: written, index }) => ({
    written,
    before: text.slice(Math.max(0, index - CONTEXT_CHARS), index),
    after: text.slice(index + written.length, index + written.length + CONTEXT_CHARS),
  }));
  const money = found.filter(({ before, after }) => CURRENCY_BEFORE.test(before) || CURRENCY_AFTER.test(after));
  const candidates = money.length > 0 ? money : found;
  const [first] = candidates;
  if (!first) throw new UnreadableValue('holds no number');
  if (candidates.some(({ written }) => written !== first.written)) {
    throw new UnreadableValue('holds several numbers. Choose one with a pattern or a narrower selector');
  }
  const { written, before, after } = first;
  if (RANGE_BEFORE.test(before) || RANGE_AFTER.test(after)) {
    throw new UnreadableValue('is a range. Choose one end with a pattern');
  }
  if (/^ ?[¼-¾⅐-⅞]/.test(after)) throw new UnreadableValue('has a fraction. Leave the field as text');
  const [digits = '', exponent = '0'] = written.toLowerCase().split('e');
  // Only after a currency is an m no metre.
  const scale = CURRENCY_BEFORE.test(before) ? after.replace(/^m/, 'M') : after;
  const multiple = MULTIPLES.find(([suffix]) => suffix.test(scale))?.[1] ?? 0;
  const size = Number(`${plainDigits(digits, locale)}e${Number(exponent) + multiple}`);
  if (!Number.isFinite(size) || (exponent === '0' && size > Number.MAX_SAFE_INTEGER)) {
    throw new UnreadableValue('has more digits than a number holds. Leave the field as text');
  }
  return size > 0 && (MINUS_BEFORE.test(before) || ACCOUNTING.test(text)) ? -size : size;
}
