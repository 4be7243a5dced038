// Compares JSON by structure: members by name, and the items of a list by what identifies them.
import type { Edit } from '../../protocol/changes.ts';
import { isRecord } from '../../protocol/patch.ts';
import { diffLines } from '../diff.ts';
import { isNoisyKey, type NoiseMask } from './noise.ts';

const IDENTIFIERS = ['id', 'sku', '_id', 'uuid', 'key', 'slug', 'code', 'isbn', '@id', 'url', 'name', 'title'];
const MAX_DEPTH = 200;

const memberPath = (path: string, key: string): string =>
  /^[\w@:-]+$/.test(key) ? `${path}${path && '.'}${key}` : `${path}[${JSON.stringify(key)}]`;

const member = (record: Record<string, unknown>, key: string): unknown =>
  Object.hasOwn(record, key) ? record[key] : undefined;

/** The member that tells each list's items apart. One that the lists have no value of in common is likely a token. */
function identifierOf(...lists: unknown[][]): string | undefined {
  const [first] = lists.flat();
  if (!isRecord(first)) return undefined;
  const idsOf = (list: unknown[], key: string): Set<unknown> =>
    new Set(list.map((item) => isRecord(item) && item[key]).filter((id) => ['string', 'number'].includes(typeof id)));
  const unique = [...IDENTIFIERS, ...Object.keys(first).filter((key) => /(_id|Id)$/.test(key))].filter((key) =>
    lists.every((list) => idsOf(list, key).size === list.length),
  );
  const isShared = (key: string): boolean =>
    new Set(lists.flatMap((list) => [...idsOf(list, key)])).size < lists.flat().length;
  return unique.find(isShared) ?? unique[0];
}

function itemsByPath(list: unknown[], path: string, identifier: string | undefined): Map<string, unknown> {
  const label = (item: unknown, index: number): string =>
    identifier && isRecord(item) ? `${identifier}=${item[identifier]}` : String(index);
  return new Map(list.map((item, index) => [`${path}[${label(item, index)}]`, item]));
}

/** Text that is equal for two values that differ only in noise, or in the order of their members. */
export function canonical(value: unknown, mask: NoiseMask, key = '', depth = 0): string {
  if (depth > MAX_DEPTH) throw new Error(`The JSON is nested over ${MAX_DEPTH} levels deep.`);
  if (Array.isArray(value)) return `[${value.map((item) => canonical(item, mask, key, depth + 1))}]`;
  if (isRecord(value)) {
    const members = Object.keys(value).sort();
    return `{${members.map((name) => `${JSON.stringify(name)}:${canonical(value[name], mask, name, depth + 1)}`)}}`;
  }
  if ((isNoisyKey(key) && typeof value !== 'boolean') || (typeof value === 'number' && mask.isEpochTime(value)))
    return '';
  return JSON.stringify(typeof value === 'string' ? mask.apply(value) : value) ?? 'absent';
}

function* listEdits(before: unknown[], after: unknown[], mask: NoiseMask, path: string, key: string): Generator<Edit> {
  const identifier = identifierOf(before, after);
  if (identifier) {
    const [old, now] = [itemsByPath(before, path, identifier), itemsByPath(after, path, identifier)];
    for (const at of new Set([...old.keys(), ...now.keys()])) yield* jsonEdits(old.get(at), now.get(at), mask, at);
    return;
  }
  const texts = (list: unknown[]): string[] => list.map((item) => canonical(item, mask, key));
  let [oldAt, newAt, removed] = [0, 0, 0];
  const parts = [...diffLines(texts(before), texts(after)), { change: 'same', lines: [] }];
  for (const { change, lines } of parts) {
    if (change === 'removed') {
      removed = lines.length;
      continue;
    }
    // Items that take the place of others are those others, edited.
    const added = change === 'added' ? lines.length : 0;
    for (let step = 0; step < Math.max(removed, added); step++) {
      const [old, now] = [
        step < removed ? before[oldAt + step] : undefined,
        step < added ? after[newAt + step] : undefined,
      ];
      yield* jsonEdits(old, now, mask, `${path}[${(step < added ? newAt : oldAt) + step}]`, key);
    }
    oldAt += removed + lines.length - added;
    newAt += lines.length;
    removed = 0;
  }
}

/** `path` names the two values, and `key` is the member that holds them. */
export function* jsonEdits(before: unknown, after: unknown, mask: NoiseMask, path: string, key = ''): Generator<Edit> {
  if (before === after) return;
  if (Array.isArray(before) && Array.isArray(after)) yield* listEdits(before, after, mask, path, key);
  else if (isRecord(before) && isRecord(after)) {
    for (const name of new Set([...Object.keys(before), ...Object.keys(after)]))
      yield* jsonEdits(member(before, name), member(after, name), mask, memberPath(path, name), name);
  } else if (canonical(before ?? null, mask, key) !== canonical(after ?? null, mask, key))
    yield { field: path, old: before ?? null, new: after ?? null };
}

/** The value that `jsonEdits` would name so. */
export function valueNamed(value: unknown, field: string, path: string): unknown {
  if (path === field) return value;
  let children: [string, unknown][] = [];
  if (Array.isArray(value)) {
    const identifier = /^\[([^=\]]+)=/.exec(field.slice(path.length))?.[1];
    children = [...itemsByPath(value, path, identifier)];
  } else if (isRecord(value)) children = Object.entries(value).map(([key, child]) => [memberPath(path, key), child]);
  for (const [at, child] of children) {
    const found = field.startsWith(at) ? valueNamed(child, field, at) : undefined;
    if (found !== undefined) return found;
  }
  return undefined;
}
