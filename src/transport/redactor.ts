// Knows a run's passwords and session tokens, and takes them out of any text that is about to be stored.

import { hash } from 'node:crypto';
import QuickLRU from 'quick-lru';
import { type HeaderList, looksLikeCredential } from '../protocol/headers.ts';
import { decodeLeniently } from '../protocol/url.ts';
import { isSessionName, isSignedOut, type Pair } from './cookie-signs.ts';

/** Letters alone, so that it reads the same in a URL, in JSON and in HTML. */
export const REDACTED = 'REDACTED';
const MARK = new RegExp(`${REDACTED}[\\da-f]{12}`, 'g');
/** A mark ends in part of its token's digest, from which a shorter token could be worked out. */
const MIN_CHARS_FOR_DIGEST = 16;
const MIN_TOKEN_CHARS = 8;
/** Each text is searched for every one. A token in use stays among the recent. */
const MAX_SOUGHT = 200;
const MAX_MARKS = 10_000;
const MAX_CONSTANTS = 20_000;

const TOKEN_NAME =
  /(?:access|refresh|id|auth|authenticity|authori[sz]ation|session|bearer|api|user|login|security|verification|jwt)token$|(?:jwt|bearer|authorization|sess(?:ion)?(?:id|key|secret)|sectok)$|[cx]srf(?:middleware)?(?:token)?$/;
/** Elsewhere these name a next page, a document or a country. */
const TOKEN_NAME_WHILE_SIGNING_IN = /token|secret|ticket|^(?:access|refresh|auth|session|sid|code)$/;
const JWT = /\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*/g;
const QUOTED_PAIR =
  /(?<![\w-])([\w-]{3,60})(?:\\?["']|&quot;)?\]?\s{0,4}[:=]\s{0,4}(?:\\?["']|&quot;)((?:[\w.~+/=%|: -]|\\\/){8,4096})(?:\\?["']|&quot;)/g;
