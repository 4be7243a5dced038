// An edit names only what it changes, so that it cannot take back what somebody else has changed meanwhile.
// JSON Patch addresses a list's items by position and Merge Patch replaces the list, so neither would do.
import type { Patch } from './patch-schema.ts';

export type { Patch };

type ListChange = Extract<Patch[number], { op: 'list' }>;

/** The same for equal values, whatever the order of their keys. */
function fingerprint(value: unknown): string {
  const sorted = (record: object): object =>
    Object.fromEntries(Object.entries(record).sort(([a], [b]) => (a < b ? -1 : 1)));
  return JSON.stringify(value, (_key, part: unknown) => (isRecord(part) ? sorted(part) : part));
}

export function valueAt(root: unknown, keys: string[]): unknown {
  return keys.reduce((holder, key) => (isRecord(holder) && Object.hasOwn(holder, key) ? holder[key] : undefined), root);
}

function withValueAt(holder: unknown, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value;
  const inner = withValueAt(valueAt(holder, [key]), rest, value);
  const changed = { ...(isRecord(holder) ? holder : {}), [key]: inner };
  if (inner === undefined) delete changed[key];
  return changed;
}

function diffLists(before: unknown[], after: unknown[]): Pick<ListChange, 'remove' | 'add'> {
  const places = new Map<string, number[]>();
  for (const [index, key] of before.map(fingerprint).entries())
    if (!places.get(key)?.push(index)) places.set(key, [index]);
  const kept = new Set<number>();
  let lastKept = -1;
  const add = after.flatMap((item, index) => {
    const place = places.get(fingerprint(item))?.find((one) => one > lastKept);
    if (place === undefined) return [{ index, item }];
    lastKept = place;
    kept.add(place);
    return [];
  });
  return { remove: before.flatMap((item, index) => (kept.has(index) ? [] : [{ index, item }])), add };
}

function patchList(list: unknown[], { remove, add }: ListChange): unknown[] {
  const keys: (string | null)[] = list.map(fingerprint);
  for (const { index, item } of remove) {
    const key = fingerprint(item);
    const place = keys[index] === key ? index : keys.indexOf(key);
    if (place >= 0) keys[place] = null;
  }
  const patched = list.filter((_item, index) => keys[index] !== null);
  for (const { index, item } of add) patched.splice(index, 0, item);
  return patched;
}

/** The patch that turns `before` into `after`, both of which are found at `path`. */
export function diff(before: unknown, after: unknown, path: string[] = []): Patch {
  if (fingerprint(before) === fingerprint(after)) return [];
  const both = [before, after].filter((value) => value !== undefined);
  const last: Patch = after === undefined ? [{ op: 'unsetIfEmpty', path }] : [];
  if (both.every(Array.isArray))
    return [{ op: 'list', path, ...diffLists((before ?? []) as unknown[], (after ?? []) as unknown[]) }, ...last];
  if (!both.every(isRecord)) return [after === undefined ? { op: 'unset', path } : { op: 'set', path, value: after }];
  const inner = [...new Set(both.flatMap(Object.keys))].flatMap((key) =>
    diff(valueAt(before, [key]), valueAt(after, [key]), [...path, key]),
  );
  return before === undefined && inner.length === 0 ? [{ op: 'create', path }] : [...inner, ...last];
}

/** The result has not been checked: a patch can hold any value. */
export function applyPatch<Root>(root: Root, patch: Patch): Root {
  return patch.reduce((patched, change) => {
    const old = valueAt(patched, change.path);
    const put = (value: unknown): Root =>
      value === old ? patched : (withValueAt(patched, change.path, value) as Root);
    switch (change.op) {
      case 'set':
        return put(change.value);
      case 'unset':
        return put(undefined);
      case 'create':
        return put(old ?? {});
      case 'unsetIfEmpty':
        return put(['[]', '{}'].includes(JSON.stringify(old)) ? undefined : old);
      default:
        if (old === undefined && change.remove.length > 0 && change.add.length === 0) return patched;
        return put(patchList(Array.isArray(old) ? old : [], change));
    }
  }, root);
}

/** What the user made of `base`, done to `current` instead. */
export function rebase<Value>(base: Value, edited: Value, current: Value): Value {
  return applyPatch({ value: current }, diff(base, edited, ['value'])).value;
}

/** An object with named values, as JSON and YAML give them. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
