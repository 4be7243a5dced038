import { hash } from 'node:crypto';
import { statSync } from 'node:fs';
import type { Permit } from '../pacing/limiter.ts';
import { type HeaderList, isSecretHeader } from '../protocol/headers.ts';
import type { Settings } from '../protocol/settings.ts';
import { headerProblem } from '../settings/check-config.ts';
import { type FileCookie, isOfTarget, readCookiesFile } from '../settings/cookies-file.ts';
import { overrideOf } from '../settings/resolve.ts';
import { hasCredentials, type Secrets } from '../settings/secrets.ts';
import { CookieJars, type SignIn } from './cookie-jars.ts';
import { type CookieExchange, pairsOf } from './guarded-jar.ts';
import { REDACTED } from './redactor.ts';
import type { Sessions } from './sessions.ts';

/** What the user has given one target. */
interface Given {
  source: string;
  plain: HeaderList;
  credentials: HeaderList;
  cookiesFile?: string | null;
  fromFile: FileCookie[];
  signIn: SignIn;
  redactions: Redactions | null;
}

/** Who one request says that it is. */
export interface Identity {
  /** The user's, which replace ours of the same name. */
  headers: HeaderList;
  /** Empty when there are none. */
  cookieHeader: string;
  jar: Pick<CookieExchange, 'set' | 'headerFor' | 'visit'>;
  redactions: Redactions | null;
  /** The target whose credentials or session it carries, if any. */
  owner: string | null;
}

export interface IdentityParts {
  settings(): Settings;
  secrets: Secrets;
  /** By default, empty ones that are not stored. */
  jars?: CookieJars;
  sessions?: Sessions;
  /** Whether the target was asked over https before this process began. */
  usedHttps?(target: string): boolean;
}

/** Changes when the file does. */
function versionOf(path: string): string {
  try {
    const { ino, size, ctimeMs } = statSync(path);
    return `${ino} ${size} ${ctimeMs}`;
  } catch {
    return 'missing';
  }
}

/** Keeps the user's headers and cookies to their own target, and each sticky session's cookies to itself. */
export class Identities {
  private readonly jars: CookieJars;
  private readonly given = new Map<string, Given>();
  private readonly secureTargets = new Map<string, boolean>();

  constructor(private readonly parts: IdentityParts) {
    this.jars = parts.jars ?? new CookieJars();
  }

  /** Reads every cookies file now, so that one that is moved later is not missed. */
  load(): void {
    for (const target of Object.keys(this.parts.settings().targets)) this.givenTo(target);
  }

  hasCredentials(target: string): boolean {
    return hasCredentials(this.parts.settings(), target);
  }

  of(permit: Permit, url: URL): Identity {
    const given = isOfTarget(url.hostname, permit.target) ? this.givenTo(permit.target) : null;
    const { plain = [], credentials = [], redactions = null, signIn } = given ?? {};
    const staysSecret = !signIn || this.isDowngrade(permit.target, url);
    const jar = this.jars.exchangeOf(permit, url.href);
    const ofSession = this.parts.sessions?.ownerOf(permit.target, jar.visit) ?? null;
    const cookieHeader = jar.open(
      this.jars.jarFor(permit, this.signInFor(given, ofSession)),
      staysSecret ? [] : signIn.fromHeader,
    );
    return {
      headers: staysSecret ? plain : [...plain, ...credentials],
      cookieHeader,
      jar,
      redactions: redactions ?? (ofSession === null ? null : { names: [], values: [] }),
      owner: ofSession ?? (redactions && permit.target),
    };
  }

  scriptCookies(target: string, url: URL): FileCookie[] {
    const given = isOfTarget(url.hostname, target) ? this.givenTo(target) : null;
    const signIn = this.signInFor(given, this.parts.sessions?.get(target) ? target : null);
    return this.jars.jarFor({}, signIn).cookies.forScripts(url.href);
  }

  /** The URL to ask for: a link is stored with a mark where its page had a token. */
  revealed(permit: Permit, url: string): string {
    const { sessions } = this.parts;
    if (!sessions || !url.includes(REDACTED)) return url;
    const owner = sessions.ownerOf(permit.target, this.jars.exchangeOf(permit, url).visit) ?? permit.target;
    return sessions.redactor.reveal(url, owner);
  }

  /** Whose jar to use. A target that has credentials of its own keeps to them, whichever page asks. */
  private signInFor(given: Given | null, ofSession: string | null): SignIn | undefined {
    if (given?.redactions) return given.signIn;
    return ofSession === null ? undefined : this.givenTo(ofSession)?.signIn;
  }

  /** A target that has been asked over https gets no credential header in the clear. */
  private isDowngrade(target: string, { protocol }: URL): boolean {
    const isSecure =
      protocol === 'https:' || (this.secureTargets.get(target) ?? this.parts.usedHttps?.(target) ?? false);
    this.secureTargets.set(target, isSecure);
    return isSecure && protocol === 'http:';
  }