const PARAMETER = /(?:^|[?#;]|(?<!&)&)([\w-]{3,60})=([\w.~+/=%|-]{8,4096})(?=$|[&#"'<\s\\])/g;
const STRING_LITERAL = /["'`]([\w.~+/=|:-]{12,256})(?=\\?["'`])/g;
/** The others are new with each request, or name a place in a list. */
const KEY_HEADER = /^(?!.*(?:idempoten|websocket|cache|page|continuation|next)).*key/i;
const FIELD = /<(?:input|meta)\s[^<>]{1,5000}>/gi;
const PATH = /^\/(?:[a-z\d/_.-]|[A-Z][a-z]{2})*$/;
const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;

const lettersOf = (name: string): string => name.toLowerCase().replace(/[^a-z]/g, '');

/** Not a word, a number or an address, any of which a page may hold for other reasons. */
const mayBeToken = (value: string): boolean =>
  value.length >= MIN_TOKEN_CHARS && !/^(?:[a-z]{1,15}|[\d.]{1,15})$|^https?[:%]|\s/i.test(value) && !PATH.test(value);

const looksRandom = (value: string): boolean =>
  mayBeToken(value) && (/\d/.test(value) ? value.length >= 12 : /^(?=.*[a-z])(?:.*?[A-Z]){5}.{12}/.test(value));

/** The ways in which a value is written in a URL, a form, JSON and HTML. Bodies are searched as Latin-1. */
function spellingsOf(value: string): string[] {
  const json = JSON.stringify(value).slice(1, -1);
  const html = value.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;').replaceAll('"', '&quot;');
  const form = new URLSearchParams({ v: value }).toString().slice(2);
  const asciiJson = json.replace(/[\x7f-\uffff]/g, (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, '0')}`);
  const texts = [
    value,
    json,
    json.replaceAll('/', '\\/'),
    asciiJson,
    html,
    form,
    encodeURIComponent(Buffer.from(value).toString()),
  ];
  const quoted = ['&#39;', '&#039;', '&#x27;'].map((entity) => html.replaceAll("'", entity));
  return [...new Set([...texts, ...quoted].flatMap((text) => [text, Buffer.from(text).toString('latin1')]))];
}

/** Whether a text holds this password, as it is or as a script would encode it. */
export function holdsPassword(text: string, password: string): boolean {
  const decoded = [...text.matchAll(/[\w+/-]{8,}/g)].map(([run]) => Buffer.from(run, 'base64').toString('latin1'));
  return spellingsOf(password).some((spelling) => [text, ...decoded].some((one) => one.includes(spelling)));
}

/**
 * A token gives way to a mark of its own, so that `reveal` can put it back for the site that it came from: a link
 * that holds one still works, and so does a page that the browser gets from the archive.
 */
export class Redactor {
  private readonly passwords = new Set<string>();
  /** Each spelling of a token, with its mark. */
  private readonly sought = new QuickLRU<string, string>({ maxSize: MAX_SOUGHT });
  private readonly byMark = new QuickLRU<string, { spelling: string; owner: string }>({ maxSize: MAX_MARKS });
  /** The random-looking strings in script files, which are the same for every user. */
  private readonly constants = new QuickLRU<string, true>({ maxSize: MAX_CONSTANTS });

  addPassword(password: string): void {
    for (const spelling of spellingsOf(password)) this.passwords.add(spelling);
  }

  /** `owner` is the target whose session it belongs to. */
  addToken(value: string, owner: string): void {
    if (!mayBeToken(value) || value.includes(REDACTED) || isSignedOut({ key: '', value })) return;
    if (this.sought.get(value) !== undefined && /^[\w.-]+$/.test(value)) return;
    for (const spelling of new Set([value, decodeLeniently(value)].flatMap(spellingsOf))) {
      const hasDigest = spelling.length >= MIN_CHARS_FOR_DIGEST;
      const mark = REDACTED + (hasDigest ? hash('sha256', spelling).slice(0, 12) : '');
      this.sought.set(spelling, mark);
      if (hasDigest) this.byMark.set(mark, { spelling, owner });
    }
  }

  /** Other cookies hold things such as a workspace's id, which belongs in the pages and their addresses. */
  learnCookie({ key, value, httpOnly }: Pair & { httpOnly?: boolean }, owner: string, isFromLogin = false): void {
    const bare = value.replace(/^"|"$/g, '');
    const isOpaque = httpOnly ? looksRandom(bare) : isFromLogin && /(?=[a-z]*\d)[a-z\d]{16}/i.test(bare);
    if (isSessionName(key) || isOpaque || this.sought.has(bare)) this.addToken(bare, owner);
  }

  learnHeaders(headers: HeaderList, owner: string): void {
    for (const [name, value] of headers) {
      if (/^set-cookie$/i.test(name)) {
        const [, key = '', content = ''] = /^([^=;]*)=([^;]*)/.exec(value) ?? [];
        this.learnCookie({ key, value: content.trim(), httpOnly: /;\s*httponly/i.test(value) }, owner);
      } else if (/^cookie$/i.test(name)) {
        for (const [, key = '', content = ''] of value.matchAll(/([^=; ]+)=([^;]*)/g))
          this.learnCookie({ key, value: content }, owner);
      } else if (carriesToken(name, value)) this.addToken(value.replace(/^\w+ /, ''), owner);
    }
  }

  /** A request's key may be the user's or the app's. One that stands in the app's code is no secret, and replay needs it. */
  learnKeys(headers: HeaderList, owner: string): void {
    for (const [name, value] of headers) {
      const bare = value.replace(/^\w+ /, '');
      if (KEY_HEADER.test(name) && looksRandom(bare) && !this.constants.get(bare)) this.addToken(bare, owner);
    }
  }

  learnScriptFile(source: string): void {
    // A copy, since a part of a string keeps all of it in memory.
    for (const [, value = ''] of source.matchAll(STRING_LITERAL))
      if (looksRandom(value)) this.constants.set(Buffer.from(value).toString(), true);
  }

  /** An entry of localStorage or sessionStorage. */
  learnStored(key: string, value: string, owner: string): void {
    const bare = value.replace(/^"|"$/g, '');
    if (/^[[{]/.test(value)) this.learnText(value, owner, true);
    else if (isSessionName(key) || bare.match(JWT)) this.addToken(bare, owner);
  }

  /** Finds the tokens in a URL, a form, JSON or a page by their names. `isAboutSession` widens the names that count. */
  learnText(text: string, owner: string, isAboutSession: boolean): void {
    const isJson = /^\s*[[{]/.test(text);
    const consider = (name: string, value: string, isField = false): void => {
      const letters = lettersOf(name);
      const isNamed =
        TOKEN_NAME.test(letters) ||
        (isField && letters === 'token') ||
        (isAboutSession && TOKEN_NAME_WHILE_SIGNING_IN.test(letters) && !/type$|page|next/.test(letters));
      const bare = value.replace(/^Bearer /, '').replaceAll('\\/', '/');
      // In code, such a name is as often given a constant such as "X-CSRF-Token".
      if (isNamed && (looksRandom(bare) || (isJson && isAboutSession && letters !== 'code')))
        this.addToken(bare, owner);
    };
    for (const [token] of text.matchAll(JWT)) this.addToken(token, owner);
    for (const [, name = '', value = ''] of text.matchAll(QUOTED_PAIR)) consider(name, value, text[0] === '<');
    for (const [, name = '', value = ''] of text.matchAll(PARAMETER)) if (/\d/.test(value)) consider(name, value);
    for (const [tag] of text.matchAll(FIELD)) {
      const [name, value] = [/\sname=["']?([^"'\s>]+)/i, /\s(?:value|content)=["']?([^"'\s>]+)/i].map((at) =>
        at.exec(tag),
      );
      if (name?.[1] && value?.[1]) consider(name[1], value[1], true);
    }
  }

  /** For the answer to a login or a refresh: a token by itself, or JSON, whatever that calls its tokens. */
  learnGrant(body: string, owner: string): void {
    const bare = /^"?(?:Bearer )?([\w.~+/=|-]{12,4096})"?$/.exec(body.trim())?.[1];
    if (bare && looksRandom(bare)) this.addToken(bare, owner);
    if (!/^\s*[[{]/.test(body)) return;
    for (const [, value = ''] of body.matchAll(/:\s*"([\w.~+/=|-]{20,4096})"/g))
      if (looksRandom(value) && !UUID.test(value)) this.addToken(value, owner);
  }

  scrub(text: string): string {
    const found = [...this.sought].filter(([spelling]) => text.includes(spelling));
    // The longest first, since one may be part of another.
    found.sort(([a], [b]) => b.length - a.length);
    let scrubbed = found.reduce((rest, [spelling, mark]) => rest.replaceAll(spelling, mark), text);
    for (const password of this.passwords) if (scrubbed.includes(password)) scrubbed = without(password, scrubbed);
    return scrubbed;
  }

  /** Puts back the tokens of this target's session. Passwords stay out. */
  reveal(text: string, owner: string): string {
    return text.replace(MARK, (mark) => {
      const token = this.byMark.get(mark);
      if (token?.owner !== owner) return mark;
      this.sought.set(token.spelling, mark);
      return token.spelling;
    });
  }
}

/** A header by which a script says who the user is. A key is left to `learnKeys`, since it may be the app's own. */
export const carriesToken = (name: string, value: string): boolean =>
  looksLikeCredential(name, value) && !/key|cookie|authenticate|^access-control-|page|continuation|next/i.test(name);

/** A password that is a plain word goes only where it is a password's value. To take it out of prose would give it away. */
function without(password: string, text: string): string {
  if (password.length >= MIN_TOKEN_CHARS && !/^(?:[a-z ]{1,15}|\d{1,15})$/i.test(password))
    return text.replaceAll(password, REDACTED);
  const literal = password.replace(/[^\w]/g, (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, '0')}`);
  const asValue = `((?:pass|pwd)\\w*["']?\\s?[:=]\\s?["']?|type=["']?password[^<>]{0,300}value=["']?)${literal}(?!\\w)`;
  return text.replace(new RegExp(asValue, 'gi'), `$1${REDACTED}`);
}
