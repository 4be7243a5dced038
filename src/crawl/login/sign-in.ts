// Signs in once: by sending the form itself where that is enough, and otherwise in a browser.

import { Browser } from '../../browser/browser.ts';
import { type BrowserProgram, findBrowser } from '../../browser/find-browser.ts';
import {
  asksForSecondFactor,
  chooseLoginFields,
  type FormOutline,
  type LoginFields,
} from '../../browser/login-fields.ts';
import { exchangeWith, LoginError, type LoginRequest, type SendRequest } from '../../browser/login-requests.ts';
import { LoginTab } from '../../browser/login-tab.ts';
import { clickButtonOf, formsIn, type LiveForm, typeInto } from '../../browser/login-typing.ts';
import { withoutQuery } from '../../browser/page-traffic.ts';
import type { Answer, PausedRequest } from '../../browser/tab.ts';
import { refererAlong } from '../../capture/referer.ts';
import type { Attempt } from '../../capture/request.ts';
import { domainOf } from '../../frontier/scope.ts';
import { resolveUrl } from '../../inspect/links/url.ts';
import { messageOf } from '../../protocol/errors.ts';
import { type HeaderList, headerValue } from '../../protocol/headers.ts';
import type { Settings } from '../../protocol/settings.ts';
import { escapeHeaderBytes, withoutFragment } from '../../protocol/url.ts';
import { isRefusal } from '../../protocol/verdicts.ts';
import { compileUrlPattern } from '../../settings/pattern.ts';
import type { SiteSession } from '../../settings/site-sessions.ts';
import { unsandboxedWarning } from '../../system/sandbox.ts';
import { Cookies } from '../../transport/cookies.ts';
import { holdsPassword } from '../../transport/redactor.ts';
import { LoginPage } from './pages.ts';
import { type Check, type Standing, sessionBy, type Witness } from './standing.ts';

const BY_HAND = 'Sign in yourself, with "andante login" or Sign in in the window';
/** A link to the form, the name, and the password, with one to spare. */
const MAX_STEPS = 4;
/** The server has no handler for the form, so it has not seen a password tried. */
const NOT_HANDLED = [404, 405, 415, 501];
/** Looks at a live page, half a second apart, for a form to come or go. */
const LOOKS = 8;

export interface Login {
  target: string;
  url: string;
  user: string;
  password: string;
  settings: Settings;
  send: SendRequest;
  signal: AbortSignal;
  warn(text: string): void;
}

export interface SignedIn {
  session: SiteSession;
  witness: Witness | null;
  /** The site has shown that it took the password. Only then may it be sent again. */
  isSure: boolean;
}

interface Visited {
  page: LoginPage;
  status: number;
  /** It can be fetched again, since it is no answer to a POST. */
  isGet: boolean;
  /** What a refusal of our pace, or a challenge, said. */
  refusal: string | null;
}

/** What came of sending the password. */
interface Outcome extends Visited {
  before: LoginPage;
  /** Those that can be seen. */
  forms: FormOutline[];
  hasMoved: boolean;
  hasNewSecret: boolean;
}

/** Throws a `LoginError` that says why it failed. The password is sent to the site once at most. */
export async function signIn(login: Login): Promise<SignedIn> {
  const flow = new SignIn(login);
  return (await flow.byForm()) ?? flow.byBrowser();
}

/** Fetches the witness with the crawl's own cookies. */
export async function checkSession(witness: Witness, { url, user, send }: Login): Promise<Check> {
  const answer = await exchangeWith(send, { url: witness.url });
  if (answer.status >= 500 || answer.attempt.verdict === 'throttled') return { session: 'unknown' };
  const now = answer.status === 200 ? LoginPage.from(witness.url, answer).standing(url, user) : null;
  return { session: sessionBy(witness, now), invitesVisitors: now?.offersSignIn && !witness.standing.offersSignIn };
}

const siteOf = (host: string): string => domainOf(host) ?? host;
const secretsOf = ({ cookies, storage }: SiteSession): string[] => [
  ...cookies.map(({ key, value }) => `${key}=${value}`),
  ...Object.values(storage).flatMap(({ local, session }) => Object.values({ ...local, ...session })),
];

