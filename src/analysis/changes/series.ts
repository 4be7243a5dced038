// One number of a row or a page, over the runs.
import type { Collection } from '../../collection/collection.ts';
import { goodCapturesByRun } from '../../collection/comparison-queries.ts';
import type { Recipe } from '../../protocol/analysis.ts';
import { asNumber, type ContentFilter, type SeriesPoint } from '../../protocol/changes.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { createYielder } from '../../system/threads.ts';
import { ExtractPool } from '../extract/pool.ts';
import { valueNamed } from './json-edits.ts';
import { ContentReader } from './page-content.ts';
import { groupBy, listingOf } from './page-pairs.ts';
import { keyedRows, keyOf } from './row-changes.ts';

const MAX_RUNS = 200;
const MAX_PAGES_PER_RUN = 30;

/** An item may have been on any page of its list, so each run is searched outwards from where it was last found. */
async function seriesOf(
  { db }: Collection,
  url: string,
  read: (capture: CaptureRow) => Promise<unknown>,
): Promise<SeriesPoint[]> {
  const listing = listingOf(url);
  const captures = goodCapturesByRun(
    db,
    listing.replace(/\?.*/, ''),
    (other) => listingOf(other) === listing,
    MAX_RUNS,
  );
  const byContent = new Map<string, unknown>();
  const points: SeriesPoint[] = [];
  const takeTurn = createYielder({});
  let foundAt = url;
  for (const pages of groupBy(captures, ({ run }) => String(run)).values()) {
    const start = Math.max(
      0,
      pages.findIndex((page) => page.url === foundAt),
    );
    const order = [...pages.entries()].sort(([a], [b]) => Math.abs(a - start) - Math.abs(b - start));
    const point: SeriesPoint = { run: pages[start]?.run ?? 0, timeMs: pages[start]?.timeMs ?? 0, value: null };
    for (const [, page] of order.slice(0, MAX_PAGES_PER_RUN)) {
      await takeTurn();
      const content = `${page.url} ${page.digest ?? page.id} ${page.domDigest}`;
      if (!byContent.has(content)) byContent.set(content, await read(page));
      if (byContent.get(content) === undefined) continue;
      [point.value, foundAt] = [asNumber(byContent.get(content)), page.url];
      break;
    }
    points.push(point);
  }
  return points.reverse();
}

export async function rowSeries(
  collection: Collection,
  recipe: Recipe,
  { url, key, field }: { url: string; key?: string; field: string },
): Promise<SeriesPoint[]> {
  const [names, place] = [keyOf(recipe), recipe.fields.findIndex(({ name }) => name === field)];
  await using pool = new ExtractPool(collection.dir, recipe, Infinity);
  return await seriesOf(collection, url, async (capture) => {
    const rows = keyedRows(recipe, names, capture, (await pool.extract([capture]))[0]?.rows ?? []);
    return rows.find((row) => row.key === key)?.values[place];
  });
}

export function dataSeries(
  collection: Collection,
  filter: ContentFilter,
  { url, field }: { url: string; field: string },
): Promise<SeriesPoint[]> {
  const reader = new ContentReader(filter);
  return seriesOf(collection, url, async (capture) => {
    const data = Object.entries((await reader.read(collection, capture).catch(() => null))?.data ?? {});
    return data.map(([name, value]) => valueNamed(value, field, name)).find((value) => value !== undefined);
  });
}
