import type { Collection } from '../../collection/collection.ts';
import type { PageChange, Sides } from '../../protocol/analysis.ts';
import { runChanges } from './run-changes.ts';
import { vantageChanges } from './vantage-changes.ts';

export function pageChanges(collection: Collection, { by, before, after }: Sides): AsyncGenerator<PageChange> {
  return by === 'run'
    ? runChanges(collection, Number(before), Number(after))
    : vantageChanges(collection, { [by]: before }, { [by]: after });
}

/** All of `pageChanges`, as a list. */
export async function diffSides(collection: Collection, sides: Sides): Promise<PageChange[]> {
  const changes: PageChange[] = [];
  for await (const change of pageChanges(collection, sides)) changes.push(change);
  return changes;
}
