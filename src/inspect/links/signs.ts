// What an anchor says of its link, by its text and attributes.
import { isAsciiText } from '../markup/ascii.ts';
import { collapseSpace } from '../text.ts';

/** What following a link would do to the user's account or to the site. */
export type Harm = 'sign-out' | 'delete' | 'unsubscribe' | 'vote' | 'cart' | 'action';

/** `aside`: it says `nofollow`, or names another format of its page. `index`: it leads to a list of the site's pages. */
export type LinkSign = Harm | 'aside' | 'index';

export const isHarm = (sign: LinkSign | undefined): sign is Harm =>
  sign !== undefined && sign !== 'aside' && sign !== 'index';

const THING =
  '(?: (?:this|my|your|the|all))?(?: (?:account|profile|post|comment|reply|message|thread|topic|item|entry|page|file|photo|image|user|record|note|draft|order|subscription|all|everything|now|forever|permanently))?';
const CART = '(?:my |your |the )?(?:shopping )?(?:cart|basket|bag|trolley|wish ?list|compare|favou?rites|watchlist)';

/** Each matches a link's whole text, so that an article called "How to delete a branch" is left alone. */
const WORDING: [LinkSign, string][] = [
  [
    'sign-out',
    '(?:log|sign)(?: me)?[ -]?(?:out|off)(?: (?:now|everywhere|here|of \\S+(?: \\S+)?|\\(.*|\\[.*|as \\S+))?|logout \\S+|end(?: my| the)? session|abmelden|ausloggen|(?:se )?déconne(?:xion|cter)|cerrar(?: la)? sesión|desconectar(?:se)?|terminar sessão|sair|esci|disconnetti|uitloggen|afmelden|logga ut|logg ut|log ud|kirjaudu ulos|wyloguj(?: się)?|odhlásit(?: se)?|çıkış(?: yap)?|выйти|выход|вийти|ログアウト|退出(?:登录)?|登出|注销|로그아웃',
  ],
  [
    'delete',
    `(?:delete|remove|erase|destroy|discard|purge|trash|deactivate|revoke)${THING}|move to (?:the )?(?:trash|bin)|(?:cancel|close)(?: this| my| your)? (?:account|order|subscription|booking)|(?:\\S+ )?(?:löschen|entfernen)|supprimer|eliminar|borrar|excluir|elimina|verwijderen|usuń|удалить|削除|删除|삭제`,
  ],
  [
    'unsubscribe',
    'unsubscribe(?: me| now| here| all| from .*)?|opt[ -]out|unfollow|unwatch|stop (?:watching|following)(?: .*)?|(?:\\S+ )?abbestellen|se dés(?:abonner|inscrire)|darse de baja|отписаться|配信停止|退订',
  ],
  [
    'vote',
    `(?:up|down)[ -]?vote${THING}|vote(?: up| down| now| yes| no| for this(?: \\S+)?)?|(?:un|dis)?like(?: this(?: \\S+)?)?|thumbs? (?:up|down)|rate this(?: \\S+)?|(?:flag|mark|report) as \\S+|abstimmen|voter|votar|голосовать`,
  ],
  [
    'cart',
    `(?:add|move)(?: \\S+){0,6} to ${CART}|remove from ${CART}|(?:empty|clear) ${CART}|buy(?: it)? now|in den (?:warenkorb|einkaufswagen)(?: legen)?|ajouter au panier|(?:añadir|agregar) al carrito|adicionar ao carrinho|aggiungi al carrello|in winkelwagen|do koszyka|(?:добавить )?в корзину|カートに(?:入れる|追加)|加入购物车`,
  ],
  [
    'index',
    'all (?:pages|articles|posts|topics)|site ?map|(?:page|site) index|special pages|alle seiten|toutes les pages',
  ],
];
const BY_WORDING = new RegExp(`^(?:${WORDING.map(([, source]) => `(${source})`).join('|')})$`, 'u');
const ORNAMENTS = /^[^\p{L}]+|[^\p{L}\p{N}]+$/gu;
/** The same for ASCII, where it is several times as fast. */
const ASCII_ORNAMENTS = /^[^a-z]+|[^a-z\d]+$/gi;
const MAX_LABEL_CHARS = 100;

