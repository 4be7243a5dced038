// Links that act when they are followed. They are told by their address, and by what their anchor says.
import { type Harm, isHarm, type LinkSign } from '../inspect/links/signs.ts';
import { SKIPPED } from '../protocol/families.ts';
import { decodeLeniently, routeAsPath } from '../protocol/url.ts';
import { parametersOf, VERB_NAMES } from './families/pattern.ts';

const WHAT_IT_WOULD_DO: Record<Harm, string> = {
  'sign-out': 'sign out',
  delete: 'delete something',
  unsubscribe: 'unsubscribe',
  vote: 'cast a vote',
  cart: 'change a cart or a list',
  action: 'act on the site, as a form does',
};

type Reader = 'member' | 'visitor';

const NOUN =
  '(?:account|user|post|comment|message|thread|topic|item|entry|page|file|image|record|note|order|product|all)';
/** Each matches a whole path segment or parameter, in lower case and without its separators and extension. */
const ACTIONS: [Harm, RegExp][] = [
  [
    'sign-out',
    /^(?:special|spezial)?(?:user|do|my|account|customer|member|auth|saml|wp)?(?:(?:log|sign)(?:out|off)|(?:end|kill|destroy)session|sessions?(?:end|destroy)|abmelden|ausloggen|deconnexion|cerrarsesion|uitloggen)(?:user|all|now)?$/,
  ],
  ['unsubscribe', /^(?:unsub(?:scribe)?|optout|unwatch|unfollow)(?:all|user|topic|thread)?$/],
  ['delete', new RegExp(`^(?:do|${NOUN})?(?:del|delete|remove|destroy|trash|purge|erase|rollback)${NOUN}?$`)],
  ['vote', new RegExp(`^(?:(?:up|down|un|do|cast)?vote(?:up|down)?|(?:un|dis)?like)${NOUN}?$`)],
  [
    'cart',
    /^(?:add(?:item|product)?(?:to)?(?:cart|basket|bag|wishlist|compare)|(?:cart|basket|wishlist)(?:add|remove|clear|empty|update)|buynow|(?:empty|clear)(?:cart|basket))$/,
  ],
];
const MAY_ACT =
  /log.?o|sign.?o|session|sesion|melden|loggen|connexion|unsub|opt.?out|unwatch|unfollow|del|remove|destroy|trash|purge|erase|rollback|vote|like|cart|basket|bag|wishlist|compare|buy/i;
/** Sites guard the links that change something with a token against forged requests, and no others. */
const FORGERY_TOKEN =
  /[?&;](?:\w*nonce|\w*[cx]srf\w*|authenticity_token|sectok|sesskey|form_key|my_post_key)=[^&;]{8}/i;
const CHANGING_VERB =
  /[?&;](?:\w*action|do|cmd|op|task)=(?:un|de)?(?:spam|approve|publish|activate|lock|ban|block|subscribe|follow|revert|reset|toggle|mark_?(?:as|all|read|patrolled))(?:[_-]?(?:comment|post|user|topic|page|read)s?)?(?:$|[&;])/i;
/** For a member, opening an editor locks the page against others, and a back office is all actions. */
const MEMBERS_TOOL =
  /[?&;](?:action|do|veaction)=(?:edit|admin)(?:$|[&;])|^\/(?:[^/?]+\/)?wp-admin\/(?![^?]*\.(?!php)\w+(?:$|\?))/;
const FILE = /\.(?:png|jpe?g|gif|svg|webp|avif|ico|css|m?js|map|woff2?|ttf|pdf|txt|md|rst|zip|gz|mp[34])$/i;
/** Under these, a page called "Delete" or "logout" describes the action. */
const REFERENCE_SECTION =
  /\/(?:docs?|documentation|manual|reference|library|guides?|tutorials?|help|kb|wiki|blog|news|articles?|tags?|category|glossary|dictionary|man\d?|api|cli|commands|latest|stable)\//i;
const SCRIPT = /\.(?:php\d?|cgi|pl|aspx?|jsp|do|cfm|action)$/i;
const DATE_OR_PAGE = /\/(?:19|20)\d\d(?:\/\d\d){0,2}(?=\/|$)|\/page\/\d+|^\/(?:\w+\/)?v?\d(?=\/\w+\/\w+\.html?$)/g;
const VIEW_OPTION = /[?&](?:lang|locale|hl|page|variant|version|view|ref|highlight)=[^&]*/gi;
const OWN_THINGS = /^\/(?:account|profile|settings|admin|my|me)\b|\/me\//i;
const ID = /^\d+$|^(?=.*\d)[\da-f-]{8,}$/i;

function actionOf(text: string): Harm | undefined {
  const word = decodeLeniently(text)
    .toLowerCase()
    .replace(/\.\w{2,6}$|[-_.: /+]/g, '');
  return ACTIONS.find(([, wording]) => wording.test(word))?.[0];
}

