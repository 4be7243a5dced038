import { hash } from 'node:crypto';
import { statSync } from 'node:fs';
import type { Permit } from '../pacing/limiter.ts';
import { ALWAYS_SECRET, type HeaderList, isSecretHeader } from '../protocol/headers.ts';
import type { Settings } from '../protocol/settings.ts';
import { headerProblem } from '../settings/check-config.ts';
import { type FileCookie, isOfTarget, readCookiesFile } from '../settings/cookies-file.ts';
import { overrideOf } from '../settings/resolve.ts';
import type { Secrets } from '../settings/secrets.ts';
import { CookieJars, type SignIn } from './cookie-jars.ts';
import { type CookieExchange, pairsOf } from './guarded-jar.ts';

/** What the user has given one target. */
interface Given {
  source: string;
  plain: HeaderList;
  credentials: HeaderList;
  cookiesFile?: string | null;
  signIn: SignIn;
  redactions: Redactions | null;
}

/** Who one request says that it is. */
export interface Identity {
  /** The user's, which replace ours of the same name. */
  headers: HeaderList;
  /** Empty when there are none. */
  cookieHeader: string;
  jar: Pick<CookieExchange, 'set' | 'headerFor'>;
  redactions: Redactions | null;
}

export interface IdentityParts {
  settings(): Settings;
  secrets: Secrets;
  /** By default, empty ones that are not stored. */
  jars?: CookieJars;
  /** Whether the target was asked over https before this process began. */
  usedHttps?(target: string): boolean;
}

/** Whether the user has given this target a cookies file, a Cookie header or an Authorization header. */
export function hasCredentials(settings: Settings, target: string): boolean {
  const { headers, cookiesFile } = overrideOf(settings, target);
  return Boolean(cookiesFile) || Object.entries(headers ?? {}).some(([name, text]) => text && ALWAYS_SECRET.test(name));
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
    const cookieHeader = jar.open(
      this.jars.jarFor(permit, redactions ? signIn : undefined),
      staysSecret ? [] : signIn.fromHeader,
    );
    return { headers: staysSecret ? plain : [...plain, ...credentials], cookieHeader, jar, redactions };
  }

  scriptCookies(target: string, url: URL): FileCookie[] {
    const given = isOfTarget(url.hostname, target) ? this.givenTo(target) : null;
    return this.jars.jarFor({}, given?.redactions ? given.signIn : undefined).cookies.forScripts(url.href);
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
    if (!headers && !cookiesFile) return null;
    const filled = Object.entries(headers ?? {}).map(([name, text]) => {
      return { name, value: this.parts.secrets.fill(text).trim(), isSecret: isSecretHeader(name, text, publicHeaders) };
    });
    const source = JSON.stringify([filled, cookiesFile, cookiesFile && versionOf(cookiesFile)]);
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
    const redactions = values.length > 0 ? { names: credentials.map(([name]) => name.toLowerCase()), values } : null;
    const digest = hash('sha256', JSON.stringify([credentials, fromHeader, fromFile]), 'base64');
    const signIn = { target, digest, fromFile, fromHeader };
    const given = { source, plain: list(false), credentials, cookiesFile, signIn, redactions };
    this.given.set(target, given);
    return given;
  }
}

/** A file that has been read may be moved, or be half written just now. Its cookies then stay as they were. */
function readAgain(path: string, target: string, known?: Given): FileCookie[] {
  try {
    return readCookiesFile(path, target);
  } catch (error) {
    if (known?.cookiesFile === path) return known.signIn.fromFile;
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
 * gives to a signed-in visitor opens the account just as well. `names` are the headers that were changed.
 */
export function redactHead(head: Buffer, redactions: Redactions | null): { bytes: Buffer; names: string[] } {
  if (!redactions) return { bytes: head, names: [] };
  const secrets = redactions.values.filter(({ length }) => length >= MIN_SECRET_CHARS);
  const redact = (name: string, value: string): string => {
    if (/^cookie$/i.test(name)) return value.replace(/(^ |; ?)([^=;]*=)?[^;]*/g, `$1$2${MARK}`);
    if (/^set-cookie2?$/i.test(name)) return value.replace(/^(\s*(?:[^=;]*=)?)[^;]*/, `$1${MARK}`);
    if (redactions.names.includes(name.toLowerCase())) return ` ${MARK}`;
    return NEVER_REDACTED.test(name) ? value : secrets.reduce((text, secret) => text.replaceAll(secret, MARK), value);
  };
  const names = new Set<string>();
  const field = /(?<=\n)([^:\r\n]+):([^\r\n]*(?:\r?\n[ \t][^\r\n]*)*)/g;
  const text = head.toString('latin1').replace(field, (_line, name: string, value: string) => {
    const kept = redact(name.trim(), value);
    if (kept !== value) names.add(name.trim());
    return `${name}:${kept}`;
  });
  return { bytes: Buffer.from(text, 'latin1'), names: [...names] };
}
