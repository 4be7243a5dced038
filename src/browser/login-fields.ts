// Which of a page's forms signs in, and which of its fields take the name and the password. Structure counts for more
// than words, so that the page may be in any language.

export interface FormField {
  type: string;
  /** Its name, id, autocomplete and placeholder. */
  hints: string;
  isVisible: boolean;
}

export interface FormOutline {
  /** Its action, id and class, and the text of its buttons. */
  hints: string;
  fields: FormField[];
}

/** Indexes into the forms, and into that form's fields. A form of one step lacks the field of the other. */
export interface LoginFields {
  form: number;
  user: number | null;
  password: number | null;
}

export const SIGNS_IN =
  /log.?[io]n|sign.?[io]n|session|auth(?!or)|identif|anmeld|einlog|conne(?:xion|ct)|inlog|sesi[oó]n|acced|entrar|zaloguj|войти|вход|ログイン|登录|登入|로그인/i;
const DOES_OTHER =
  /regist|sign.?up|create|join|subscri|newsletter|search|forgot|lost|reset|recover|inscri|abonn|регистр|登録|注册/i;
const NAMES_USER = /user|login|e-?mail|account|identifier|benutzer|usuario/i;
const NAMES_CODE = /one-time-code|(?<![a-z])t?otp|2fa|mfa|two.?factor|(?:verification|auth|sms|security).?code/i;

const isTyped = ({ type, isVisible }: FormField): boolean =>
  isVisible && ['text', 'email', 'tel', 'number'].includes(type);

function candidate({ hints, fields }: FormOutline, form: number, isAlone: boolean): LoginFields & { score: number } {
  const indexes = (test: (field: FormField) => boolean): number[] =>
    fields.flatMap((field, index) => (test(field) ? [index] : []));
  const says = (index: number, wording: RegExp): boolean => wording.test(fields[index]?.hints ?? '');
  const [typed, passwords] = [indexes(isTyped), indexes(({ type, isVisible }) => isVisible && type === 'password')];
  const password = passwords[0] ?? null;
  const before = typed.filter((index) => index < (password ?? Infinity));
  const user =
    before.find((index) => says(index, /\busername\b/)) ??
    before.findLast((index) => says(index, NAMES_USER)) ??
    before.at(-1) ??
    null;
  const byWords = (SIGNS_IN.test(hints) ? 5 : 0) - (DOES_OTHER.test(hints) ? 5 : 0);
  if (password === null) {
    // A name must not be sent to a search box or a newsletter.
    const isNameStep = user !== null && typed.length === 1 && !DOES_OTHER.test(hints + fields[user]?.hints);
    const isLikely = isNameStep && (byWords > 0 || says(user, /\busername\b/) || (isAlone && says(user, NAMES_USER)));
    return { form, user, password, score: isLikely ? 1 : 0 };
  }
  const byPurpose = says(password, /current-password/) ? 5 : says(password, /new-password/) ? -4 : 0;
  const score = 9 + byWords + byPurpose - 2 * Math.max(0, typed.length - 1);
  // A form that asks twice sets a password.
  return { form, user, password, score: passwords.length > 1 ? 0 : score };
}

export function chooseLoginFields(forms: FormOutline[]): LoginFields | null {
  const isAlone = forms.filter(({ fields }) => fields.some(isTyped)).length === 1;
  const [best] = forms.map((form, index) => candidate(form, index, isAlone)).sort((a, b) => b.score - a.score);
  return best && best.score > 0 ? best : null;
}

/** On a page that `looksSignedIn`, a field that is only called "code" is rather for a coupon or a product. */
export function asksForSecondFactor(forms: FormOutline[], looksSignedIn: boolean): boolean {
  return forms.some(({ fields }) => {
    const typed = fields.filter(isTyped);
    return (
      typed.length > 0 &&
      typed.every(({ hints }) => NAMES_CODE.test(hints) || (!looksSignedIn && /^code\b/i.test(hints)))
    );
  });
}
