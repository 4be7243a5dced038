import { diffArrays } from 'diff';
import { captureById, capturesOf } from '../collection/capture-index.ts';
import { checkExitFilter, matchesExitFilter } from '../collection/capture-queries.ts';
import type { Collection } from '../collection/collection.ts';
import {
  type CapturePair,
  eachCapturePair,
  eachPageSeenFromEither,
  isNotFound,
  isUnlinked,
  lastKnownId,
  lastOutcome,
} from '../collection/comparison-queries.ts';
import {
  asRendered,
  MAX_TEXT_BYTES,
  readDecoded,
  responseText,
  withShadowRootsInline,
} from '../collection/read-capture.ts';
import { requireRunId } from '../collection/runs.ts';
import { MarkupSource } from '../inspect/markup/source.ts';
import { visibleText } from '../inspect/text.ts';
import type { ExitFilter, PageChange, Sides, TextChange } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import type { Verdict } from '../protocol/verdicts.ts';
import { createYielder } from '../system/threads.ts';
import { redirectOf, requireCapture, resolveCaptures } from './choose-capture.ts';

const MAX_COMPARED_BYTES = 64_000_000;

/** A DOM is compared only with a DOM, or every page would differ between a run that rendered and one that did not. */
export const areBothRendered = (...captures: [CaptureRow, CaptureRow]): boolean =>
  captures.every(({ domDigest }) => domDigest !== null);

/** A DOM's title, text, links and images. The rest of its markup differs from load to load, by generated ids and animations. */
async function domContent(dir: string, capture: CaptureRow): Promise<string> {
  const html = (await readDecoded(dir, asRendered(capture), MAX_TEXT_BYTES)).text();
  const tokens = MarkupSource.fromText(html).tokenize();
  const addresses: string[] = [];
  for (let token = tokens.next(); token !== 'eof'; token = tokens.next()) {
    if (token !== 'start' || (tokens.name !== 'a' && tokens.name !== 'img')) continue;
    const address = tokens.attribute(tokens.name === 'a' ? 'href' : 'src') ?? '';
    if (!address.startsWith('blob:')) addresses.push(address);
  }
  return JSON.stringify([capture.title, visibleText(withShadowRootsInline(html)), addresses]);
}

/** Digests are of the bytes as sent, so those that differ may still hold the same page in another encoding. */
export async function isSameContent({ db, dir }: Collection, beforeId: number, afterId: number): Promise<boolean> {
  const [before, after] = [captureById(db, beforeId), captureById(db, afterId)];
  if (!before || !after) return false;
  const isByDom = areBothRendered(before, after);
  const digest = isByDom ? 'domDigest' : 'digest';
  if (before[digest] !== null && before[digest] === after[digest]) return true;
  try {
    if (isByDom) return (await domContent(dir, before)) === (await domContent(dir, after));
    const old = await readDecoded(dir, before, MAX_COMPARED_BYTES);
    return !old.isCut && old.bytes.equals((await readDecoded(dir, after, MAX_COMPARED_BYTES)).bytes);
  } catch {
    // The digests are all that there is to go by.
    return false;
  }
}

async function runChange(
  collection: Collection,
  pair: CapturePair,
  runs: [number, number],
): Promise<PageChange | null> {
  const { db } = collection;
  const { url, afterId } = pair;
  if (afterId === null) {
    const outcome = lastOutcome(db, runs[1], url);
    if (outcome?.verdict === 'ok' || (!outcome && !isUnlinked(db, url, ...runs))) return null;
    if (!outcome || isNotFound(outcome)) return { change: 'gone', url, beforeId: pair.beforeId, afterId: null };
    const movedTo = await redirectOf(collection, requireCapture(collection, outcome.id)).catch(() => null);
    return { change: 'changed', url, beforeId: pair.beforeId, afterId: outcome.id, ...(movedTo && { movedTo }) };
  }
  if (pair.beforeId !== null && pair.digestCount === 1) return null;
  const beforeId = pair.beforeId ?? lastKnownId(db, url, ...runs);
  if (beforeId === null) return { change: 'new', url, beforeId, afterId };
  return (await isSameContent(collection, beforeId, afterId)) ? null : { change: 'changed', url, beforeId, afterId };
}

