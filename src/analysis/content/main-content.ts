// Finds a page's main content, and takes the navigation and other furniture out of it.
import type { Cheerio, CheerioAPI } from 'cheerio';
import { lazyRequire } from '../../system/process.ts';
import { type DomElement, isElement, lineage } from '../extract/dom.ts';

const readability = lazyRequire<typeof import('@mozilla/readability')>('@mozilla/readability');
const linkedom = lazyRequire<{ parseHTML(html: string): { document: Document } }>('linkedom');

const NEVER_CONTENT = `script, style, template, noscript, svg, canvas, iframe, object, embed, dialog, select,
  input:not(li > [type=checkbox]:first-child:disabled),
  textarea, link, meta, annotation, [aria-hidden=true]:not(img), button:not(:is(h1, h2, h3, h4, h5, h6, dt, th) *)`;
const HIDDEN = '[hidden]:not([hidden=until-found]), [style*="display:none" i], [style*="display: none" i]';
const NAVIGATION = `nav, search, [role=navigation], [role=search], [role=menu], [role=menubar], [role=toolbar],
  [role=dialog], [role=alertdialog], [role=banner], [role=contentinfo]`;
/** What widely used software puts inside its content: MediaWiki, DokuWiki, Sphinx, DocBook and WordPress. */
const KNOWN_FURNITURE = `.mw-editsection, .mw-jump-link, .printfooter, .catlinks, #siteSub, .noprint, #dw__toc, .docInfo,
  .pageId, .secedit, .headerlink, .linenos, .navheader, .navfooter, .comment-respond, .comment-reply-link, .skip-link`;
/** In order of trust. */
const LANDMARKS = ['main, [role=main]', '#dokuwiki__content, #main-content, #maincontent', 'article'];
const named = (words: string): RegExp => new RegExp(`(?:^|[\\s_-])(?:${words})(?:$|[\\s_-])`, 'i');
/** These names count only for an element that is mostly links, since a section of a manual may have them too. */
const LINK_LIST_NAME = named(
  'nav|navbar|navigation|menu|breadcrumbs?|crumbs|sidebar|toc|pager|pagination|paging|share|sharing|social|related|navbox|skip|toolbar|header|footer',
);
const SURROUND_NAME =
  /(?:^|\s)(?:(?:site|page|global|main|left|right)[_-]?)?(?:header|masthead|footer|sidebar|nav|navbar|menu|ads?|advert\w*)(?:$|\s)/i;
const CONSENT_NAME =
  /(?:cookie|consent|gdpr)[_-]?(?:banner|bar|notice|consent|popup|dialog|modal)|(?:^|\s)(?:cookies?|consent)(?:$|\s)/i;
const NOTE_NAME = /note|citation|callout|admonition|tip|warning|caution/i;
const MAX_NOTICE_CHARS = 600;
const MIN_PROSE_CHARS = 40;
const MARK = 'data-andante-index';

interface TextSize {
  chars: number;
  linkChars: number;
}

/** How much text each element holds, in one pass. */
function measure(root: DomElement, descendants: DomElement[]): (element: DomElement) => TextSize {
  const sizes = new Map<DomElement, TextSize>();
  for (const element of [root, ...descendants].reverse()) {
    const size = { chars: 0, linkChars: 0 };
    for (const child of element.children) {
      const own = isElement(child) ? sizes.get(child) : undefined;
      size.chars += child.nodeType === 3 ? child.data.replace(/[\s|·•»›>/]+/g, '').length : (own?.chars ?? 0);
      size.linkChars += own?.linkChars ?? 0;
    }
    if (element.name === 'a' && element.attribs.href !== undefined) size.linkChars = size.chars;
    sizes.set(element, size);
  }
  return (element) => sizes.get(element) ?? { chars: 0, linkChars: 0 };
}

const proseOf = ({ chars, linkChars }: TextSize): number => chars - linkChars;