class SignIn {
  private readonly cookies = new Cookies();
  /** Some page on the way came over https. */
  private isSecure = false;

  constructor(private readonly login: Login) {}

  /** Null if it takes a browser. */
  async byForm(): Promise<SignedIn | null> {
    const { login } = this;
    let visited = await this.visit({ url: withoutFragment(login.url) });
    for (let step = 0, hasSentName = false; step < MAX_STEPS; step++) {
      const { page, status, refusal } = visited;
      const fields = page.login;
      if (!fields) {
        if (refusal) throw new LoginError(`the login page was refused (${refusal}). ${BY_HAND}`);
        if (status >= 400)
          throw new LoginError(`${withoutQuery(page.url)} answered ${status}. Check the login page's URL`);
        const { wayToLogin } = page;
        if (step > 0 || !wayToLogin) break;
        visited = await this.visit({ url: wayToLogin }, page.url);
        continue;
      }
      if (hasSentName && fields.password === null) throw this.refused(page, 'the name');
      const scriptedness = page.scriptedness(fields);
      if (scriptedness === 'surely' || (scriptedness === 'maybe' && this.hasBrowser())) return null;
      const secretsBefore = secretsOf(this.session());
      visited = await this.submit(page, fields);
      if (!visited.isGet && NOT_HANDLED.includes(visited.status) && page.hasScripts) return null;
      hasSentName = true;
      if (fields.password === null) continue;
      const session = this.session();
      const hasNewSecret = secretsOf(session).some((secret) => !secretsBefore.includes(secret));
      const outcome = { ...visited, before: page, forms: visited.page.forms, hasMoved: visited.isGet, hasNewSecret };
      return { session, ...this.judge(outcome) };
    }
    if (visited.page.hasScripts) return null;
    throw this.noForm(visited.page.url);
  }

  async byBrowser(): Promise<SignedIn> {
    const { settings, signal } = this.login;
    let program: BrowserProgram;
    try {
      program = findBrowser(settings.browser);
    } catch (error) {
      throw new LoginError(`the login page works only with scripts. ${messageOf(error).replace(/\.$/, '')}`);
    }
    const browser = await Browser.launch(program);
    if (browser.sandboxProblem) this.login.warn(unsandboxedWarning(browser.sandboxProblem));
    const close = (): void => void browser.close();
    // A page that hangs its tab answers no command, and is given its time once more after the last request.
    const watchdog = setTimeout(close, settings.renderSeconds * 2000);
    const send: SendRequest = (request) => {
      const waiting = setInterval(() => watchdog.refresh(), 1000);
      return this.login.send(request).finally(() => clearInterval(waiting));
    };
    signal.addEventListener('abort', close);
    try {
      signal.throwIfAborted();
      return await this.inBrowser(browser, send);
    } finally {
      clearTimeout(watchdog);
      signal.removeEventListener('abort', close);
      await browser.close();
    }
  }

