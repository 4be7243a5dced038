// A page's text without its furniture. Readability scores a page and keeps the winning part, so a small edit can make
// it choose another, and it drops short lines such as a price. This only takes away what markup names as furniture.
import type { CheerioAPI } from 'cheerio';
import { BLOCK_ELEMENTS, collapseSpace, UNSEEN_ELEMENTS } from '../../inspect/text.ts';
import {
  CODE_ELEMENTS,
  childElements,
  type DomElement,
  type DomNode,
  isElement,
  lineage,
  textOf,
} from '../extract/dom.ts';

export interface Line {
  text: string;
  /** Its element and that one's parent, by name and class: the same on every page of one template. */
  place: string;
  /** How much of its text is in links. */
  links: 'none' | 'some' | 'all';
}

/** A list item or table row up to this long is one line, so that a changed price comes with its product's name. */
const MAX_ITEM_CHARS = 300;
const ITEMS = new Set(['li', 'tr', 'article']);
const ITEM_NAME = /^(product|item|card|result|listing|offer)([-_](card|item|tile|pod))?$/i;
const SECTIONS = new Set(['article', 'main', 'section', 'li', 'blockquote', 'figure']);

const FURNITURE_ROLE = /^(navigation|banner|contentinfo|search|dialog|alertdialog|timer|marquee)$/;
const FURNITURE_NAME =
  /^((site|page|global|main|top|print)[-_]?)?(footer|nav|navbar|navigation|masthead|breadcrumbs?)$|^(site|global|top)[-_]?(header|bar|menu)$|^(ads?|advert\w*|adsbygoogle|sponsored|clock|countdown|newsletter|mini-?cart)$|^ad[-_]|^(cookie|consent|gdpr)[-_]?(banner|bar|notice|consent|popup)|^(related|recommended|recommendations?|recently[-_]viewed|trending|up-?sells?|cross-?sells?|also[-_](bought|viewed|like))([-_](products?|posts?|items?|articles?))?$/i;
const SUGGESTIONS =
  /^(you (may|might) (also )?(like|enjoy)|(customers|people) (who .{1,30})?also|recommended for you|related (products|posts|articles)|recently viewed|trending|most (read|popular))/i;
/** Only as an element's one name, and outside any item: `class="product promo"` is a product. */
const PROMOTION_NAME = /^((promo(tion)?|announcement)[-_](bar|banner|strip)|promo(tion)?|banner|ticker)$/i;

const namesOf = ({ attribs }: DomElement): string[] => `${attribs.id ?? ''} ${attribs.class ?? ''}`.split(/\s+/);

const isItem = (element: DomElement): boolean =>
  ITEMS.has(element.name) || namesOf(element).some((word) => ITEM_NAME.test(word));

function isHidden({ name, attribs }: DomElement): boolean {
  if (CODE_ELEMENTS.has(name) || UNSEEN_ELEMENTS.has(name)) return true;
  return attribs.role !== 'tabpanel' && ('hidden' in attribs || /display: *none/i.test(attribs.style ?? ''));
}

function isFurniture($: CheerioAPI, element: DomElement): boolean {
  const { name, attribs } = element;
  const names = namesOf(element);
  const holds = (selector: string): boolean => $(element).find(selector).length > 0;
  if (name === 'nav' || name === 'dialog' || FURNITURE_ROLE.test(attribs.role ?? '')) return true;
  if (name === 'header' || name === 'footer')
    return ![...lineage(element)].some((above) => SECTIONS.has(above.name)) && !isBuyingBox();
  if (name === 'aside' || attribs.role === 'complementary' || names.includes('sidebar'))
    return !holds('h1') && !isBuyingBox();
  const isPromotion = ['div', 'p', 'section'].includes(name) && PROMOTION_NAME.test(names.join(' ').trim());
  if (isPromotion && ![...lineage(element)].some(isItem)) return !holds('h1, [class*="price" i], [class*="stock" i]');
  const [first] = childElements(element);
  const isSuggestions = first !== undefined && /^h[2-6]$/.test(first.name) && SUGGESTIONS.test(textOf(first).trim());
  return (isSuggestions || names.some((word) => FURNITURE_NAME.test(word))) && !holds('h1');

  // Shops put the price of the page's own product at its side. Those of other products come with links.
  function isBuyingBox(): boolean {
    return holds('[class*="price" i], [class*="stock" i], [itemprop]') && !holds('a[href]');
  }
}

