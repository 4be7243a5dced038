// The way in to the changes that matter, for the window, the command line, the library and watches.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { captureById } from '../../collection/capture-index.ts';
import type { Collection } from '../../collection/collection.ts';
import type { Checkpoint } from '../../collection/page-selection.ts';
import {
  type CaptureLink,
  type Change,
  type Comparison,
  changeLines,
  type ReportedChange,
} from '../../protocol/changes.ts';
import { UsageError } from '../../protocol/errors.ts';
import type { Subject } from '../../protocol/watch.ts';
import { contentChanges } from './content-changes.ts';
import { ContentReader } from './page-content.ts';
import type { Runs } from './page-pairs.ts';
import { keyOf, rowChanges } from './row-changes.ts';

/** Throws a `UsageError` for a recipe or selector with a mistake. */
export function checkSubject({ recipe, ...filter }: Subject): void {
  if (recipe && filter.select.length + filter.ignore.length > 0)
    throw new UsageError("A recipe's fields say what is compared, so it takes no selectors to watch or ignore.");
  void (recipe ? keyOf(recipe) : new ContentReader(filter));
}

export async function compareRuns(
  collection: Collection,
  runs: Runs,
  subject: Subject,
  since?: Checkpoint,
): Promise<Comparison> {
  checkSubject(subject);
  return subject.recipe
    ? rowChanges(collection, runs, subject.recipe, since)
    : contentChanges(collection, runs, subject, since);
}

/** `monitorLink` gives the address of a capture in the monitor, where one is served. */
export function reportChange(
  { db, dir }: Collection,
  { beforeId, afterId, ...change }: Change,
  monitorLink?: (captureId: number) => string,
): ReportedChange {
  const linkTo = (id: number | null): CaptureLink | null => {
    const capture = id === null ? undefined : captureById(db, id);
    if (!capture) return null;
    const { run, url, timeMs, file, offset } = capture;
    const link = monitorLink?.(capture.id) ?? `${pathToFileURL(join(dir, file))}#offset=${offset}`;
    return { run, url, time: new Date(timeMs).toISOString(), link, file, offset };
  };
  return { ...change, text: changeLines(change).join('\n'), before: linkTo(beforeId), after: linkTo(afterId) };
}
