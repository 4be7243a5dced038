// Answers that pass for a success and are not the page, and pages whose content or destination only a script gives.
import type { StandIn } from '../protocol/families.ts';
import { decodeLeniently } from '../protocol/url.ts';
import type { Classification } from './job.ts';
import type { Outline } from './outline.ts';

export interface StandInVerdict extends Classification {
  standIn: StandIn;
}

/** Each has the verdict of the status that the site should have sent: 401, 404 or 503. */
const KINDS: Record<StandIn, [verdict: Classification['verdict'], name: string]> = {
  'login-wall': ['client-error', 'A login wall'],
  'soft-404': ['client-error', 'A soft 404'],
  'holding-page': ['server-error', 'A holding page'],
  blank: ['server-error', 'A blank'],
};

export function standIn(kind: StandIn, evidence: string): StandInVerdict {
  const [verdict, name] = KINDS[kind];
  return { standIn: kind, verdict, reason: `${name}: ${evidence}.` };
}

/** By a capture's reason. */
export const isLoginWall = (reason: string | null): boolean =>
  reason?.startsWith(`${KINDS['login-wall'][1]}: `) ?? false;

const LOGIN_WORD =
  /[/=:?&.](?:(?:user|wp|my|member|customer|account|admin|sso)[-_]?)?(?:log[-_]?[io]n|sign[-_]?[io]n|anmeld(?:en|ung)|connexion|inloggen|iniciar[-_]sesion|sessions?\/new)(?:form|page)?(?:\.\w+)?(?:$|[/?&;])/i;

/** By its path and its own parameters, not by an address to return to. */
export function isLoginUrl(url: string): boolean {
  const own = url.slice(url.indexOf('/', 'https://'.length)).replace(/=(?:https?(?::|%3A)|\/|%2F)[^&]*/gi, '=');
  return LOGIN_WORD.test(decodeLeniently(own));
}

const ASKS_TO_SIGN_IN =
  /^(?:please )?(?:(?:user|member|customer|account) )?(?:log|sign)[ -]?[io]n(?: (?:required|to (?:continue|view .*|your .*|\S+)|or \S+(?: \S+)?|first|page))?$|^(?:anmeld(?:en|ung)(?: erforderlich)?|(?:se )?conne(?:xion|cter)|iniciar sesión|accedi|inloggen|entrar|zaloguj się|вход|войти|ログイン|登录|로그인)$/;
const DENIES =
  /^(?:(?:permission|access) (?:denied|restricted)|(?:login|log in|sign[ -]?in|authentication|authori[sz]ation) (?:is )?required|members only|unauthori[sz]ed|not (?:logged|signed) in|(?:your )?session (?:has )?(?:expired|timed out)|zugriff verweigert|zugang verweigert|accès refusé|autorisation refusée|acceso denegado|permiso denegado|доступ запрещ[её]н)$/;
const NEEDS_SIGN_IN =
  /^(?:sorry, )?(?:you (?:must|need to|have to)|please|.{0,30} requires you to)(?: be)?(?: registered and)? (?:log|sign)(?:ged|ed)?[ -]?in(?: first)?(?: or \w+)? to (?:continue|(?:view|see|access|read) (?:this|the|that|other) (?:page|content|area|section|site|forum|article|resource)s?)/;
const NOT_FOUND =
  /^(?:(?:oops|sorry|error|fehler|erreur)\W+)?(?:404\W*(?:error\W*)?)?(?:(?:(?:the|this|that) )?(?:requested )?(?:page|file|product|article|topic|item|post|content|document|url|resource)(?: you (?:requested|(?:are|were) looking for))? (?:(?:was |is )?not found|(?:does not|doesn.t) exist(?: yet)?|(?:could not|couldn.t|cannot|can.t) be found|is no longer available|no longer exists)|not found|no such (?:page|product|article|item)|we (?:could not|couldn.t|cannot|can.t) find (?:that|the|this) page.*|(?:seite )?nicht gefunden|page (?:introuvable|non trouvée)|página n(?:o|ão) encontrada|pagina non trovata|pagina niet gevonden|nie znaleziono strony|страница не найдена|ページが見つかりません(?:でした)?|页面(?:不存在|未找到))$|^(?:error )?404(?: error)?$/;
const HOLDING =
  /\b(?:(?:down|closed|offline|unavailable) for (?:scheduled |planned )?maintenance|(?:under|undergoing|performing) (?:\w+ )?(?:maintenance|construction)|maintenance (?:mode|in progress)|^(?:site |scheduled )maintenance$|^coming soon$|be (?:right back|back (?:soon|shortly))|temporarily (?:unavailable|offline|down)|error establishing a database connection|domain (?:is|may be) for sale|account has been suspended|wartungs(?:arbeiten|modus)|en (?:maintenance|mantenimiento|construction))/;

const PARAGRAPH_CHARS = 150;
const PROSE_CHARS = 250;
const MAX_WALL_CHARS = 1500;
const MAX_NOT_FOUND_CHARS = 3000;
const MAX_HOLDING = { chars: 600, anchors: 5 };

/** A title often adds the site's name, before or after. */
function phrasesOf(texts: string[]): string[] {
  return texts.flatMap((text) =>
    text
      .toLowerCase()
      .split(/ [-|–—·•»] |:: ?/)
      .map((phrase) => phrase.replace(/^[\s"“]+|[\s.!…"”]+$/g, '')),
  );
}

