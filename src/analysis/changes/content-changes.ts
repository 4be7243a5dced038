// The pages whose main text or structured data differ between two runs.
import { captureById } from '../../collection/capture-index.ts';
import type { Collection } from '../../collection/collection.ts';
import { heldPatterns, isSeed, lastWordOn } from '../../collection/comparison-queries.ts';
import { type Checkpoint, PageSelection } from '../../collection/page-selection.ts';
import { shapeOf } from '../../frontier/families/pattern.ts';
import type { Value } from '../../protocol/analysis.ts';
import type { Change, Comparison, ContentFilter } from '../../protocol/changes.ts';
import { messageOf } from '../../protocol/errors.ts';
import { plural } from '../../protocol/format.ts';
import { isRecord } from '../../protocol/patch.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { createYielder } from '../../system/threads.ts';
import { redirectOf } from '../choose-capture.ts';
import { areBothRendered, diffLines, isSameContent } from '../diff.ts';
import { canonical, jsonEdits } from './json-edits.ts';
import type { Line } from './main-text.ts';
import { NoiseMask } from './noise.ts';
import { ContentReader, type PageContent } from './page-content.ts';
import { capturesOfPair, groupBy, listingOf, pagePairs, type Runs } from './page-pairs.ts';
import { dropFurniture, dropShiftedItems, type PlacedEdit } from './site-noise.ts';
import { mostlyGone, reviewRun } from './trouble.ts';

const MAX_NAMED_PAGES = 5;

type EditedChange = Change & { edits: PlacedEdit[] };

function textEdits(before: Line[], after: Line[], mask: NoiseMask): PlacedEdit[] {
  const masked = (lines: Line[]): string[] => lines.map(({ text }) => mask.apply(text));
  const edits: PlacedEdit[] = [];
  const add = (old?: Line, now?: Line): void => {
    const { place, links } = (old ?? now) as Line;
    const plain: PlacedEdit['plain'] = [old ? mask.apply(old.text) : null, now ? mask.apply(now.text) : null];
    edits.push({ field: 'text', old: old?.text ?? null, new: now?.text ?? null, line: { place, links }, plain });
  };
  let [oldAt, newAt] = [0, 0];
  let removed: Line[] = [];
  for (const { change, lines } of [...diffLines(masked(before), masked(after)), { change: 'same', lines: [] }]) {
    if (change === 'removed') removed = before.slice(oldAt, oldAt + lines.length);
    else {
      // A line that takes the place of another is that line, edited.
      const added = change === 'added' ? after.slice(newAt, newAt + lines.length) : [];
      const byPlace = groupBy(added.toReversed(), ({ place }) => place);
      const successors = removed.map((line) => byPlace.get(line.place)?.pop());
      for (const [index, line] of removed.entries()) add(line, successors[index]);
      const paired = new Set(successors);
      for (const line of added) if (!paired.has(line)) add(undefined, line);
      removed = [];
      newAt += lines.length;
    }
    if (change !== 'added') oldAt += lines.length;
  }
  return edits;
}

function contentEdits(before: PageContent, after: PageContent, mask: NoiseMask): PlacedEdit[] {
  const isRetitled = mask.apply(before.title) !== mask.apply(after.title);
  const item = (value: unknown): string | null => (isRecord(value) ? canonical(value, mask) : null);
  const names = new Set([...Object.keys(before.data), ...Object.keys(after.data)]);
  const dataEdits = [...names].flatMap((name) => [...jsonEdits(before.data[name], after.data[name], mask, name, name)]);
  return [
    ...(isRetitled ? [{ field: 'title', old: before.title, new: after.title }] : []),
    ...dataEdits.map((edit): PlacedEdit => ({ ...edit, plain: [item(edit.old), item(edit.new)] })),
    ...textEdits(before.lines, after.lines, mask),
  ];
}

/** The items of a list's page that has come or gone, each as an edit, since they may only have shifted. */
function itemEdits(content: PageContent, mask: NoiseMask, isGone: boolean): PlacedEdit[] {
  const emptied = (value: Value): Value =>
    Array.isArray(value)
      ? []
      : isRecord(value)
        ? Object.fromEntries(Object.entries(value).map(([key, child]) => [key, emptied(child)]))
        : value;
  const empty = { title: content.title, lines: [], data: emptied(content.data) as PageContent['data'] };
  return isGone ? contentEdits(content, empty, mask) : contentEdits(empty, content, mask);
}

async function pageEdits(
  collection: Collection,
  reader: ContentReader,
  captures: [CaptureRow, CaptureRow],
): Promise<PlacedEdit[]> {
  const shown = areBothRendered(...captures) ? captures : captures.map((capture) => ({ ...capture, domFile: null }));
  const [before, after] = await Promise.all(shown.map((capture) => reader.read(collection, capture)));
  // A revisit's page was made when its original was captured.
  const originals = captures.flatMap(({ payloadId }) => (payloadId && captureById(collection.db, payloadId)) || []);
  const mask = new NoiseMask([...captures, ...originals].map(({ timeMs }) => timeMs));
  if (before && after) return contentEdits(before, after, mask);
  if (reader.isSelective || (await isSameContent(collection, captures[0].id, captures[1].id))) return [];
  return [{ field: 'file', old: captures[0].digest, new: captures[1].digest }];
}