function signOfWords(label: string): LinkSign | undefined {
  const match = BY_WORDING.exec(label.toLowerCase());
  return match ? WORDING[match.findIndex((group, index) => index > 0 && group !== undefined) - 1]?.[0] : undefined;
}

/** `label` is a link's decoded text, or the text that stands for its icon. */
function signOfLabel(label: string): LinkSign | undefined {
  if (label.length > MAX_LABEL_CHARS) return undefined;
  if (label === '+1' || label === '-1' || label === '👍' || label === '👎') return 'vote';
  return signOfWords(label.replace(isAsciiText(label) ? ASCII_ORNAMENTS : ORNAMENTS, ''));
}

/** Most anchors hold just this, perhaps in an element or two, and need no cleaning. */
const PLAIN_WORDS =
  /^(?:<[b-z][^<>]{0,200}>){0,3}([a-z]{2}(?: ?[\w.,'()-]){0,96})(?<=[a-z\d])(?:\(\))?(?:<\/[b-z]\w{0,9}>){0,3}<\/a>/i;
/** A font's name for an icon, such as "exit_to_app". */
const ICON_NAME = /^\w+_\w+$/;
const MAX_ANCHOR_CHARS = 2000;
const MAX_ICON_NAME_CHARS = 24;
const ASKS_FIRST = /\s(?:data-(?:turbo-)?method=["']?(?:post|put|patch|delete)|onclick=["']?\s*return confirm\()/i;
const SIGN_OUT_ICON = /\s(?:class|id)=["']?[^"'>]{0,200}(?:log|sign)[-_]?out/i;
const NOFOLLOW = /\srel=["']?[^"'>]{0,80}\bnofollow/i;
const LABEL_ATTRIBUTE = /\s(?:aria-label|title|alt)=(?:"([^"]*)"|'([^']*)')/gi;

/** For the anchor whose start tag spans `tagStart` to `tagEnd` in `markup`. `decode` turns markup's text into text. */
export function signOfAnchor(
  markup: { slice(from: number, to: number): string },
  tagStart: number,
  tagEnd: number,
  decode: (raw: string) => string,
): LinkSign | undefined {
  const tag = markup.slice(tagStart, tagEnd);
  const following = markup.slice(tagEnd, tagEnd + MAX_ANCHOR_CHARS);
  const words = PLAIN_WORDS.exec(following)?.[1];
  const sign = words && !ICON_NAME.test(words) ? signOfWords(words) : signOfContent(tag, following, decode);
  if (!isHarm(sign) && ASKS_FIRST.test(tag)) return 'action';
  return sign ?? (NOFOLLOW.test(tag) ? 'aside' : undefined);
}

const hasWord = (text: string): boolean => /[a-z]{2}/i.test(text) || /\p{L}{2}/u.test(text);

function signOfContent(tag: string, following: string, decode: (raw: string) => string): LinkSign | undefined {
  const end = following.search(/<\/?a[\s>]/i);
  const inner = end < 0 ? following : following.slice(0, end);
  const labelOf = (raw: string): string => collapseSpace(decode(raw));
  const text = labelOf(inner.replace(/<[^<>]*>/g, ' '));
  let sign = signOfLabel(text);
  // An icon leaves the telling to an attribute.
  if (sign || text.length > MAX_ICON_NAME_CHARS || (hasWord(text) && !ICON_NAME.test(text))) return sign;
  for (const [, double, single = ''] of (tag + inner).matchAll(LABEL_ATTRIBUTE))
    sign ??= signOfLabel(labelOf(double ?? single));
  return sign ?? (SIGN_OUT_ICON.test(tag + inner) ? 'sign-out' : undefined);
}