/** The new, changed and gone pages between two runs, in URL order. A page that now redirects has changed. */
async function* runChanges(collection: Collection, beforeRun: number, afterRun: number): AsyncGenerator<PageChange> {
  const { db } = collection;
  requireRunId(db, beforeRun);
  requireRunId(db, afterRun);
  const yieldOrCancel = createYielder({});
  for (const pair of eachCapturePair(db, beforeRun, afterRun)) {
    await yieldOrCancel();
    const change = pair.isPage ? await runChange(collection, pair, [beforeRun, afterRun]) : null;
    if (change) yield change;
  }
}

/** Verdicts that can depend on where a visitor is. A 429, a challenge or a network error is only temporary. */
const LOCATION_VERDICTS: Verdict[] = ['redirect', 'blocked', 'client-error'];

function captureFrom(captures: CaptureRow[], exitFilter: ExitFilter): CaptureRow | undefined {
  const seen = captures.filter((capture) => capture.kind !== 'probe' && matchesExitFilter(capture, exitFilter));
  return (
    seen.findLast(({ verdict }) => verdict === 'ok') ??
    seen.findLast(({ verdict }) => LOCATION_VERDICTS.includes(verdict))
  );
}

async function exitChange(
  collection: Collection,
  before: CaptureRow | undefined,
  after: CaptureRow | undefined,
): Promise<PageChange['change'] | null> {
  const good = [before, after].filter((capture) => capture?.verdict === 'ok').length;
  if (!before || !after) return good === 0 ? null : before ? 'gone' : 'new';
  if (good === 2) return (await isSameContent(collection, before.id, after.id)) ? null : 'changed';
  if (before.verdict !== 'redirect' && after.verdict !== 'redirect') return good === 1 ? 'changed' : null;
  const isSameRedirect =
    before.verdict === after.verdict &&
    (await redirectOf(collection, before)) === (await redirectOf(collection, after));
  return isSameRedirect ? null : 'changed';
}

/** The pages that differ between two exits or countries, or that only one has saved, in URL order. */
async function* exitChanges(collection: Collection, first: ExitFilter, second: ExitFilter): AsyncGenerator<PageChange> {
  const { db } = collection;
  for (const exitFilter of [first, second]) checkExitFilter(db, exitFilter);
  const yieldOrCancel = createYielder({});
  for (const { url } of eachPageSeenFromEither(db, first, second)) {
    await yieldOrCancel();
    const captures = capturesOf(db, url);
    const [before, after] = [captureFrom(captures, first), captureFrom(captures, second)];
    const change = await exitChange(collection, before, after);
    if (change) yield { change, url, beforeId: before?.id ?? null, afterId: after?.id ?? null };
  }
}

export function pageChanges(collection: Collection, { by, before, after }: Sides): AsyncGenerator<PageChange> {
  return by === 'run'
    ? runChanges(collection, Number(before), Number(after))
    : exitChanges(collection, { [by]: before }, { [by]: after });
}

/** All of `pageChanges`, as a list. */
export async function diffSides(collection: Collection, sides: Sides): Promise<PageChange[]> {
  const changes: PageChange[] = [];
  for await (const change of pageChanges(collection, sides)) changes.push(change);
  return changes;
}

/** The search for the shortest edit takes time by the square of its length. */
const MAX_EDITED_LINES = 3000;
const TEXT_TYPE = /^text\/|html|json|[/+]xml|javascript/;

async function textLines({ dir }: Collection, capture: CaptureRow): Promise<string[]> {
  if (!TEXT_TYPE.test(capture.mime)) {
    throw new UsageError(`${capture.url} is ${capture.mime}, not text. Save each capture with "andante cat --at".`);
  }
  const text = await responseText(dir, capture);
  return text === '' ? [] : text.replace(/\r?\n$/, '').split(/\r?\n/);
}

