import type { CheerioAPI } from 'cheerio';
import { BLOCK_ELEMENTS, collapseSpace } from '../../inspect/text.ts';
import { parseTree, type TreeLimits } from '../../inspect/tree.ts';
import type { Spec } from './field.ts';
import { JsonLd } from './json-ld.ts';

type DomNode = ReturnType<CheerioAPI['root']>[number]['children'][number];

const CODE_ELEMENTS = new Set(['script', 'style', 'template', 'noscript']);

/** Unlike `textContent`, it keeps the words of neighbouring blocks apart and leaves out code. */
function textOf(nodes: DomNode[]): string {
  let text = '';
  // A stack, because broken pages nest deeper than calls can.
  const pending: (DomNode | ' ')[] = nodes.toReversed();
  for (let node = pending.pop(); node !== undefined; node = pending.pop()) {
    if (node === ' ') text += node;
    else if (node.nodeType === 3) text += node.data;
    else if ('attribs' in node && !CODE_ELEMENTS.has(node.name)) {
      const isBlock = BLOCK_ELEMENTS.has(node.name);
      if (isBlock) pending.push(' ');
      for (const child of node.children.toReversed()) pending.push(child);
      if (isBlock) pending.push(' ');
    }
  }
  return text;
}

function jsonLdOf($: CheerioAPI): JsonLd {
  const scripts = $('script[type*="ld+json" i]').toArray();
  return new JsonLd(scripts.map(({ children }) => textOf(children)));
}

/** One value for each spec: its first match with white space collapsed, or null. */
export function pageValues(html: string, specs: Spec[], limits: TreeLimits): (string | null)[] {
  const $ = parseTree(html, limits);
  let jsonLd: JsonLd | undefined;
  const rawValue = (spec: Spec): string | null => {
    if ('jsonLdPath' in spec) {
      jsonLd ??= jsonLdOf($);
      return jsonLd.find(spec.jsonLdPath);
    }
    const element = $.root().find(spec.selector)[0];
    if (!element) return null;
    if (spec.attribute === null) return textOf(element.children);
    return element.attribs[spec.attribute] ?? element.attribs[spec.attribute.toLowerCase()] ?? null;
  };
  return specs.map(rawValue).map((value) => (value === null ? null : collapseSpace(value)));
}
