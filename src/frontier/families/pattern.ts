// What a URL's shape tells: its family, and whether it looks like a side view of content that is elsewhere.
import { nameSet } from '../../inspect/markup/ascii.ts';
import { routeAsPath } from '../../protocol/url.ts';

/** `strong`: its query names an action or a version. `weak`: a word in it is often, but not always, that of a side view. */
export type SideViewSign = 'none' | 'weak' | 'strong';

export interface UrlShape {
  pattern: string;
  sideView: SideViewSign;
  /** It is a page of a list. */
  isPaging: boolean;
  /** It is in a wiki's namespace, as `Special:Log` is. */
  hasNamespace: boolean;
}

/** The values of these parameters choose what a script does, so each value makes a family of its own. */
export const VERB_NAMES = nameSet(`a act action cmd command controller do format func function m mode module op option
  output r route tab task type view feed`);
const VERB_VALUE = /^[a-z_][a-z_./-]{0,29}$/i;
const SIDE_VERB =
  /^(?:(?:ve|form)?edit(?:_\w+|post|comment)?|history|info|diff|blame|login|logon|register|signup|reply|quote|report|print\w*|raw|revisions?|backlinks?|recent|resendpwd|lostpassword|sendpassword|export_\w+|profile|email\w*|credits|snapshot|\w+diff\w*|\w+_plain)$/i;
/** Under other names, such as `type` or `tab`, the same words may well name content. */
const ACTION_NAMES = nameSet('a act action cmd command do func mode op task');
const SIDE_NAMES =
  nameSet(`diff oldid rev revision returnto return_to returnurl redirect_to replytocom redlink printable
  print share`);
const MAYBE_SIDE_NAMES = nameSet('sort order orderby sortby sort_by dir filter search q s query next redirect limit');
const SIDE_WORDS =
  nameSet(`edit history diff raw plain blame annotate patch print login signin register signup search share
  reply feed rss atom embed revisions compare export email amp`);
export const PAGING_NAMES = nameSet(
  'page p pg paged pagenum page_num pageno pagina seite start offset ofs from skip cursor after before',
);
/** As in `Special:Log`. */
const NAMESPACE = /^((?:[a-z_]|%[89a-f][\da-f]){2,40}?)(?::|%3A)./i;
const SCRIPT = /\.(?:php\d?|cgi|pl|py|aspx?|jsp|do|cfm|action)$/i;
const EXTENSION = /\.[a-z]{2,5}$/i;
const WORD = /^[a-z_]{1,24}(?:-[a-z]{1,16})?$/i;
const COMMIT_ID = /^[\da-f]{40}$/;
const MAX_SEGMENTS = 8;
const MAX_PARAMETERS = 12;

export function parametersOf(url: URL): [name: string, value: string][] {
  if (url.search.length < 2) return [];
  const parts = url.search.slice(1).split(/[&;]/, 100);
  return parts.filter(Boolean).map((part) => {
    const at = part.indexOf('=');
    return at < 0 ? [part, ''] : [part.slice(0, at), part.slice(at + 1)];
  });
}

export function shapeOf(url: URL): UrlShape {
  if (!url.hash) return shapeOfPath(url);
  const shape = shapeOfPath(routeAsPath(url));
  shape.pattern = `${url.host}${url.pathname}#${url.hash[1] === '!' ? '!' : ''}${shape.pattern.slice(url.host.length)}`;
  return shape;
}