function placeOf(element: DomElement): string {
  const step = (node: object | null): string =>
    isElement(node) ? `${node.name}.${namesOf(node).find(Boolean)?.replace(/\d+/g, '') ?? ''}` : '';
  return `${step(element.parent)} ${step(element)}`;
}

function linesOf(roots: DomElement[], isLeftOut: (element: DomElement) => boolean): Line[] {
  const lines: Line[] = [];
  let [text, hasOwnText, hasLink] = ['', false, false];
  const endLine = (block: DomElement): void => {
    for (const part of block.name === 'pre' ? text.split('\n') : [text])
      if (part.trim())
        lines.push({
          text: collapseSpace(part),
          place: placeOf(block),
          links: !hasLink ? 'none' : hasOwnText ? 'some' : 'all',
        });
    [text, hasOwnText, hasLink] = ['', false, false];
  };
  const visit = (node: DomNode, block: DomElement, isInLink: boolean): void => {
    if (node.nodeType === 3) {
      text += node.data;
      hasLink ||= isInLink;
      hasOwnText ||= !isInLink && /[\p{L}\d]/u.test(node.data);
    }
    if (!isElement(node) || isLeftOut(node)) return;
    const isBlock = BLOCK_ELEMENTS.has(node.name);
    if (isBlock) endLine(block);
    const start = lines.length;
    for (const child of node.children) visit(child, isBlock ? node : block, isInLink || node.name === 'a');
    // Neighbouring elements are mostly set apart by their style.
    if (isElement(node.next) && ['a', 'span'].includes(node.name)) text += ' ';
    if (!isBlock) return;
    endLine(node);
    if (!isItem(node) || lines.length - start < 2 || lines.length - start > 20) return;
    const parts = lines.slice(start);
    const joined = parts.map((part) => part.text).join(' · ');
    if (joined.length <= MAX_ITEM_CHARS && !parts.some((part) => / (h1|li|tr|article)\./.test(part.place)))
      lines.splice(start, Infinity, {
        text: joined,
        place: placeOf(node),
        links: parts.reduce((links, part) => (links === part.links ? links : 'some'), (parts[0] as Line).links),
      });
  };
  for (const root of roots) {
    for (const child of root.children) visit(child, root, false);
    endLine(root);
  }
  return lines;
}

/** Those that lie in no other of them. */
function outermost(elements: DomElement[]): DomElement[] {
  const all = new Set(elements);
  return elements.filter((element) => [...lineage(element)].every((above) => above === element || !all.has(above)));
}

/** A line for each block of the page's main part. */
export function mainLines($: CheerioAPI): Line[] {
  const read = (selector: string): Line[] =>
    linesOf(outermost($.root().find(selector).toArray()), (element) => isHidden(element) || isFurniture($, element));
  const lines = read('main:not([hidden]), [role="main"]');
  return lines.length > 0 ? lines : read('body');
}

/** The same of the elements that the user chose, furniture or not. One without text, such as an image, gives its value. */
export function selectedLines($: CheerioAPI, selector: string): Line[] {
  return outermost($.root().find(selector).toArray()).flatMap((element) => {
    const lines = linesOf([element], isHidden);
    const { content, value, src, href } = element.attribs;
    const text = content ?? value ?? src ?? href;
    return lines.length > 0 || !text ? lines : [{ text, place: placeOf(element), links: 'none' }];
  });
}