  private async inBrowser(browser: Browser, send: SendRequest): Promise<SignedIn> {
    const { login } = this;
    const { target, url, password, settings } = login;
    const excluded = settings.exclude.map((source) => compileUrlPattern(source));
    const seen = { objection: null as LoginError | null, status: 200, hasSent: false, isTyped: false, requests: 0 };
    const carries = ({ url: to, headers, body }: PausedRequest): boolean =>
      seen.isTyped && holdsPassword(`${to} ${headers.flat().join(' ')} ${body?.toString('latin1') ?? ''}`, password);
    const page = await LoginTab.open(browser, {
      target,
      send,
      allows: (request) => {
        if (['Image', 'Media', 'Font'].includes(request.type) || ++seen.requests > settings.maxPageRequests)
          return false;
        this.isSecure ||= request.isNavigation && request.url.startsWith('https:');
        const objection = this.objectionTo(request.url);
        if (objection && carries(request)) {
          seen.objection = objection;
          return false;
        }
        seen.hasSent ||= request.isNavigation || request.method !== 'GET' || carries(request);
        return !objection || !excluded.some((pattern) => pattern.test(request.url));
      },
      onAnswer(request, { status }) {
        if (carries(request)) seen.status = status;
      },
    });
    const { tab } = page;
    const look = async (isDone: (fields: LoginFields | null) => boolean): Promise<LiveForm[]> => {
      for (let count = 1; ; count++) {
        await page.settle((settings.renderSeconds * 1000) / LOOKS);
        const forms = await formsIn(tab);
        if (page.failure) throw page.failure;
        if (count === LOOKS || seen.status >= 400 || seen.objection || isDone(chooseLoginFields(forms))) return forms;
      }
    };
    const read = async (): Promise<LoginPage> =>
      new LoginPage(
        ...(await tab.evaluateApart(tab.mainFrameId, (): [string, string] => [
          location.href,
          document.documentElement.outerHTML,
        ])),
      );

    await tab.navigate(url);
    let forms = await look((fields) => fields !== null);
    for (let step = 0; ; step++) {
      const [fields, before] = [chooseLoginFields(forms), await read()];
      const form = fields && forms[fields.form];
      if (!fields || !form) throw this.noForm(before.url);
      if (step > 0 && fields.password === null) throw this.refused(before, 'the name');
      const objection = this.objectionTo(form.url);
      if (objection) throw objection;
      const secretsBefore = secretsOf(await page.session(url));
      Object.assign(seen, { hasSent: false, isTyped: fields.password !== null });
      await typeInto(tab, form, fields, login);
      await page.settle(1000);
      const isUnchanged = JSON.stringify(await formsIn(tab)) === JSON.stringify(forms);
      if (!seen.hasSent && !seen.objection && isUnchanged) await clickButtonOf(tab, form, fields);
      const awaitsPassword = fields.password === null;
      forms = await look((next) => (next?.password != null) === awaitsPassword);
      if (awaitsPassword) continue;
      const [after, session] = [await read(), await page.session(url)];
      if (seen.objection && chooseLoginFields(forms)) throw seen.objection;
      const hasNewSecret = secretsOf(session).some((secret) => !secretsBefore.includes(secret));
      const visited = { page: after, status: seen.status, isGet: true, refusal: null };
      const { isSure } = this.judge({ ...visited, before, forms, hasMoved: after.url !== before.url, hasNewSecret });
      // What scripts have put on this page is not there when it is fetched.
      return { session, isSure, witness: null };
    }
  }

  private judge(outcome: Outcome): Omit<SignedIn, 'session'> {
    const { page, before, forms, status, refusal, hasMoved, hasNewSecret, isGet } = outcome;
    const { url, user } = this.login;
    const [was, now] = [before.standing(url, user), page.standing(url, user)];
    // A sign that the login page has too, as in a menu that a script shows or hides, tells nothing.
    const standing: Standing = {
      ...now,
      offersSignOut: now.offersSignOut && !was.offersSignOut,
      showsUser: now.showsUser && !was.showsUser,
    };
    if (asksForSecondFactor(forms, standing.offersSignOut) && !chooseLoginFields(forms)?.password)
      throw new LoginError(`the site asks for a second factor. ${BY_HAND}`);
    if (!standing.offersSignOut) {
      if (status >= 500) throw new LoginError(`the site answered ${status} to the form. Try again later`);
      if (refusal && status !== 401 && status !== 403)
        throw new LoginError(`the form was refused (${refusal}). ${BY_HAND}`);
      // The page that a good login leads to may be missing, or closed to this member.
      const isRejected = status >= 400 && !(hasMoved && hasNewSecret && status !== 401);
      const isAsBefore = !hasNewSecret && !standing.showsUser && now.offersSignIn;
      const isFlagged =
        hasMoved && /[?&](?:\w*err(?:or)?|\w*fail\w*|invalid)\b|=(?:fail|error|invalid)/i.test(page.url);
      if (isRejected || isAsBefore || isFlagged || page.refuses || chooseLoginFields(forms)?.password != null)
        throw this.refused(page, 'the name and password');
    }
    const isSure = standing.offersSignOut || standing.showsUser || ((hasMoved || hasNewSecret) && !now.offersSignIn);
    return { isSure, witness: isGet && status === 200 ? { url: page.url, standing, isPrivate: false } : null };
  }

