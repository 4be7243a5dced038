// Finding elements as cheerio's `find` does, whose walk over the tree took a quarter of an extraction's time.
import { compile } from 'css-select';
import type { AnyNode, Document, Element } from 'domhandler';
import QuickLRU from 'quick-lru';
import { isElement } from './dom.ts';

type Test = (element: Element) => boolean;

/** What looks beside the scope, or at the matches as a list, such as `:eq(2)`. An escape could spell either. */
const NEEDS_CHEERIO = /(?:^|,)\s*[+~]|:(?:scope|first|last|eq|gt|lt|nth|even|odd)(?![\w-])|\\|\/\*/i;
/** With no combinator and no pseudo-class, a selector means the same in every scope. */
const COMPOUND = /^(?:[\w.#-]|\[[^[\]]*\])+$/;
const compounds = new QuickLRU<string, Test>({ maxSize: 200 });

function testFor(selector: string, scope: Element | Document): Test {
  if (!COMPOUND.test(selector)) return compile<AnyNode, Element>(selector, { context: [scope] });
  if (!compounds.has(selector)) compounds.set(selector, compile<AnyNode, Element>(selector));
  return compounds.get(selector) as Test;
}

/** The first `limit` matches inside `scope`, in the page's order. Null for a selector that only cheerio can answer. */
export function selectInside(scope: Element | Document, selector: string, limit: number): Element[] | null {
  if (NEEDS_CHEERIO.test(selector)) return null;
  const matches = testFor(selector, scope);
  const found: Element[] = [];
  // Cheerio looks into the content of a template only from the top of a tree.
  const entersTemplates = !isElement(scope.parent) && !('name' in scope && scope.name === 'template');
  const pending: AnyNode[] = [];
  for (let node: AnyNode | undefined = scope.children[0]; node; ) {
    const { type, next }: AnyNode = node;
    let child: AnyNode | undefined;
    if (type === 'root' ? entersTemplates : type !== 'text' && 'children' in node) {
      if (type !== 'root' && matches(node as Element) && found.push(node as Element) === limit) break;
      child = (node as Element | Document).children[0];
      if (child && next) pending.push(next);
    }
    node = child ?? next ?? pending.pop();
  }
  return found;
}
