import { type CheerioAPI, load } from 'cheerio';
import { adapter } from 'parse5-htmlparser2-tree-adapter';
import { formatCount } from '../protocol/format.ts';
import { Tokenizer } from './markup/tokenizer.ts';

/** Parsing takes time that grows with the square of the number of attributes on one tag. */
const MAX_ATTRIBUTES = 1000;
/** The parser builds a string letter by letter, at up to 32 bytes each. */
const MAX_STRING_LENGTH = 10_000_000;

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

/** The tree that a browser builds with scripts off. Throws `TreeTooLarge` for a page past the limits. */
export function parseTree(html: string, { maxDepth, maxElements }: TreeLimits): CheerioAPI {
  const tokens = new Tokenizer(html);
  for (let tags = 0, token = tokens.next(); token !== 'eof'; token = tokens.next()) {
    refuseOver(MAX_ATTRIBUTES, tokens.attributeCount, 'attributes on one tag');
    if (token === 'start') refuseOver(maxElements, ++tags, 'elements');
    if (html.length <= MAX_STRING_LENGTH) continue;
    const values = Array.from({ length: tokens.attributeCount }, (_, index) => tokens.attributeValue(index).length);
    refuseOver(MAX_STRING_LENGTH, Math.max(tokens.text().length, ...values), 'characters in one text or attribute');
  }
  // The parser implies and reopens elements, so only it knows how many there are, and how deep.
  let [elements, depth] = [0, 0];
  const counted = <Node>(node: Node): Node => {
    refuseOver(maxElements, ++elements, 'elements');
    return node;
  };
  const treeAdapter: typeof adapter = {
    ...adapter,
    createElement: (name, namespace, attributes) => counted(adapter.createElement(name, namespace, attributes)),
    createCommentNode: (text) => counted(adapter.createCommentNode(text)),
    onItemPush: () => refuseOver(maxDepth, ++depth, 'levels of nesting'),
    onItemPop: () => depth--,
  };
  return load(html, { scriptingEnabled: false, treeAdapter });
}