  private async submit(page: LoginPage, fields: LoginFields): Promise<Visited> {
    const { url, method, contentType, body } = await page.submission(fields, this.login);
    const objection = this.objectionTo(page.url) ?? this.objectionTo(url);
    if (objection) throw objection;
    if (method === 'GET') return this.visit({ url: `${withoutQuery(url)}?${body}` }, page.url);
    const headers: HeaderList = [
      ['Content-Type', contentType],
      ['Origin', new URL(page.url).origin],
    ];
    return this.visit({ url, method, headers, body }, page.url);
  }

  /** Follows redirects and refreshes. */
  private async visit(first: LoginRequest, from?: string): Promise<Visited> {
    let request = first;
    for (let hop = 0; hop <= this.login.settings.maxRedirects; hop++) {
      const { url, body } = request;
      this.isSecure ||= url.startsWith('https:');
      const answer = await this.fetch(request, from);
      const { status, headers, attempt } = answer;
      const location = status >= 300 && status < 400 ? headerValue(headers, 'location') : undefined;
      const page = LoginPage.from(url, answer);
      const next =
        location === undefined ? !page.login && page.refreshesTo : resolveUrl(escapeHeaderBytes(location), url);
      if (!next) {
        const refusal = isRefusal(attempt.verdict) && !/your rule/.test(attempt.reason ?? '') ? attempt.reason : null;
        return { page, status, isGet: !body, refusal: refusal?.replace(/\.$/, '') ?? null };
      }
      const keepsBody = body !== undefined && (status === 307 || status === 308);
      const objection =
        keepsBody || holdsPassword(new URL(next).search, this.login.password) ? this.objectionTo(next) : null;
      if (objection) throw objection;
      request = keepsBody ? { ...request, url: next } : { url: next };
    }
    throw new LoginError(`${withoutQuery(first.url)} redirects without end (maxRedirects)`);
  }

  /** A GET is tried again after a passing failure. A form is only after a 429, which says that it was not read. */
  private async fetch(request: LoginRequest, from?: string): Promise<Answer & { attempt: Attempt }> {
    const { target, send, settings } = this.login;
    const referer = from && refererAlong([from, request.url]);
    const headers: HeaderList = [
      ...(request.headers ?? []),
      ...(referer ? [['Referer', referer] as HeaderList[0]] : []),
    ];
    for (let tries = 1; ; tries++) {
      const mayRepeat = tries < settings.maxAttempts;
      try {
        const answer = await exchangeWith(send, { ...request, headers, login: { target, cookies: this.cookies } });
        const isPassing = answer.status === 429 || (answer.status >= 500 && !request.body);
        if (!isPassing || !mayRepeat) return answer;
      } catch (error) {
        if (request.body || !mayRepeat || !(error instanceof LoginError)) throw error;
      }
    }
  }

  /** The password goes only to the site of the login page that the user named, or of the target, and never down to http. */
  private objectionTo(url: string): LoginError | null {
    const { hostname, protocol, origin } = new URL(url);
    const own = [new URL(this.login.url).hostname, this.login.target.replace(/^\*\./, '')];
    if (!own.map(siteOf).includes(siteOf(hostname)))
      return new LoginError(`the password would go to another site, ${origin}, and was not sent. ${BY_HAND}`);
    if (protocol !== 'https:' && (this.isSecure || this.login.url.startsWith('https:')))
      return new LoginError(`the password would go to ${origin} without encryption, and was not sent. ${BY_HAND}`);
    return null;
  }

  private refused({ notice }: LoginPage, what: string): LoginError {
    const said = notice ? ` It says "${notice.slice(0, 200)}".` : '';
    return new LoginError(
      `the site did not accept ${what} of ${this.login.user}.${said} Nothing more was tried. Check them, and resume`,
    );
  }

  private noForm(url: string): LoginError {
    return new LoginError(
      `no login form was found on ${withoutQuery(url)}. Check the login page's URL. Or: ${BY_HAND}`,
    );
  }

  private session(): SiteSession {
    return { url: this.login.url, openedAtMs: Date.now(), cookies: this.cookies.all(), storage: {} };
  }

  private hasBrowser(): boolean {
    try {
      return Boolean(findBrowser(this.login.settings.browser));
    } catch {
      return false;
    }
  }
}