  private givenTo(target: string): Given | null {
    const { headers, publicHeaders, cookiesFile } = overrideOf(this.parts.settings(), target);
    const session = this.parts.sessions?.get(target);
    if (!headers && !cookiesFile && !session) return null;
    const filled = Object.entries(headers ?? {}).map(([name, text]) => {
      return { name, value: this.parts.secrets.fill(text).trim(), isSecret: isSecretHeader(name, text, publicHeaders) };
    });
    const source = JSON.stringify([filled, cookiesFile, cookiesFile && versionOf(cookiesFile), session?.digest]);
    const known = this.given.get(target);
    if (known?.source === source) return known;
    const sendable = filled.filter(({ name, value }) => !headerProblem(name, value));
    const list = (isSecret: boolean): HeaderList =>
      sendable.filter((header) => header.isSecret === isSecret).map(({ name, value }) => [name, value]);
    const isCookie = ([name]: [string, string]): boolean => /^cookie$/i.test(name);
    const credentials = list(true).filter((header) => !isCookie(header));
    const fromHeader = list(true)
      .filter(isCookie)
      .flatMap(([, value]) => value.split(/\s*;\s*/).flatMap(pairsOf));
    const fromFile = cookiesFile ? readAgain(cookiesFile, target, known) : [];
    const values = [
      ...credentials.map(([, value]) => value.replace(/^\w+ /, '')),
      ...[...fromHeader, ...fromFile].map(({ value }) => value),
    ];
    for (const cookie of [...fromHeader, ...fromFile]) this.parts.sessions?.redactor.learnCookie(cookie, target);
    this.parts.sessions?.redactor.learnHeaders(credentials, target);
    const redactions =
      values.length > 0 || session ? { names: credentials.map(([name]) => name.toLowerCase()), values } : null;
    const digest = hash(
      'sha256',
      JSON.stringify([credentials, fromHeader, fromFile]) + (session?.digest ?? ''),
      'base64',
    );
    const signIn = {
      target,
      digest,
      fromFile: [...fromFile, ...(session?.cookies ?? [])],
      fromHeader,
      isLogin: Boolean(session),
    };
    const given = { source, plain: list(false), credentials, cookiesFile, fromFile, signIn, redactions };
    this.given.set(target, given);
    return given;
  }
}

/** A file that has been read may be moved, or be half written just now. Its cookies then stay as they were. */
function readAgain(path: string, target: string, known?: Given): FileCookie[] {
  try {
    return readCookiesFile(path, target);
  } catch (error) {
    if (known?.cookiesFile === path) return known.fromFile;
    throw error;
  }
}

const MARK = '[redacted]';
/** A shorter value would be found by chance in headers that have nothing to do with it. */
const MIN_SECRET_CHARS = 8;
/** Headers without which the archive cannot be read or followed. */
const NEVER_REDACTED = /^(content-(type|length|encoding)|transfer-encoding|location|host)$/i;

/** The credentials that a request carried. */
interface Redactions {
  /** Headers that are secret as a whole, in lower case. */
  names: string[];
  /** Values to look for in the other headers, where a site may echo them. */
  values: string[];
}

/**
 * A request's or response's head without the user's credentials. Every cookie goes, whoever set it: one that a site
 * gives to a signed-in visitor opens the account just as well. `tokenNames` are further headers to redact,
 * whoever sent the request. `names` are the headers that were changed.
 */
export function redactHead(
  head: Buffer,
  redactions: Redactions | null,
  tokenNames: string[] = [],
  scrub = (text: string): string => text,
): { bytes: Buffer; names: string[] } {
  if (!redactions && tokenNames.length === 0) return { bytes: head, names: [] };
  const wholly = [...(redactions?.names ?? []), ...tokenNames.map((name) => name.toLowerCase())];
  const secrets = (redactions?.values ?? []).filter(({ length }) => length >= MIN_SECRET_CHARS);
  const redact = (name: string, value: string): string => {
    if (/^cookie$/i.test(name)) return value.replace(/(^ |; ?)([^=;]*=)?[^;]*/g, `$1$2${MARK}`);
    if (/^set-cookie2?$/i.test(name)) return value.replace(/^(\s*(?:[^=;]*=)?)[^;]*/, `$1${MARK}`);
    if (wholly.includes(name.toLowerCase())) return ` ${MARK}`;
    return NEVER_REDACTED.test(name) ? value : secrets.reduce((text, secret) => text.replaceAll(secret, MARK), value);
  };
  const names = new Set<string>();
  const field = /(?<=\n)([^:\r\n]+):([^\r\n]*(?:\r?\n[ \t][^\r\n]*)*)/g;
  const text = head.toString('latin1').replace(field, (_line, name: string, value: string) => {
    const kept = scrub(redact(name.trim(), value));
    if (kept !== value) names.add(name.trim());
    return `${name}:${kept}`;
  });
  return { bytes: Buffer.from(text, 'latin1'), names: [...names] };
}
