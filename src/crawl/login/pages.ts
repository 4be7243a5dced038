// What the pages met while signing in hold: their forms, and the signs of a session.

import type { CheerioAPI } from 'cheerio';
import { chooseLoginFields, type FormOutline, type LoginFields, SIGNS_IN } from '../../browser/login-fields.ts';
import type { Answer } from '../../browser/tab.ts';
import { decodeAs, detectEncoding } from '../../inspect/charset.ts';
import { signOfAnchor } from '../../inspect/links/signs.ts';
import { parseRefresh, resolveUrl } from '../../inspect/links/url.ts';
import { isLoginUrl } from '../../inspect/stand-ins.ts';
import { collapseSpace } from '../../inspect/text.ts';
import { parseTree } from '../../inspect/tree.ts';
import { headerValue } from '../../protocol/headers.ts';
import { lazyRequire } from '../../system/process.ts';
import { SIGN_OUT_URL, type Standing } from './standing.ts';

const whatwg = lazyRequire<typeof import('@exodus/bytes/whatwg.js')>('@exodus/bytes/whatwg.js');

const TREE_LIMITS = { maxDepth: 2000, maxElements: 200_000 };
const HIDDEN = '[hidden], [aria-hidden=true], [style*="display:none"], [style*="display: none"], [style*="hidden"]';
const SUBMITS = 'button:not([type]), [type=submit i], input[type=image i]';
const NOTICES = '[role=alert], [class*=error i], [id*=error i], [class*=danger i], [class*=invalid i]';
const REFUSES =
  /\b(?:invalid|incorrect|wrong|failed|bad (?:login|credentials|password)|not (?:valid|recogni[sz]ed|correct)|denied|falsch\w*|ungültig\w*|fehlgeschlagen|incorrecte?s?|invalide?s?|incorrect[oa]s?|errat[oa]|onjuist)\b|неверн|正しくありません|错误/i;
const SHORT_PAGE_CHARS = 400;

type Selection = ReturnType<CheerioAPI>;

export interface Submission {
  url: string;
  contentType: string;
  body: Buffer;
}

/** A page as a visitor without scripts sees it. */
export class LoginPage {
  readonly forms: FormOutline[];
  readonly login: LoginFields | null;
  private readonly $: CheerioAPI;
  private readonly base: string;
  private readonly controls: Selection[][];

  constructor(
    readonly url: string,
    html: string,
    private readonly encoding = 'utf-8',
  ) {
    const $ = parseTree(html, TREE_LIMITS);
    this.$ = $;
    this.base = resolveUrl($('base[href]').attr('href') ?? '', url) ?? url;
    const all = this.each('input, select, textarea, button').filter(
      (control) => !control.is('[disabled]') || control.is(SUBMITS),
    );
    const forms = this.each('form');
    this.controls = forms.map((form) =>
      all.filter((one) => (one.is('[form]') ? one.attr('form') === form.attr('id') : one.closest('form').is(form))),
    );
    const attributes = (element: Selection, names: string[]): string =>
      names.map((name) => element.attr(name) ?? '').join(' ');
    this.forms = forms.map((form, index) => {
      const controls = this.controls[index] ?? [];
      const button = controls.find((control) => control.is(SUBMITS));
      return {
        hints: `${form.attr('action')?.replace(/=(?:https?|%2F|\/)[^&]*/gi, '') ?? ''} ${attributes(form, ['id', 'name', 'class'])} ${button ? labelOf(button) : ''}`,
        fields: controls.map((control) => ({
          type: control.is('input') ? (control.attr('type')?.toLowerCase() ?? 'text') : 'other',
          hints: attributes(control, ['name', 'id', 'autocomplete', 'placeholder']).trim(),
          // A field that is hidden within its form is a trap for robots. A whole form may wait in a closed menu.
          isVisible: !control.is(`${HIDDEN}, [tabindex=-1]`) && !control.parentsUntil('form').is(HIDDEN),
        })),
      };
    });
    this.login = chooseLoginFields(this.forms);
  }

  static from(url: string, { headers, body }: Answer): LoginPage {
    const encoding = detectEncoding(body, headerValue(headers, 'content-type'), 'html');
    return new LoginPage(url, decodeAs(body, encoding), encoding);
  }

  get hasScripts(): boolean {
    return this.$('script, [onsubmit], [onclick]').length > 0;
  }

  /** Where an immediate refresh leads. */
  get refreshesTo(): string | null {
    const refresh = parseRefresh(this.$('meta[http-equiv=refresh i]').attr('content') ?? '');
    return refresh?.reference && refresh.delaySeconds <= 5 ? resolveUrl(refresh.reference, this.base) : null;
  }

  /** A link or a frame that may lead to the login form. */
  get wayToLogin(): string | undefined {
    return this.addresses('a[href], iframe[src]').find((url) => url !== this.url && isLoginUrl(url));
  }

  /** What the page says has gone wrong, if anything. */
  get notice(): string | null {
    const texts = this.each(NOTICES).map((element) =>
      element.is(`${HIDDEN}, input, body, html`) ? '' : collapseSpace(element.text()),
    );
    const said = texts.find((text) => text !== '' && text.length < SHORT_PAGE_CHARS);
    return said ?? (this.text.length < SHORT_PAGE_CHARS && REFUSES.test(this.text) ? this.text : null);
  }

