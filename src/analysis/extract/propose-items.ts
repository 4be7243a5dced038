// From one element of a page to the element that repeats around it, and the fields that those have.
import type { CheerioAPI } from 'cheerio';
import { collapseSpace } from '../../inspect/text.ts';
import { CODE_ELEMENTS, childElements, type DomElement, isElement, lineage, textOf } from './dom.ts';
import type { RecipeField } from './field.ts';

/** Names with long numbers tend to belong to one page, or to one build of a site. */
const STABLE_NAME = /^(?!.*\d{2})[a-z_][\w-]*$/i;
/** These tell of an element's looks or state, and not of what it is. */
const STYLE_CLASS =
  /^(?:odd|even|first|last|active|current|selected|clearfix|row|flex|grid|block|hidden|small|btn|(?:is|has|col|text|font|bg|d|[mp][trblxy]?|[wh]|gap|items|justify|align|flex|border|rounded|shadow|css|sc|js)-.*|rounded|shadow|border|relative)$/;
const UNSEEN_CLASS = /screen-reader|sr-only|visually-hidden/;
const ID_ATTRIBUTE = /^data-(?:[a-z]+[-_])?(?:sku|id|asin|isbn)$/;
const ITEM_CLASS = /product|item|card|post$|entry|result|article|listing/i;
const SAMPLED_ITEMS = 20;
const MAX_SHAPE_ELEMENTS = 200;
const MIN_LIKENESS = 0.5;

const classesOf = ({ attribs }: DomElement): string[] =>
  (attribs.class ?? '').split(/\s+/).filter((name) => STABLE_NAME.test(name) && !STYLE_CLASS.test(name));
const tagOf = ({ name }: DomElement): string => (/^[a-z][\w-]*$/i.test(name) ? name : '*');
const parentOf = ({ parent }: DomElement): DomElement | null => (isElement(parent) ? parent : null);
const siblingsOf = (element: DomElement): DomElement[] => childElements(parentOf(element) ?? element, element.name);

/** One part of a selector. An id is no use inside an item, since each item has another. */
function stepOf(element: DomElement, mayUseId: boolean): string {
  const { itemprop = '', id = '' } = element.attribs;
  if (STABLE_NAME.test(itemprop)) return `[itemprop="${itemprop}"]`;
  if (mayUseId && STABLE_NAME.test(id)) return `#${id}`;
  const classes = classesOf(element);
  // Of "field price", the second tells it from its neighbours.
  const others =
    classes.length > 1
      ? siblingsOf(element)
          .slice(0, SAMPLED_ITEMS)
          .filter((other) => other !== element)
      : [];
  const className = classes.find((name) => !others.some((other) => classesOf(other).includes(name))) ?? classes[0];
  return className ? `${tagOf(element)}.${className}` : tagOf(element);
}

/** Ever longer selectors for an element, below `root` if one is given. They count siblings only where names do not suffice. */
function* selectorsFor(element: DomElement, root: DomElement | null): Generator<string> {
  const all = [...lineage(element)];
  const path = all.slice(0, root ? all.indexOf(root) : undefined).slice(0, 30);
  const named = path.map((node) => stepOf(node, root === null));
  const counted = path.map((node, depth) => {
    const siblings = siblingsOf(node);
    return siblings.length > 1
      ? `${named[depth]}:nth-of-type(${siblings.indexOf(node) + 1})`
      : (named[depth] as string);
  });
  for (const steps of [named, counted]) {
    for (let length = 1; length <= steps.length; length++) yield steps.slice(0, length).reverse().join(' > ');
  }
  if (root) yield `> ${counted.reverse().join(' > ')}`;
}

