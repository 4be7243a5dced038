// What a cookie or a URL is for, as far as its spelling tells.

export interface Pair {
  key: string;
  value: string;
}

const CHOICES = 'lang|language|lng|locale|currency|country|skin|theme|style|font|fontsize|contrast|mobile|units';
const LOOKS = 'view|layout|display|mode|format|version';
const PREFERENCE = new RegExp(`(?<![a-z])(${CHOICES}|${LOOKS}|sort|order)(?![a-z])|lang|currency|pref|setting|theme`);
const SESSION = /sess|sid(?![a-z])|token|[cx]srf|auth(?!or)|nonce|ticket|jwt|clearance/;
/** Longer than a word or a number that somebody would choose. */
const RANDOM = /(?=[a-z]*\d)[a-z\d]{12}|[a-z\d+]{20}|[a-f\d]{8}-[a-f\d]{4}-/i;
const NOBODY =
  /^"?(0|-1|no|false|null|nil|none|undefined|)"?$|^"?(guest|anon|nobody|visitor"?$|public"?$|unauth|delete|expired|invalid|(log(ged)?|sign(ed)?).?o(ut|ff))/i;

const CHOICE = new RegExp(
  `^(set|change|switch|select|choose|use)? ?(${CHOICES}|hl|mobileaction|sort|per ?page|page ?size)( ?(id|code|by))?$`,
);
const LOOK = new RegExp(`\\b(use)?(${LOOKS})( as)? (list|grid|table|compact|mobile|desktop|dark|light)\\b`);
const SWITCH = new RegExp(
  `\\b(toggle|switch)\\b|\\b(set|change) (${CHOICES})\\b|\\b(list|grid|mobile|desktop|dark|light) (${LOOKS}|site)\\b`,
);
const ACCOUNT = /\b(session|reset|guest|anonymous|(log|sign) ?(in|on|out|off))\b/;

/** In lower case, with single spaces in place of punctuation and of the humps of camelCase. */
function wordsOf(text: string): string {
  const spaced = text.replace(/([a-z])([A-Z])/g, '$1 $2').replace(/%[\da-f]{2}/gi, ' ');
  return (spaced.toLowerCase().match(/[a-z\d]+/g) ?? []).join(' ');
}

export const isPreference = ({ key }: Pair): boolean => PREFERENCE.test(wordsOf(key)) && !SESSION.test(wordsOf(key));

export const isSessionName = (name: string): boolean => SESSION.test(wordsOf(name));

/** Whether it says who the visitor is, as a session's id or an anti-bot token does. */
export const isToken = (cookie: Pair): boolean =>
  !isPreference(cookie) && (SESSION.test(wordsOf(cookie.key)) || RANDOM.test(cookie.value));

export const isSignedOut = ({ value }: Pair): boolean => NOBODY.test(value);

/** A token is renewed with one of its own make: neither a plain word, nor far shorter. */
export const mayRenew = (before: string, after: string): boolean =>
  (/\d/.test(after) || RANDOM.test(after) || !/\d/.test(before)) && after.length * 4 >= before.length;

/** A session's id has no room for a choice. A signed or encrypted session, which is longer, has. */
export const isMereId = (before: string, after: string): boolean =>
  /^[\w-]{1,64}$/.test(after) && /\d/.test(after) && Math.abs(after.length - before.length) <= 1;

/** Whether the URL looks as if it chooses a language, a currency or a look. */
export function isSwitch({ pathname, search, searchParams }: URL): boolean {
  const names = [...pathname.split('/').filter(Boolean).slice(-2), ...searchParams.keys()];
  const words = wordsOf(pathname + search);
  return names.some((name) => CHOICE.test(wordsOf(name))) || LOOK.test(words) || SWITCH.test(words);
}

/** Whether the URL asks for this very cookie, as `?density=2` or `/go/compact` may. */
export function asksFor({ pathname, search, searchParams }: URL, { key, value }: Pair): boolean {
  if (searchParams.get(key) === value) return true;
  return /^[a-z][a-z_-]+$/i.test(value) && ` ${wordsOf(pathname + search)} `.includes(` ${wordsOf(value)} `);
}

/** Such a page may hand out a new session in place of the one that it was sent. */
export const isAboutSession = ({ pathname, search }: URL): boolean =>
  ACCOUNT.test(wordsOf(pathname.replace(/^.*\/(?=[^/]*\/.)/, '') + search));