/** `isWholePage`: the site's own header, footer and side bars are among the elements. */
function removeFurniture($: CheerioAPI, root: Cheerio<DomElement>, isWholePage: boolean): void {
  const [top] = root.toArray() as [DomElement];
  const elements = root.find('*').toArray();
  const sizeOf = measure(top, elements);
  const certain = new Set(root.find(`${NAVIGATION}, ${KNOWN_FURNITURE}`));
  const inCode = new Set(root.find('pre *, code *'));
  const hidden = new Set(root.find(HIDDEN).not('[role=tabpanel]'));
  const hasArticle = elements.some(
    (element) => element.name === 'article' && proseOf(sizeOf(element)) > proseOf(sizeOf(top)) / 2,
  );
  const isInside = (element: DomElement, ...names: string[]): boolean =>
    [...lineage(element)].some(({ name }) => names.includes(name));
  const isFurniture = (element: DomElement): boolean => {
    const { name, attribs } = element;
    const size = sizeOf(element);
    // Wrappers have names such as "with-sidebar", a tag may be left open, and some pages hide all until a script has run.
    const isMost = proseOf(size) > proseOf(sizeOf(top)) * 0.8 && proseOf(size) > MAX_NOTICE_CHARS;
    if (certain.has(element) || hidden.has(element)) return !isMost;
    if (inCode.has(element) || /^(?:a|h\d|thead|tr|th)$/.test(name)) return false;
    const names = `${attribs.id ?? ''} ${attribs.class ?? ''}`;
    const isAside =
      (name === 'aside' || attribs.role === 'complementary') && !NOTE_NAME.test(`${names} ${attribs.role}`);
    if (isAside && hasArticle && !isMost && !isInside(element, 'article')) return true;
    const isNotice =
      (name === 'form' || (name !== 'section' && CONSENT_NAME.test(names))) && size.chars < MAX_NOTICE_CHARS;
    if (isNotice && name !== 'form') return $(element).find('h1').length === 0;
    if (isNotice) return $(element).is('[class*=search], [id*=search], [action*=search]');
    const isSurround =
      isAside || name === 'header' || name === 'footer' || (name !== 'section' && SURROUND_NAME.test(names));
    if (isWholePage && isSurround && !isMost && !isInside(element, 'article', 'section', 'blockquote', 'pre', 'tr'))
      return true;
    const isLinkList = (isAside || name === 'footer' || LINK_LIST_NAME.test(names)) && size.linkChars > size.chars / 2;
    // A card's header is a link too.
    const headings = /header/i.test(names) ? 'h1, h2, h3, h4, h5' : 'h1';
    return isLinkList && size.chars < sizeOf(top).chars * 0.9 && $(element).find(headings).length === 0;
  };
  for (const element of elements.filter(isFurniture)) $(element).remove();
}

/**
 * The element around what Readability takes for the article. Its own output is not used, since it drops headings,
 * tables and lists of links that a reference page consists of.
 */
function locateArticle($: CheerioAPI, body: Cheerio<DomElement>): DomElement | undefined {
  const elements = body.find('*').toArray();
  for (const [index, { attribs }] of elements.entries()) attribs[MARK] = String(index);
  const { document } = linkedom().parseHTML(`<html>${$.html(body)}</html>`);
  for (const { attribs } of elements) delete attribs[MARK];
  const html = new (readability().Readability)(document).parse()?.content ?? '';
  const indexes = new Set(Array.from(html.matchAll(new RegExp(`${MARK}="(\\d+)"`, 'g')), ([, index]) => Number(index)));
  const isProse = (element: DomElement, index: number): boolean =>
    indexes.has(index) &&
    element.children.some((node) => node.nodeType === 3 && node.data.trim().length >= MIN_PROSE_CHARS);
  const first = elements.findIndex(isProse);
  // What lies between the heading and the prose, such as a price, belongs to it.
  const before = elements.slice(0, Math.max(0, first));
  const heading = before.findLast(({ name }) => name === 'h1') ?? before.findLast(({ name }) => /^h[23]$/.test(name));
  const [start, end] = [heading ?? elements[first], elements.findLast(isProse)];
  if (!start || !end) return undefined;
  const aroundEnd = new Set(lineage(end));
  const article = [...lineage(start)].find(
    (element) => aroundEnd.has(element) && /^(div|section|article|td)$/.test(element.name),
  );
  // On a list or a product's page, Readability picks one of the parts.
  const sizeOf = measure(body[0] as DomElement, elements);
  const whole = sizeOf(body[0] as DomElement);
  return article && proseOf(sizeOf(article)) >= proseOf(whole) * 0.8 ? article : undefined;
}

/** A copy of the page's main content, which starts with the page's heading. The page is left as it is. */
export function mainContent($: CheerioAPI): Cheerio<DomElement> {
  const body = $('body').length > 0 ? $('body').first().clone() : ($('<body>') as Cheerio<DomElement>);
  body.find(NEVER_CONTENT).remove();
  const sizeOf = measure(body[0] as DomElement, body.find('*').toArray());
  const landmark = LANDMARKS.map((selector) => {
    const found = body.find(selector).not('[hidden]').toArray();
    const outermost = found.filter((element) => ![...lineage(element)].slice(1).some((outer) => $(outer).is(selector)));
    const share = selector === 'article' ? 0.5 : 0;
    const [only] = outermost;
    const isContent =
      only && sizeOf(only).chars > 0 && proseOf(sizeOf(only)) >= proseOf(sizeOf(body[0] as DomElement)) * share;
    return outermost.length === 1 && isContent ? only : undefined;
  }).find(Boolean);
  const headings = body.find('h1').toArray();
  if (!landmark) removeFurniture($, body, true);
  const main = $(landmark ?? locateArticle($, body) ?? body) as Cheerio<DomElement>;
  if (landmark) removeFurniture($, main, false);
  if (main.find('h1').length > 0) return main;
  // A heading that is a link is the site's name.
  const heading = headings.findLast((element) => sizeOf(element).chars > 0 && sizeOf(element).linkChars === 0);
  return heading ? main.prepend($(heading).clone()) : main;
}