  get refuses(): boolean {
    return REFUSES.test(this.notice ?? '');
  }

  standing(loginUrl: string, user: string): Standing {
    const saysSignOut = (control: Selection): boolean =>
      signOfAnchor(`<a>${labelOf(control).replaceAll('<', '')}</a>`, 0, 3, String) === 'sign-out';
    const links = this.addresses('a[href], form[action]');
    return {
      offersSignOut:
        links.some((url) => SIGN_OUT_URL.test(url)) || this.each(`a, button, ${SUBMITS}`).some(saysSignOut),
      showsUser: user.length >= 4 && this.text.toLowerCase().includes(user.toLowerCase()),
      offersSignIn: this.login?.password != null || links.some((url) => isLoginUrl(url) || url === loginUrl),
    };
  }

  /** Whether a script sends the form or adds to it: `surely` if it cannot be sent without, and `maybe` if it may fail. */
  scriptedness({ form, user, password }: LoginFields): 'surely' | 'maybe' | 'no' {
    const [element, controls] = [this.$('form').eq(form), this.controls[form] ?? []];
    const lacksName = [user, password].some((index) => index !== null && !controls[index]?.attr('name'));
    const isPost = element.attr('method')?.toLowerCase() === 'post';
    if (lacksName || /^\s*javascript:/i.test(element.attr('action') ?? '') || (!isPost && password !== null))
      return 'surely';
    const awaitsValue = (control: Selection): boolean =>
      control.is('[type=hidden i]') &&
      !control.attr('value') &&
      /[cx]srf|token|nonce|hash|md5|sha|challenge|js/i.test(control.attr('name') ?? '');
    const isHandled =
      element.is('[onsubmit]') || controls.some((control) => control.is('[onclick]') || awaitsValue(control));
    return this.hasScripts && (isHandled || !isPost || !controls.some((one) => one.is(SUBMITS))) ? 'maybe' : 'no';
  }

  /** The form as a browser would send it, with these values typed in. The body of a GET belongs in its query. */
  async submission(
    fields: LoginFields,
    values: { user: string; password: string },
  ): Promise<Submission & { method: string }> {
    const [form, controls] = [this.$('form').eq(fields.form), this.controls[fields.form] ?? []];
    const buttons = controls.filter((control) => control.is(SUBMITS));
    const button = buttons.find((one) => SIGNS_IN.test(labelOf(one))) ?? buttons[0];
    const pairs = controls.flatMap((control, index): [string, string][] => {
      const name = control.attr('name');
      if (!name || (control.is('[type=checkbox i], [type=radio i]') && !control.is('[checked]'))) return [];
      if (control !== button && control.is(`${SUBMITS}, button, [type=button i], [type=reset i], [type=file i]`))
        return [];
      if (control.is('[type=image i]')) return ['x', 'y'].map((axis) => [`${name}.${axis}`, '0']);
      const typed = index === fields.user ? values.user : index === fields.password ? values.password : undefined;
      const chosen = control.find('option[selected]').add(control.find('option').first()).last();
      const preset = control.is('select')
        ? (chosen.attr('value') ?? chosen.text())
        : control.is('textarea')
          ? control.text()
          : control.attr('value');
      return [[name, typed ?? preset ?? (control.is('[type=checkbox i], [type=radio i]') ? 'on' : '')]];
    });
    const action = button?.attr('formaction') ?? form.attr('action');
    const url = (action && resolveUrl(action, this.base)) || this.url;
    const method = form.attr('method')?.toLowerCase() === 'post' ? 'POST' : 'GET';
    if (method === 'POST' && /multipart/i.test(form.attr('enctype') ?? '')) {
      const data = new FormData();
      for (const [name, value] of pairs) data.append(name, value);
      const encoded = new Response(data);
      return {
        url,
        method,
        contentType: encoded.headers.get('content-type') ?? '',
        body: Buffer.from(await encoded.arrayBuffer()),
      };
    }
    const encoding =
      /utf-?8/i.test(form.attr('accept-charset') ?? '') || this.encoding.startsWith('utf') ? 'utf-8' : this.encoding;
    const encode = (text: string): string =>
      whatwg().percentEncodeAfterEncoding(encoding, text, ' !"#$%&\'()+,/:;<=>?@[\\]^`{|}~', true);
    const body = Buffer.from(pairs.map((pair) => pair.map(encode).join('=')).join('&'));
    return { url, method, contentType: 'application/x-www-form-urlencoded', body };
  }

  private get text(): string {
    const body = this.$('body').clone();
    body.find('script, style, template, noscript').remove();
    return collapseSpace(body.text());
  }

  private each(selector: string): Selection[] {
    return this.$(selector)
      .toArray()
      .map((element) => this.$(element));
  }

  private addresses(selector: string): string[] {
    return this.each(selector).flatMap(
      (one) => resolveUrl(one.attr('href') ?? one.attr('action') ?? one.attr('src') ?? '', this.base) ?? [],
    );
  }
}

const labelOf = (control: Selection): string => collapseSpace(control.text()) || (control.attr('value') ?? '');