/** When the shortest edit is longer than the limit, all between the common start and end counts as replaced. */
export function diffLines(before: string[], after: string[], maxEditLength = MAX_EDITED_LINES): TextChange[] {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head++;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const removed = before.slice(head, before.length - tail);
  const added = after.slice(head, after.length - tail);
  const middle = diffArrays(removed, added, { maxEditLength })?.map(
    (part): TextChange => ({ change: part.added ? 'added' : part.removed ? 'removed' : 'same', lines: part.value }),
  ) ?? [
    { change: 'removed', lines: removed },
    { change: 'added', lines: added },
  ];
  const changes: TextChange[] = [
    { change: 'same', lines: before.slice(0, head) },
    ...middle,
    { change: 'same', lines: before.slice(before.length - tail) },
  ];
  return changes.filter(({ lines }) => lines.length > 0);
}

/** The page that a visitor got by way of this capture, if that was saved, and a line that names any redirect. */
async function landing(collection: Collection, capture: CaptureRow): Promise<{ page?: CaptureRow; lines: string[] }> {
  if (capture.verdict !== 'redirect') return { page: capture, lines: [] };
  const next = await redirectOf(collection, capture);
  const chain = next === null ? [] : await resolveCaptures(collection, next, { timeMs: capture.timeMs, page: capture });
  const last = chain === 'loop' ? undefined : chain.at(-1);
  const page = last?.verdict === 'ok' && TEXT_TYPE.test(last.mime) ? last : undefined;
  return { page, lines: [`Redirects to ${last?.url ?? next ?? 'no valid address'}`] };
}

/** The visible text of two captures, compared by line. A redirect stands for the page that it leads to. */
export async function diffCaptures(collection: Collection, beforeId: number, afterId: number): Promise<TextChange[]> {
  const before = await landing(collection, requireCapture(collection, beforeId));
  const after = await landing(collection, requireCapture(collection, afterId));
  if (!before.page || !after.page) return diffLines(before.lines, after.lines);
  const shown = areBothRendered(before.page, after.page) ? asRendered : (capture: CaptureRow): CaptureRow => capture;
  return diffLines(
    before.lines.concat(await textLines(collection, shown(before.page))),
    after.lines.concat(await textLines(collection, shown(after.page))),
  );
}

const CONTEXT_LINES = 3;
const SIGNS: Record<TextChange['change'], string> = { same: ' ', added: '+', removed: '-' };

interface Hunk {
  beforeStart: number;
  afterStart: number;
  lines: string[];
}

function hunkHead({ beforeStart, afterStart, lines }: Hunk): string {
  const range = (start: number, otherSign: string): string => {
    const count = lines.filter((line) => !line.startsWith(otherSign)).length;
    return `${count === 0 ? start : start + 1},${count}`;
  };
  return `@@ -${range(beforeStart, '+')} +${range(afterStart, '-')} @@`;
}

/** The hunks of a unified diff, as lines. The diff package's own need a diff that stays within its edit limit. */
export function unifiedLines(changes: TextChange[]): string[] {
  const lines = changes.flatMap(({ change, lines }) => lines.map((line) => SIGNS[change] + line));
  const hunks: Hunk[] = [];
  let hunk: Hunk | null = null;
  let [beforeStart, afterStart] = [0, 0];
  for (const [index, line] of lines.entries()) {
    const around = lines.slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1);
    if (around.every((near) => near.startsWith(SIGNS.same))) hunk = null;
    else if (hunk) hunk.lines.push(line);
    else {
      hunk = { beforeStart, afterStart, lines: [line] };
      hunks.push(hunk);
    }
    if (!line.startsWith(SIGNS.added)) beforeStart++;
    if (!line.startsWith(SIGNS.removed)) afterStart++;
  }
  return hunks.flatMap((each) => [hunkHead(each), ...each.lines]);
}