function shapeOfPath(url: URL): UrlShape {
  const segments = url.pathname.split('/', MAX_SEGMENTS + 1).slice(1);
  const parameters = parametersOf(url);
  const shape: UrlShape = { pattern: '', sideView: 'none', isPaging: false, hasNamespace: false };
  const note = (sign: SideViewSign): void => {
    if (shape.sideView !== 'strong') shape.sideView = sign;
  };
  const namespaceOf = (text: string): string | undefined => {
    const name = NAMESPACE.exec(text)?.[1];
    if (name && /^[A-Z%]/.test(name)) {
      shape.hasNamespace = true;
      note('weak');
    }
    return name && !/^https?$/.test(name) ? `${name}:*` : undefined;
  };

  const hasSideWord = segments.some((segment) => SIDE_WORDS.has(segment));
  if (hasSideWord) note('weak');
  const path = segments.map((segment, index) => {
    if (segment === 'page' && /^\d+$/.test(segments[index + 1] ?? '')) shape.isPaging = true;
    if (segment === '' || segment === 'page' || SIDE_WORDS.has(segment) || SCRIPT.test(segment)) return segment;
    // A section's name comes first, or after the script. A lone word before a query is the name of what answers it.
    const opens = index === 0 || SCRIPT.test(segments[index - 1] ?? '');
    const hasMore = Boolean(segments[index + 1]);
    const isName = hasMore
      ? opens && !hasSideWord
      : segments.length === 1 && parameters.length > 0 && !/^[A-Z]/.test(segment);
    return namespaceOf(segment) ?? (isName && WORD.test(segment) ? segment : `*${EXTENSION.exec(segment)?.[0] ?? ''}`);
  });

  const namesFile = EXTENSION.test(url.pathname) && !SCRIPT.test(url.pathname);
  const query = parameters.map(([name, value]) => {
    const lower = name.toLowerCase();
    // Alone, a commit's id names the commit. Beside a file or another parameter, it picks a version of that.
    const isVersion = COMMIT_ID.test(value) && (parameters.length > 1 || namesFile);
    const isSideVerb = VERB_NAMES.has(lower) && SIDE_VERB.test(value);
    if (isVersion || SIDE_NAMES.has(lower) || (isSideVerb && ACTION_NAMES.has(lower))) note('strong');
    else if (isSideVerb || MAYBE_SIDE_NAMES.has(lower) || lower === 'feed') note('weak');
    if (PAGING_NAMES.has(lower) && (/^\d+$/.test(value) || /cursor|after|before/.test(lower))) shape.isPaging = true;
    if (VERB_NAMES.has(lower) && VERB_VALUE.test(value)) return `${name}=${value}`;
    const namespace = namespaceOf(value);
    // A name that is all digits or very long is itself the value, as in `?1234`.
    return `${/^\d+$|.{41}/.test(name) ? '*' : name}=${(parameters.length === 1 && namespace) || '*'}`;
  });
  const names = [...new Set(query)].sort().slice(0, MAX_PARAMETERS);
  shape.pattern = `${url.host}/${path.join('/')}${names.length > 0 ? `?${names.join('&')}` : ''}`;
  return shape;
}

/** The families that have all but one of this one's parameters. */
export function simplerPatterns(pattern: string): string[] {
  const [path, query = ''] = pattern.split('?');
  const names = query.split('&');
  return names.length < 2 ? [] : names.map((_, index) => `${path}?${names.toSpliced(index, 1).join('&')}`);
}

export function mayBeNextPage(url: string): boolean {
  return parametersOf(new URL(url)).some(([name, value]) => value !== '' && PAGING_NAMES.has(name.toLowerCase()));
}

/** Tells the links that keep all of this URL's parameters and add to them, as a list's filters and options do. */
export function variantTest(source: string): (url: string) => boolean {
  const [path, query] = source.split('?');
  if (!query) return () => false;
  const own = query.split(/[&;]/);
  return (url) => {
    if (!url.startsWith(`${path}?`)) return false;
    const parts = url.slice(url.indexOf('?') + 1).split(/[&;]/);
    return parts.length > own.length && own.every((part) => parts.includes(part)) && !mayBeNextPage(url);
  };
}

/** Whether a link is its own page's address with more in the query. At a script or the root, a first query names a page. */
export function addsOptions(referrer: string | null | undefined, { href, origin, pathname, search }: URL): boolean {
  if (!referrer || search === '') return false;
  return referrer === origin + pathname ? pathname !== '/' && !SCRIPT.test(pathname) : variantTest(referrer)(href);
}

/** Whether a link only carries a parameter of its page on to another place, as it does a version or a skin. */
export function carriesOn(source: string, link: string): boolean {
  const partsOf = (url: string): string[] => url.split('?')[1]?.split(/[&;]/) ?? [];
  const own = partsOf(source);
  return partsOf(link).some((part) => own.includes(part));
}

/** Whether a link is its page's own address but for a number in the query, as a list's next page is under any name. */
export function stepsNumber(referrer: string | null | undefined, url: string): boolean {
  const withoutNumbers = (href: string): string => href.replace(/[?&;][^?&;=]+=\d{1,6}(?=[&;]|$)/g, '');
  return Boolean(referrer) && withoutNumbers(url) !== url && withoutNumbers(url) === withoutNumbers(referrer as string);
}

/** A download is often marked `nofollow`, and is content all the same. */
export const isDownload = ({ pathname }: URL): boolean =>
  EXTENSION.test(pathname) && !SCRIPT.test(pathname) && !/\.[sx]?html?$/i.test(pathname);
