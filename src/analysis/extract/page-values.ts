import type { CheerioAPI } from 'cheerio';
import { BLOCK_ELEMENTS, collapseSpace } from '../../inspect/text.ts';
import { parseTree, type TreeLimits } from '../../inspect/tree.ts';
import { isRecord } from '../../protocol/patch.ts';
import type { Spec } from './field.ts';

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

/** One value for each spec: its first match with white space collapsed, or null. */
export function pageValues(html: string, specs: Spec[], limits: TreeLimits): (string | null)[] {
  const $ = parseTree(html, limits);
  let jsonLd: JsonLd | undefined;
  const rawValue = (spec: Spec): string | null => {
    if ('jsonLdPath' in spec) {
      jsonLd ??= new JsonLd(Array.from($('script[type*="ld+json" i]'), ({ children }) => textOf(children)));
      return jsonLd.find(spec.jsonLdPath);
    }
    const element = $.root().find(spec.selector)[0];
    if (!element) return null;
    if (spec.attribute === null) return textOf(element.children);
    return element.attribs[spec.attribute] ?? element.attribs[spec.attribute.toLowerCase()] ?? null;
  };
  return specs.map(rawValue).map((value) => (value === null ? null : collapseSpace(value)));
}

type JsonObject = Record<string, unknown>;

/** Forgives what templates commonly leave: comment or CDATA wrappers, and raw line breaks in strings. */
function parseBlock(text: string): unknown {
  const start = text.search(/\{|\[\s*\{/);
  const end = text.lastIndexOf('}') + 1;
  const closing = text[start] === '[' ? ']' : '';
  try {
    return JSON.parse(text.slice(start, end).replace(/[\t\r\n]/g, ' ') + closing);
  } catch {
    return null;
  }
}

function* nodesOf(value: unknown): Generator<JsonObject> {
  if (Array.isArray(value)) for (const item of value) yield* nodesOf(item);
  if (!isRecord(value)) return;
  yield value;
  yield* nodesOf(value['@graph']);
}

/** A page's JSON-LD blocks, as one list of nodes. */
class JsonLd {
  private readonly nodes: JsonObject[];

  constructor(blocks: string[]) {
    this.nodes = [...nodesOf(blocks.map(parseBlock))];
  }

  /** The first value at a path, which may start with a node's type, as `Product.name` does. */
  find(path: string[]): string | null {
    const [type, ...rest] = path;
    const typed = this.nodes.filter((node) => [node['@type']].flat().includes(type));
    return this.follow(this.nodes, path) ?? this.follow(typed, rest);
  }

  private follow(value: unknown, path: string[]): string | null {
    if (value === null || value === undefined) return null;
    const [step, ...rest] = path;
    if (step !== undefined && /^\d+$/.test(step)) return this.follow([value].flat()[Number(step)], rest);
    if (Array.isArray(value)) {
      for (const item of value) {
        const found = this.follow(item, path);
        if (found !== null) return found;
      }
      return null;
    }
    if (!isRecord(value)) return step === undefined ? String(value) : null;
    if (step === undefined) return '@value' in value ? this.follow(value['@value'], []) : JSON.stringify(value);
    // In a graph, one node points to another by its @id.
    const holder = Object.hasOwn(value, step)
      ? value
      : this.nodes.find((node) => '@id' in value && node['@id'] === value['@id'] && Object.hasOwn(node, step));
    return this.follow(holder?.[step], rest);
  }
}