/** Whether signing in is what the page is for. A login box beside other content is not that. */
export function isLoginPage(page: Outline): boolean {
  if (!page.hasPasswordField || hasProse(page)) return false;
  return isBareForm(page) || loginPhrasesOf(page).some((phrase) => ASKS_TO_SIGN_IN.test(phrase) || DENIES.test(phrase));
}

const isBareForm = (page: Outline): boolean =>
  page.text.length < 150 && page.anchorCount <= 3 && page.headings.length <= 1;

/** A box in a sidebar has a heading too, so one counts only where the page has no other. */
function loginPhrasesOf({ title, mainHeadings, headings }: Outline): string[] {
  return phrasesOf([title, ...(headings.length === 1 ? mainHeadings : [])]);
}

/** Whole paragraphs, such as a post titled "Access denied" has, and the notice itself has not. */
function hasProse({ statements }: Outline): boolean {
  const paragraphs = statements.filter((line) => line.length >= PARAGRAPH_CHARS && !/©|copyright|cookies/i.test(line));
  return paragraphs.join('').length >= PROSE_CHARS;
}

/** For a page answered with 2xx. A page whose address says the same as its heading is about that subject. */
export function recogniseStandIn(page: Outline, url: string): StandInVerdict | null {
  if (hasProse(page)) return null;
  const address = decodeLeniently(url)
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, '');
  const phrases = phrasesOf([page.title, ...page.mainHeadings]).filter(
    (phrase) => !address.includes(phrase.replace(/[^\p{L}\p{N}]/gu, '')),
  );
  const says = (wording: RegExp, among = phrases): string | undefined => {
    const phrase = among.find((candidate) => wording.test(candidate));
    return phrase && `it says "${phrase.slice(0, 100)}"`;
  };
  const chars = page.text.length;

  if (!isLoginUrl(url)) {
    const denial =
      (page.hasPasswordField || (chars < MAX_WALL_CHARS && /\b(?:log|sign)(?:ged|ed)?[ -]?in\b/i.test(page.text))) &&
      (says(DENIES) ?? (chars < MAX_WALL_CHARS && !page.hasArticle && says(NEEDS_SIGN_IN, phrasesOf(page.statements))));
    const wall = denial || (page.hasPasswordField && says(ASKS_TO_SIGN_IN, loginPhrasesOf(page)));
    if (wall) return standIn('login-wall', wall);
  }
  const notFound =
    chars < MAX_NOT_FOUND_CHARS && !/404[^/]*[a-z]|(?:status|errors?)\/404/i.test(url) && says(NOT_FOUND);
  if (notFound) return standIn('soft-404', notFound);
  if (chars < MAX_HOLDING.chars && page.anchorCount <= MAX_HOLDING.anchors && !page.hasArticle) {
    const holding = says(HOLDING, page.anchorCount === 0 ? [...phrases, ...phrasesOf(page.statements)] : phrases);
    if (holding) return standIn('holding-page', holding);
  }
  const parts = [page.text, page.title, page.code, page.markup].join('').length + page.anchorCount + page.formCount;
  return parts + page.pictures.length === 0 && page.elementCount <= 4 ? standIn('blank', 'the page is empty') : null;
}

const MAX_SHELL_CHARS = 200;
const MAX_FRAME_CHARS = 600;
const ASKS_FOR_SCRIPTS = /^.*(?:javascript|\bloading\b|please wait).*$/gim;
const EMPTY_APP_ROOT = /\.id=(?:root|app|application|__next|__nuxt|svelte|q-app)\n/;

/** Whether a reader without scripts would see next to nothing, on a page that has scripts to fill it. */
export function needsScripts(page: Outline): boolean {
  if (page.scriptSources.length === 0 && page.code.length < MAX_SHELL_CHARS) return false;
  const chars = page.text.replace(ASKS_FOR_SCRIPTS, '').trim().length;
  // The server may send the header and footer, and leave only the content to a script.
  if (
    chars < MAX_FRAME_CHARS &&
    page.bareMainText?.replace(ASKS_FOR_SCRIPTS, '').trim() === '' &&
    page.mainHeadings.length === 0
  )
    return true;
  if (chars === 0) return page.pictures.length + page.anchorCount + page.fieldCount === 0;
  return chars < MAX_SHELL_CHARS && page.hasEmptyContainer && EMPTY_APP_ROOT.test(page.markup);
}

const LOCATION_CHANGE =
  /\blocation(?:\.href)?\s{0,4}=\s{0,4}(["'`])([^"'`\s]{1,2000})\1(?!\s{0,4}\+)|\blocation\.(?:replace|assign)\s{0,4}\(\s{0,4}(["'`])([^"'`\s]{1,2000})\3\s{0,4}\)/g;

/** The addresses that a nearly empty page sends its reader on to, by a script or an immediate refresh. */
export function forwardsOf(page: Outline): string[] {
  if (page.text.length > MAX_SHELL_CHARS * 2) return [];
  const byScript = [...page.code.matchAll(LOCATION_CHANGE)].map((match) => match[2] ?? match[4] ?? '');
  const references = [...byScript, ...(page.refreshesTo === null ? [] : [page.refreshesTo])];
  return references.filter((reference) => !reference.includes('${')).map((text) => text.replaceAll('\\/', '/'));
}
