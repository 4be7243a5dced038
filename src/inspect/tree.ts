import { type CheerioAPI, load } from 'cheerio';
import { type Document, Element } from 'domhandler';
import { Parser } from 'parse5';
import { adapter, type Htmlparser2TreeAdapterMap } from 'parse5-htmlparser2-tree-adapter';
import { formatCount } from '../protocol/format.ts';
import { Tokenizer } from './markup/tokenizer.ts';
import { TreeTokenizer } from './markup/tree-tokenizer.ts';

/** Parsing takes time that grows with the square of the number of attributes on one tag. */
const MAX_ATTRIBUTES = 1000;
/** The parser builds a string letter by letter, at up to 32 bytes each. */
const MAX_STRING_LENGTH = 10_000_000;
/** A longer page is scanned first, so that one past the limits is refused before its tree takes the memory. */
const MAX_UNSCANNED_LENGTH = 1_000_000;

export interface TreeLimits {
  /** Parsing takes time that grows with the square of the depth. */
  maxDepth: number;
  /** Comments count too. Each takes about 1 kB, with its text. */
  maxElements: number;
}

export class TreeTooLarge extends Error {
  override name = 'TreeTooLarge';
}

function refuseOver(limit: number, count: number, things: string): void {
  if (count > limit) throw new TreeTooLarge(`The page has over ${formatCount(limit)} ${things}`);
}

function refuseByScan(html: string, maxElements: number): void {
  const tokens = new Tokenizer(html);
  for (let tags = 0, token = tokens.next(); token !== 'eof'; token = tokens.next()) {
    if (token === 'start') refuseOver(maxElements, ++tags, 'elements');
    if (html.length <= MAX_STRING_LENGTH) continue;
    const values = Array.from({ length: tokens.attributeCount }, (_, index) => tokens.attributeValue(index).length);
    const longest = values.reduce((most, length) => Math.max(most, length), tokens.text().length);
    refuseOver(MAX_STRING_LENGTH, longest, 'characters in one text or attribute');
  }
}

/** An object that inherits nothing. V8 would make one that has no prototype at all a hash table. */
const NOTHING: object = Object.create(null);

/** parse5's adapter gives every element three hash tables, for the namespaces that only foreign attributes have. */
const leanAdapter: typeof adapter = {
  ...adapter,
  createElement(name, namespace, attributes) {
    const attribs: Element['attribs'] = Object.create(NOTHING);
    for (const attribute of attributes) {
      if (attribute.namespace) return adapter.createElement(name, namespace, attributes);
      attribs[attribute.name] = attribute.value;
    }
    const element = new Element(name, attribs, []);
    element.namespace = namespace;
    return element;
  },
  adoptAttributes({ attribs }, attributes) {
    for (const { name, value } of attributes) attribs[name] ??= value;
  },
};

/** The tree that a browser builds with scripts off. Throws `TreeTooLarge` for a page past the limits. */
export function parseDocument(html: string, { maxDepth, maxElements }: TreeLimits): Document {
  if (html.length > MAX_UNSCANNED_LENGTH) refuseByScan(html, maxElements);
  // The parser implies and reopens elements, so only it knows how many there are, and how deep.
  let [elements, depth] = [0, 0];
  const counted = <Node>(node: Node): Node => {
    refuseOver(maxElements, ++elements, 'elements');
    return node;
  };
  const treeAdapter: typeof adapter = {
    ...leanAdapter,
    createElement: (name, namespace, attributes) => counted(leanAdapter.createElement(name, namespace, attributes)),
    createCommentNode: (text) => counted(adapter.createCommentNode(text)),
    onItemPush: () => refuseOver(maxDepth, ++depth, 'levels of nesting'),
    onItemPop: () => depth--,
  };
  const parser = new Parser<Htmlparser2TreeAdapterMap>({ scriptingEnabled: false, treeAdapter });
  parser.tokenizer = new TreeTokenizer(parser, (count) => refuseOver(MAX_ATTRIBUTES, count, 'attributes on one tag'));
  parser.tokenizer.write(html.replace(/\r\n?/g, '\n'), true);
  return parser.document;
}

export const withCheerio = (document: Document): CheerioAPI => load(document, { scriptingEnabled: false });

export const parseTree = (html: string, limits: TreeLimits): CheerioAPI => withCheerio(parseDocument(html, limits));
