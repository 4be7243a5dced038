// Links that act when they are followed. They are told by their address, and by what their anchor says.
import { type Harm, isHarm, type LinkSign } from '../inspect/links/signs.ts';
import { SKIPPED } from '../protocol/families.ts';
import { decodeLeniently } from '../protocol/url.ts';
import { parametersOf, VERB_NAMES } from './families/pattern.ts';

const WHAT_IT_WOULD_DO: Record<Harm, string> = {
  'sign-out': 'sign out',
  delete: 'delete something',
  unsubscribe: 'unsubscribe',
  vote: 'cast a vote',
  cart: 'change a cart or a list',
  action: 'act on the site, as a form does',
};

const NOUN =
  '(?:account|user|post|comment|message|thread|topic|item|entry|page|file|image|record|note|order|product|all)';
/** Each matches a whole path segment or parameter, in lower case and without its separators and extension. */
const ACTIONS: [Harm, RegExp][] = [
  [
    'sign-out',
    /^(?:special|spezial)?(?:user|do|my|account|customer|member|auth|saml|wp)?(?:(?:log|sign)(?:out|off)|(?:end|kill|destroy)session|abmelden|ausloggen|deconnexion|cerrarsesion|uitloggen)(?:user|all|now)?$/,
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
  /\/(?:docs?|documentation|manual|reference|library|guides?|tutorials?|help|kb|wiki|blog|news|articles?|tags?|category|glossary|dictionary|man\d?)\//i;
const SCRIPT = /\.(?:php\d?|cgi|pl|aspx?|jsp|do|cfm|action)$/i;
const DATED = /\/(?:19|20)\d\d\/\d\d\//;
const ID = /^\d+$|^[\da-f-]{8,}$/i;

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

function harmOfPath({ pathname, search }: URL): Harm | undefined {
  const segments = pathname.split('/').filter(Boolean);
  const namesObject = search !== '' || (!DATED.test(pathname) && segments.some((segment) => ID.test(segment)));
  for (const [index, segment] of segments.entries()) {
    const harm = actionOf(segment) ?? actionOf(segment + (segments[index + 1] ?? ''));
    if (!harm) continue;
    // Alone, "delete" or "vote" may be a page's subject. It acts when it is told on what.
    const isCompound =
      /[-_]|[a-z][A-Z]/.test(segment) || /^(?:account|profile|user|settings)/.test(segments[index - 1] ?? '');
    if (harm === 'sign-out' || harm === 'unsubscribe' || harm === 'cart') return harm;
    if (namesObject || SCRIPT.test(segment) || (isCompound && !/\.html?$/.test(pathname))) return harm;
  }
  return undefined;
}

/** Why this link is never followed, or null. `asPageOf` says who would open it, and is left out for a requisite. */
export function harmReason(url: URL, sign: LinkSign | undefined, asPageOf?: 'member' | 'visitor'): string | null {
  const harm = harmOf(url, sign, asPageOf);
  return harm ? `${SKIPPED.harmful}it would ${WHAT_IT_WOULD_DO[harm]}. Add it as a seed if it is safe` : null;
}

function harmOf(url: URL, sign: LinkSign | undefined, asPageOf?: 'member' | 'visitor'): Harm | undefined {
  const { pathname, search } = url;
  const isGuarded =
    asPageOf !== undefined && FORGERY_TOKEN.test(search) && !/download|attach|export/i.test(pathname + search);
  const acts =
    isGuarded || CHANGING_VERB.test(search) || (asPageOf === 'member' && MEMBERS_TOOL.test(pathname + search));
  if (!acts && !isHarm(sign) && !MAY_ACT.test(pathname + search)) return undefined;
  if (FILE.test(pathname) && !/[?&](?:action|do|cmd)=/.test(search)) return undefined;
  // A verb that ends the path after an id is a route, wherever it stands: `/blog/7/delete`.
  const isRoute = /\/\d+\/[a-z_-]+\/?$|\/(?:delete|remove|vote)\/\d+\/?$|Spe[cz]ial(?::|%3A)/.test(pathname);
  const isAboutIt = search === '' && sign !== 'action' && !isRoute && REFERENCE_SECTION.test(pathname);
  if (isAboutIt) return undefined;
  const byText = isHarm(sign) && !namesItself(url, sign) ? sign : undefined;
  return harmOfQuery(url) ?? harmOfPath(url) ?? byText ?? (acts ? 'action' : undefined);
}

/** A static page or a wiki's article whose name is the link's text, such as `Array/remove.html` or `?title=Vote`. */
function namesItself(url: URL, harm: Harm): boolean {
  if (harm !== 'delete' && harm !== 'vote') return false;
  const parameters = parametersOf(url);
  if (parameters.length > 0) return parameters.length === 1 && actionOf(parameters[0]?.[1] ?? '') === harm;
  return /\.html?$|\.php\/[^/]+$/.test(url.pathname) && MAY_ACT.test(url.pathname);
}
