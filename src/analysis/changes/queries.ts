// The window's queries about changes. What answers them is loaded at the first one, since it brings cheerio.
import type { Collection } from '../../collection/collection.ts';
import type { Comparison } from '../../protocol/changes.ts';
import type { Handlers } from '../../protocol/requests.ts';
import type { changeQuerySchemas } from '../../protocol/watch.ts';

const MAX_SENT_EDITS = 200;

export function changeQueries(collection: Collection): Handlers<typeof changeQuerySchemas> {
  // Kept, since scrolling asks for one page of it after another.
  let last: { key: string; comparison: Promise<Comparison> } | null = null;
  return {
    async realChanges({ runs, subject, offset, limit }) {
      const { compareRuns } = await import('./compare.ts');
      const key = JSON.stringify([runs, subject, collection.db.revision(), collection.visibleSql]);
      if (last?.key !== key) last = { key, comparison: compareRuns(collection, runs, subject) };
      const { changes, ...rest } = await last.comparison;
      const rows = changes
        .slice(offset, offset + limit)
        .map((row) => ({ ...row, edits: row.edits.slice(0, MAX_SENT_EDITS) }));
      return { ...rest, total: changes.length, rows };
    },
    async series({ subject, ...wanted }) {
      const { dataSeries, rowSeries } = await import('./series.ts');
      return subject.recipe ? rowSeries(collection, subject.recipe, wanted) : dataSeries(collection, subject, wanted);
    },
  };
}
