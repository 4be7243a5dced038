import type { ExitSession, Permit } from '../pacing/limiter.ts';
import { type HeaderList, isSecretHeader } from '../protocol/headers.ts';
import type { Settings } from '../protocol/settings.ts';
import { headerProblem } from '../settings/check-config.ts';
import { type FileCookie, isOfTarget, readCookiesFile } from '../settings/cookies-file.ts';
import { overrideOf } from '../settings/resolve.ts';
import type { Secrets } from '../settings/secrets.ts';
import { Cookies } from './cookies.ts';

/** What the user has given one target. */
interface Given {
  source: string;
  plain: HeaderList;
  credentials: HeaderList;
  cookiePairs: string[];
  fileCookies: FileCookie[];
  redactions: Redactions | null;
  /** By sticky session, or under this object itself. */
  jars: WeakMap<object, Cookies>;
}

/** Who one request says that it is. */
export interface Identity {
  /** The user's, which replace ours of the same name. */
  headers: HeaderList;
  /** Empty when there are none. */
  cookieHeader: string;
  jar: Cookies;
  redactions: Redactions | null;
}

export interface IdentityParts {
  settings(): Settings;
  secrets: Secrets;
  /** Whether the target was asked over https before this process began. */
  usedHttps?(target: string): boolean;
}

const nameOfPair = (pair: string): string => pair.slice(0, pair.indexOf('=') + 1);

/** Keeps the user's headers and cookies to their own target, and each sticky session's cookies to itself. */
export class Identities {
  private readonly sharedJar = new Cookies();
  private readonly sessionJars = new WeakMap<ExitSession, Cookies>();
  private readonly given = new Map<string, Given>();
  private readonly secureTargets = new Map<string, boolean>();

  constructor(private readonly parts: IdentityParts) {}

  /** Reads every cookies file now, so that one that is moved later is not missed. */
  load(): void {
    for (const target of Object.keys(this.parts.settings().targets)) this.givenTo(target);
  }

  of({ target, session }: Permit, url: URL): Identity {
    const given = isOfTarget(url.hostname, target) ? this.givenTo(target) : null;
    const sticky = session?.isSticky ? session : null;
    // A signed-in target has a jar of its own, or a cookie set for the whole domain would carry its session elsewhere.
    const jar = given?.redactions
      ? jarIn(given.jars, sticky ?? given, given.fileCookies)
      : sticky
        ? jarIn(this.sessionJars, sticky, [])
        : this.sharedJar;
    const fromJar = jar.headerFor(url.href);
    if (!given) return { headers: [], cookieHeader: fromJar, jar, redactions: null };
    const { plain, credentials, cookiePairs, redactions } = given;
    if (this.isDowngrade(target, url)) return { headers: plain, cookieHeader: fromJar, jar, redactions };
    const jarPairs = fromJar ? fromJar.split('; ') : [];
    const renewed = new Set(jarPairs.map(nameOfPair));
    const pairs = [...cookiePairs.filter((pair) => !renewed.has(nameOfPair(pair))), ...jarPairs];
    return { headers: [...plain, ...credentials], cookieHeader: pairs.join('; '), jar, redactions };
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
    const source = JSON.stringify([filled, cookiesFile]);
    const known = this.given.get(target);
    if (known?.source === source) return known;
    const sendable = filled.filter(({ name, value }) => !headerProblem(name, value));
    const list = (isSecret: boolean): HeaderList =>
      sendable.filter((header) => header.isSecret === isSecret).map(({ name, value }) => [name, value]);
    const isCookie = ([name]: [string, string]): boolean => /^cookie$/i.test(name);
    const credentials = list(true).filter((header) => !isCookie(header));
    const cookiePairs = list(true)
      .filter(isCookie)
      .flatMap(([, value]) => value.split(/\s*;\s*/).filter(Boolean));
    const fileCookies = cookiesFile ? readCookiesFile(cookiesFile, target) : [];
    const values = [
      ...credentials.map(([, value]) => value.replace(/^\w+ /, '')),
      ...cookiePairs.map((pair) => pair.slice(nameOfPair(pair).length)),
      ...fileCookies.map(({ value }) => value),
    ];
    const redactions = values.length > 0 ? { names: credentials.map(([name]) => name.toLowerCase()), values } : null;
    const plain = list(false);
    const given = { source, plain, credentials, cookiePairs, fileCookies, redactions, jars: new WeakMap() };
    this.given.set(target, given);
    return given;
  }
}

function jarIn<Key extends object>(jars: WeakMap<Key, Cookies>, key: Key, own: FileCookie[]): Cookies {
  if (!jars.has(key)) jars.set(key, new Cookies(own));
  return jars.get(key) as Cookies;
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