function harmOfQuery(url: URL): Harm | undefined {
  for (const [name, value] of parametersOf(url)) {
    // `title=Special:UserLogout` acts, where `title=Logout` and `q=delete` only name a subject.
    const isVerb = VERB_NAMES.has(name.toLowerCase()) || /action$/i.test(name) || /^Spe[cz]ial(?::|%3A)/.test(value);
    const steps = isVerb ? decodeLeniently(value).split('/') : [];
    const harm = [name, ...steps, steps.slice(-2).join('')].map(actionOf).find(Boolean);
    if (harm) return harm;
  }
  return undefined;
}

/** `hasSign`: the link's text names an action too. */
function harmOfPath({ pathname, search }: URL, hasSign: boolean): Harm | undefined {
  const segments = pathname.split('/').filter(Boolean);
  if (/(?:cart|basket)(?:\.\w+)?\/?$/i.test(pathname) && /[?&](?:add|remove|update)\w*=/i.test(search)) return 'cart';
  for (const [index, segment] of segments.entries()) {
    const harm = actionOf(segment) ?? actionOf(segment + (segments[index + 1] ?? ''));
    if (harm === 'sign-out' || harm === 'unsubscribe' || harm === 'cart') return harm;
    if (!harm) continue;
    // Alone, "delete" or "vote" may be a page's subject. It acts when it is told on what.
    const isToldOnWhat = namesObject(pathname, search) || SCRIPT.test(segment);
    const isCompound = /[-_]|[a-z][A-Z]/.test(segment) && !/\.html?$/.test(pathname);
    if (hasSign || isToldOnWhat || isCompound || OWN_THINGS.test(pathname)) return harm;
  }
  return undefined;
}

function namesObject(pathname: string, search: string): boolean {
  const segments = pathname.replace(DATE_OR_PAGE, '').split('/');
  return segments.some((segment) => ID.test(segment)) || search.replace(VIEW_OPTION, '') !== '';
}

/** Why this link is never followed, or null. `asPageOf` says who would open it, and is left out for a requisite. */
export function harmReason(url: URL, sign: LinkSign | undefined, asPageOf?: Reader): string | null {
  const harm = harmOf(routeAsPath(url), sign, asPageOf);
  return harm ? `${SKIPPED.harmful}it would ${WHAT_IT_WOULD_DO[harm]}. Add it as a seed if it is safe` : null;
}

function harmOf(url: URL, sign: LinkSign | undefined, reader?: Reader): Harm | undefined {
  const { pathname, search } = url;
  const address = pathname + search;
  const isGuarded = reader !== undefined && FORGERY_TOKEN.test(search) && !/download|attach|export/i.test(address);
  const acts =
    sign === 'action' || isGuarded || CHANGING_VERB.test(search) || (reader === 'member' && MEMBERS_TOOL.test(address));
  if (!acts && !isHarm(sign) && !MAY_ACT.test(address)) return undefined;
  const byQuery = harmOfQuery(url);
  if (FILE.test(pathname)) return byQuery ?? (isHarm(sign) ? harmOfPath(new URL('.', url), true) : undefined);
  const harm = byQuery ?? harmOfPath(url, isHarm(sign)) ?? (isHarm(sign) ? sign : undefined);
  if (acts) return harm ?? 'action';
  return harm && !byQuery && isAboutAction(url, harm, reader) ? undefined : harm;
}

/** A page that describes an action, such as `/docs/logout`, `Array/remove.html` or `?title=Vote`. */
function isAboutAction(url: URL, harm: Harm, reader?: Reader): boolean {
  const { pathname, search } = url;
  // A member has a session to lose.
  if (harm === 'cart' || (reader === 'member' && harm === 'sign-out')) return false;
  const [first, ...more] = parametersOf(url);
  if (first && more.length === 0 && /^(?:title|id|page)$/.test(first[0]) && actionOf(first[1]) === harm)
    return harm !== 'sign-out';
  if (namesObject(pathname, search) || OWN_THINGS.test(pathname) || /Spe[cz]ial(?::|%3A)/.test(pathname)) return false;
  const [last = '', parent = '', ...above] = pathname.split('/').filter(Boolean).reverse();
  const isReference = REFERENCE_SECTION.test(pathname);
  if (!actionOf(last)) return isReference && reader !== 'member' && harmOfPath(url, true) === undefined;
  // After a post's or a file's name, the word is a route: `/blog/hello-world/delete`.
  if (/[-\d]/.test(parent) && above.length > 0 && !/\.html?$/.test(last)) return false;
  return isReference || SCRIPT.test(parent) || (/\.html?$/.test(last) && (parent !== '' || harm !== 'sign-out'));
}