/** The shortest selector that finds the element first, or with `isOnly` finds no other. */
export function selectorFor($: CheerioAPI, element: DomElement, root: DomElement | null, isOnly = false): string {
  let last = '.';
  if (element === root) return last;
  // A bare "a" finds another link as soon as an item has one more, so a parent that has a name goes with it.
  const parent = parentOf(element);
  const hasNamedParent = parent && parent !== root && /^h\d|[.[]/.test(stepOf(parent, false));
  for (last of selectorsFor(element, root)) {
    if (hasNamedParent && /^(?:a|p|span|div|b|strong|i|em)$/.test(last)) continue;
    const found = root ? $(root).find(last) : $.root().find(last);
    if (found[0] === element && (!isOnly || found.length === 1)) break;
  }
  return last;
}

function descendantsOf(element: DomElement): DomElement[] {
  const found: DomElement[] = [];
  const pending = [element];
  for (let next = pending.pop(); next && found.length < MAX_SHAPE_ELEMENTS; next = pending.pop()) {
    if (
      CODE_ELEMENTS.has(next.name) ||
      /^(?:svg|pre|option)$/.test(next.name) ||
      UNSEEN_CLASS.test(next.attribs.class ?? '')
    )
      continue;
    found.push(next);
    pending.push(...childElements(next).slice(0, MAX_SHAPE_ELEMENTS).reverse());
  }
  return found;
}

const shapeOf = (element: DomElement): Set<string> =>
  new Set(descendantsOf(element).map((node) => (node === element ? node.name : `${node.name}.${classesOf(node)[0]}`)));

function isAlike(shape: Set<string>, other: DomElement): boolean {
  const own = shapeOf(other);
  return [...own].filter((part) => shape.has(part)).length / Math.max(own.size, shape.size) >= MIN_LIKENESS;
}

const hasOwnText = ({ children }: DomElement): boolean =>
  children.some((node) => node.nodeType === 3 && node.data.trim());

/** The siblings that are built as the element is, and share a class with it if it has any. */
export function groupOf(element: DomElement): DomElement[] {
  const [shape, classes] = [shapeOf(element), classesOf(element)];
  const sharesClass = (other: DomElement): boolean =>
    classes.length === 0 || classesOf(other).some((name) => classes.includes(name));
  return siblingsOf(element).filter((other) => sharesClass(other) && isAlike(shape, other));
}

export const partsOf = (item: DomElement): number =>
  descendantsOf(item).filter((node) => hasOwnText(node) || node.name === 'img').length;

/** The nearest ancestor that repeats and has several parts, or failing that an entry of a plain list. */
export function repeatingAround(element: DomElement): DomElement | undefined {
  // Paragraphs and the cells of a row repeat, but are no items.
  const candidates = [...lineage(element)]
    .slice(0, 12)
    .filter(({ name }) => !/^(?:p|td|th|span|b|i|em|strong|code|h\d)$/.test(name));
  return (
    candidates.find(
      (item) =>
        partsOf(item) > 1 &&
        groupOf(item).length > (classesOf(item).length > 0 || /^(li|tr|article)$/.test(item.name) ? 1 : 2),
    ) ?? candidates.find((item) => groupOf(item).length > 2)
  );
}

/** A selector for the item's group, and for others like it, as in the further rows of a grid. */
export function eachFor($: CheerioAPI, repeating: DomElement): string {
  const group = groupOf(repeating);
  const shared = (members: DomElement[]): string[] =>
    classesOf(members[0] as DomElement).filter((name) => members.every((other) => classesOf(other).includes(name)));
  // A grid's cell says less than the card inside it.
  const inner = group.flatMap((cell) =>
    childElements(cell).length === 1 && !hasOwnText(cell) ? childElements(cell) : [],
  );
  const isWrapper = shared(group).length === 0 && inner.length === group.length && shared(inner).length > 0;
  const members = isWrapper ? inner : group;
  const [first] = members as [DomElement];
  const classes = shared(members);
  const className = classes.find((name) => ITEM_CLASS.test(name)) ?? classes[0];
  const step = className ? `${tagOf(first)}.${className}` : tagOf(first);
  const shape = shapeOf(first);
  const parent = parentOf(first) as DomElement;
  const inParents = Array.from(selectorsFor(parent, null), (selector) => `${selector} > ${step}`);
  // A bare tag would match other things on other pages.
  const candidates = [step, ...inParents].filter((selector) => /[.#[]|article$/.test(selector));
  const fits = (selector: string): boolean => {
    const found = new Set($.root().find(selector));
    const strangers = [...found].slice(0, 200).filter((other) => other.parent !== parent && !isAlike(shape, other));
    return members.every((member) => found.has(member)) && strangers.length <= found.size / 10;
  };
  return (
    candidates.find(fits) ?? `${selectorFor($, parentOf(repeating) as DomElement, null, true)} > ${tagOf(repeating)}`
  );
}

const NAMES_BY_TAG: Record<string, string> = {
  a: 'link',
  img: 'image',
  time: 'date',
  p: 'text',
  span: 'text',
  div: 'text',
  li: 'text',
};

function nameOf(element: DomElement, root: DomElement | null): string {
  const near = [...lineage(element)].slice(0, 2).filter((node) => node !== root);
  if (near.some(({ name }) => /^h\d$/.test(name))) return 'title';
  const word = near.map((node) =>
    /"(.*)"|[#.](.*)/
      .exec(stepOf(node, root === null))
      ?.slice(1)
      .join(''),
  )[0];
  const short = root ? word?.replace(/^.*__|^(?:product|item|card|entry|post)[-_]/, '') : word;
  return short || (element.name === 'a' ? 'name' : (NAMES_BY_TAG[element.name] ?? element.name));
}

/** What one would take from an element: its text, or the attribute that says it better. */
export function fieldFor($: CheerioAPI, element: DomElement, root: DomElement | null): RecipeField {
  const { name: tag, attribs } = element;
  const [name, selector] = [nameOf(element, root), selectorFor($, element, root)];
  if (tag === 'img')
    return { name: 'image', spec: `${selector}@${attribs['data-src'] ? 'data-src' : 'src'}`, type: 'url' };
  if (attribs.datetime) return { name, spec: `${selector}@datetime`, type: 'date' };
  if (attribs.itemprop && attribs.content) return { name, spec: `${selector}@content` };
  const isCutShort = attribs.title && /(?:\.\.\.|…)$/.test(collapseSpace(textOf(element)));
  return { name, spec: isCutShort ? `${selector}@title` : selector };
}

function idFields(element: DomElement, item: DomElement): RecipeField[] {
  return Object.keys(element.attribs)
    .filter((attribute) => ID_ATTRIBUTE.test(attribute))
    .map((attribute) => ({
      name: attribute.slice('data-'.length),
      spec: `${element === item ? '' : `[${attribute}]`}@${attribute}`,
    }));
}

/** The element with its like, if they are entries of a list such as an item's tags. */
function entriesWith(element: DomElement): DomElement[] {
  const mayBeEntry = /^(?:li|a)$/.test(element.name) || (element.name === 'span' && classesOf(element).length > 0);
  const alike = mayBeEntry ? siblingsOf(element).filter(({ attribs }) => attribs.class === element.attribs.class) : [];
  return alike.length > 1 && alike.slice(0, SAMPLED_ITEMS).every((entry) => textOf(entry).trim()) ? alike : [];
}

function* fieldsOfItem($: CheerioAPI, item: DomElement): Generator<RecipeField> {
  const [inTexts, inLists] = [new Set<DomElement>(), new Set<DomElement>()];
  for (const element of descendantsOf(item)) {
    const { name, attribs } = element;
    const isWithin = (set: Set<DomElement>): boolean => [...lineage(element)].some((node) => set.has(node));
    yield* idFields(element, item);
    if (name === 'button' || name === 'select' || isWithin(inLists)) continue;
    const entries = element === item || isWithin(inTexts) ? [] : entriesWith(element);
    if (entries.length > 0) {
      const parent = parentOf(element) as DomElement;
      const spec = `${parent === item ? '' : selectorFor($, parent, item)} > ${stepOf(element, false)}`.trim();
      yield { name: nameOf(parent === item ? element : parent, item), spec, list: true };
      for (const entry of entries) inLists.add(entry);
      continue;
    }
    // Bold words and links in a sentence are part of it, unless they have a name of their own.
    const standsAlone = !isWithin(inTexts) || name === 'time' || classesOf(element).length > 0;
    if (name === 'img' || (attribs.itemprop && attribs.content) || (hasOwnText(element) && standsAlone)) {
      yield fieldFor($, element, item);
      if (element !== item) inTexts.add(element);
    }
    if (name === 'a' && attribs.href) {
      yield { name: 'link', spec: `${element === item ? '' : selectorFor($, element, item)}@href`, type: 'url' };
    }
  }
}

/** The fields that some of the items have, addresses last. Many will repeat others, or be nearly always empty. */
export function candidateFields($: CheerioAPI, items: DomElement[]): RecipeField[] {
  const fields = items.slice(0, SAMPLED_ITEMS).flatMap((item) => [...fieldsOfItem($, item)]);
  const distinct = [...new Map(fields.map((field) => [field.spec, field])).values()];
  return distinct.sort((a, b) => Number(a.type === 'url') - Number(b.type === 'url'));
}