async function changeOf(
  collection: Collection,
  reader: ContentReader,
  { before, after }: { before?: CaptureRow; after?: CaptureRow },
  runs: Runs,
  isInList: boolean,
): Promise<EditedChange | null> {
  const capture = after ?? before;
  if (!capture) return null;
  const { url, title, mime } = capture;
  // A site's feeds only repeat what its pages say.
  if (mime.includes('xml') && !isSeed(collection.db, url) && (await reader.read(collection, capture))?.isFeed)
    return null;
  const page = { url, name: title || url, edits: [], beforeId: before?.id ?? null, afterId: after?.id ?? null };
  if (before && after)
    return { change: 'changed', ...page, edits: await pageEdits(collection, reader, [before, after]) };
  const content = reader.isSelective || isInList ? await reader.read(collection, capture) : null;
  if (reader.isSelective && (content?.lines.length ?? 0) + Object.keys(content?.data ?? {}).length === 0) return null;
  const items = content && isInList ? itemEdits(content, new NoiseMask([capture.timeMs]), !after) : [];
  if (after) return { change: 'new', ...page, edits: items };
  const last = lastWordOn(collection.db, capture, runs[1]);
  const movedTo = last?.url === url && last.verdict === 'redirect' && (await redirectOf(collection, last));
  const edits = movedTo ? [{ field: 'address', old: url, new: movedTo }] : items;
  return { change: movedTo ? 'moved' : 'gone', ...page, edits, afterId: last?.id ?? null };
}

/** One page under several addresses is listed by the shortest, and a page that has moved is not new as well. */
function withoutRepeats(changes: Change[]): Change[] {
  const destinations = new Set(changes.map(({ change, edits }) => change === 'moved' && edits[0]?.new));
  const alike = groupBy(changes, ({ change, name, edits, url }) =>
    JSON.stringify(change === 'changed' ? [name, edits, new URL(url).host] : url),
  );
  const areOnePage = (one: Change, other: Change): boolean =>
    new URL(one.url).search === '' && new URL(other.url).search !== '';
  return [...alike.values()]
    .flatMap((group) => {
      const shortest = group.reduce((best, change) => (change.url.length < best.url.length ? change : best));
      return group.filter((change) => !areOnePage(shortest, change));
    })
    .filter(({ change, url }) => change !== 'new' || !destinations.has(url));
}

export async function contentChanges(
  collection: Collection,
  runs: Runs,
  filter: ContentFilter,
  since?: Checkpoint,
): Promise<Comparison> {
  const { db } = collection;
  const reader = new ContentReader(filter);
  const all = await pagePairs(runs, (run) => new PageSelection(db, { run, since }, 'any'));
  const held = heldPatterns(db);
  // Edit forms, histories and logs only repeat a change, and a crawl takes other samples of them each time.
  const pairs = all.filter(({ url }) => {
    const { sideView, pattern } = shapeOf(new URL(url));
    return (
      sideView === 'none' ||
      (sideView === 'weak' && !held.has(pattern) && !pattern.includes('Special:*')) ||
      isSeed(db, url)
    );
  });
  const { trouble, notes } = reviewRun(db, runs[1], pairs);
  const [found, unreadable]: [EditedChange[], string[]] = [[], []];
  const htmlPagesByHost = new Map<string, number>();
  const listings = groupBy(pairs, ({ url }) => listingOf(url));
  const takeTurn = createYielder({});
  for (const pair of pairs) {
    await takeTurn();
    const { isSame, ...captures } = capturesOfPair(db, pair);
    const { host } = new URL(pair.url);
    if (captures.before && captures.after?.run === runs[1] && captures.after.mime.includes('html'))
      htmlPagesByHost.set(host, (htmlPagesByHost.get(host) ?? 0) + 1);
    const isInList = (listings.get(listingOf(pair.url))?.length ?? 0) > 1;
    try {
      const change = isSame ? null : await changeOf(collection, reader, captures, runs, isInList);
      if (change) found.push(change);
    } catch (error) {
      unreadable.push(`${pair.url} could not be compared: ${messageOf(error)}`);
    }
  }
  const edited = found.filter(({ change }) => change === 'changed');
  const shifted = dropShiftedItems(found.filter(({ change }) => change !== 'moved'));
  if (!reader.isSelective) dropFurniture(edited, htmlPagesByHost);
  const noisy = edited.filter(({ edits }) => edits.length === 0).length;
  if (noisy > 0) notes.push(`${plural(noisy, 'page')} differed only in what is ignored.`);
  notes.push(...unreadable.slice(0, MAX_NAMED_PAGES));
  if (unreadable.length > MAX_NAMED_PAGES)
    notes.push(`${plural(unreadable.length, 'page')} in all could not be compared.`);
  const changes = found
    .filter((page) => page.edits.length > 0 || (page.change !== 'changed' && !shifted.has(page)))
    .map((change) => ({
      ...change,
      edits: change.edits.map(({ line: _line, plain: _plain, ...edit }: PlacedEdit) => edit),
    }));
  const count = (side: 'before' | 'after'): number => pairs.filter((pair) => pair[side]).length;
  return {
    changes: withoutRepeats(changes),
    trouble: mostlyGone('page', count('before'), count('after'), trouble),
    notes,
  };
}
