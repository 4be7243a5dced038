// JSON responses, the JSON inside pages, and paths through both.
import type { JSONPathEnvironment, JSONPathQuery } from 'json-p3';
import type { Value } from '../../protocol/analysis.ts';
import { isRecord } from '../../protocol/patch.ts';
import { lazyRequire } from '../../system/process.ts';

const p3 = lazyRequire<typeof import('json-p3')>('json-p3');
let environment: JSONPathEnvironment | undefined;

export type JsonPath = (root: Value) => Value[];

/** RFC 9535, whose filters compare values and never run code. Throws for a path that is not one. */
export function compileJsonQuery(path: string): JSONPathQuery {
  environment ??= new (p3().JSONPathEnvironment)({ maxRecursionDepth: 1000 });
  return environment.compile(path);
}

/** The same, for the values alone. */
export function compileJsonPath(path: string): JsonPath {
  const query = compileJsonQuery(path);
  return (root) => Array.from(query.lazyQuery(root), ({ value }) => value as Value);
}

const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"`;
const STRING_OR_NUMBER = new RegExp(String.raw`${STRING}|-?\d[\d.eE+-]*`, 'g');

/** Undefined if it is not JSON. An integer too long for a double becomes text, so that an id keeps its digits. */
export function parseJson(text: string): Value | undefined {
  const isTooLong = (token: string): boolean => /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token));
  try {
    const hasLongDigits = /[:,[]\s*-?\d{16}/.test(text);
    return JSON.parse(hasLongDigits ? text.replace(STRING_OR_NUMBER, (t) => (isTooLong(t) ? `"${t}"` : t)) : text);
  } catch {
    return undefined;
  }
}

/** A response's body. JSON Lines are read as an array, and the prefix that some APIs put against inclusion is dropped. */
export function parseJsonBody(body: string): Value | undefined {
  const text = body.replace(/^\)\]\}',?/, '').trim();
  if (!/^[[{]/.test(text)) return undefined;
  return parseJson(text) ?? parseJson(`[${text.replace(/\s*\n\s*/g, ',')}]`);
}

const LITERAL_START = new RegExp(String.raw`JSON\.parse\(\s*(${STRING})|[=(]\s*(?=\{\s*"|\[\s*\{\s*")`, 'g');
const STRING_OR_BRACKET = new RegExp(String.raw`${STRING}|[[\]{}]`, 'g');

function literalEnd(code: string, start: number): number {
  let depth = 0;
  STRING_OR_BRACKET.lastIndex = start;
  for (let token = STRING_OR_BRACKET.exec(code); token; token = STRING_OR_BRACKET.exec(code)) {
    if (token[0] === '{' || token[0] === '[') depth++;
    else if (token[0].length === 1 && --depth === 0) return STRING_OR_BRACKET.lastIndex;
  }
  return code.length;
}

/** The text itself if it is JSON, and otherwise the JSON that it assigns or passes on, as in `window.state = {…}`. */
export function jsonInScript(code: string): Value[] {
  const whole = parseJson(code) ?? (/^\s*(?:\/[/*]|<!|[[{])/.test(code) ? parseSloppyJson(code) : undefined);
  if (whole !== undefined) return [whole];
  const found: (Value | undefined)[] = [];
  LITERAL_START.lastIndex = 0;
  for (let start = LITERAL_START.exec(code); start; start = LITERAL_START.exec(code)) {
    const from = LITERAL_START.lastIndex;
    if (start[1] === undefined) LITERAL_START.lastIndex = literalEnd(code, from);
    found.push(
      parseJson(start[1] === undefined ? code.slice(from, LITERAL_START.lastIndex) : `${parseJson(start[1])}`),
    );
  }
  return found.filter((value) => value !== undefined);
}

/** Forgives what templates commonly leave: comment or CDATA wrappers, and raw line breaks in strings. */
function parseSloppyJson(text: string): Value | undefined {
  const start = text.search(/\{|\[\s*\{/);
  const end = text.lastIndexOf('}') + 1;
  const closing = text[start] === '[' ? ']' : '';
  return parseJson(text.slice(start, end).replace(/[\t\r\n]/g, ' ') + closing);
}

type JsonObject = Record<string, Value>;

function* nodesOf(value: Value | undefined): Generator<JsonObject> {
  if (Array.isArray(value)) for (const item of value) yield* nodesOf(item);
  if (!isRecord(value)) return;
  yield value as JsonObject;
  yield* nodesOf((value as JsonObject)['@graph']);
}

function* objectsIn(value: Value | undefined): Generator<JsonObject> {
  if (isRecord(value)) yield value as JsonObject;
  if (typeof value === 'object') for (const inner of Object.values(value ?? {})) yield* objectsIn(inner);
}

/** A page's JSON-LD blocks, as one list of nodes. */
export class JsonLd {
  readonly nodes: JsonObject[];

  constructor(blocks: string[]) {
    this.nodes = blocks.flatMap((block) => [...nodesOf(parseSloppyJson(block))]);
  }

  /** The values at a path, which may start with a node's type, as `Product.name` does. */
  find(path: string[], from: Value[] = this.nodes): Value[] {
    const [type, ...rest] = path;
    const found = this.follow(from, path);
    if (found.length > 0) return found;
    return this.follow(
      from.filter((node) => isRecord(node) && [(node as JsonObject)['@type']].flat().includes(type)),
      rest,
    );
  }

  /** The same from nodes at any depth, such as the products of an ItemList. */
  findNested(path: string[]): Value[] {
    return this.find(path, [...new Set(objectsIn(this.nodes))]);
  }

  private follow(value: Value | undefined, path: string[]): Value[] {
    if (value === null || value === undefined) return [];
    const [step, ...rest] = path;
    if (step !== undefined && /^\d+$/.test(step)) {
      return this.follow((Array.isArray(value) ? value : [value])[Number(step)], rest);
    }
    if (Array.isArray(value)) return value.flatMap((item) => this.follow(item, path));
    if (typeof value !== 'object') return step === undefined ? [value] : [];
    if (step === undefined) return '@value' in value ? this.follow(value['@value'], []) : [value];
    // In a graph, one node points to another by its @id.
    const holder = Object.hasOwn(value, step)
      ? value
      : this.nodes.find((node) => '@id' in value && node['@id'] === value['@id'] && Object.hasOwn(node, step));
    return this.follow(holder?.[step], rest);
  }
}
