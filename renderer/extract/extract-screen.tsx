import './extract.css';
import { type ReactElement, useState } from 'react';
import type { FillRate } from '../../src/protocol/analysis.ts';
import { plural } from '../../src/protocol/format.ts';
import { callDesktop, callEngine } from '../shared/bridge.ts';
import { Empty, Problem } from '../shared/parts.tsx';
import { trackJob, useApp } from '../shared/store.ts';
import { UrlText } from '../shared/url-text.tsx';
import { useDebounced, useLoad } from '../shared/use-query.ts';
import { Cell, type Column, VirtualGrid } from '../shared/virtual-grid.tsx';
import { FillRates } from './fill-rates.tsx';
import { RecipeEditor } from './recipe-editor.tsx';
import { SamplePage } from './sample-page.tsx';
import { usable, useRecipe } from './use-recipe.ts';

/** With no field yet there must still be a page to pick one from. */
const STAND_IN_FIELDS = [{ name: 'title', spec: 'title' }];

export function ExtractScreen(): ReactElement {
  const draft = useRecipe((state) => state.recipe);
  const [exported, setExported] = useState<{ preview: unknown; fill?: FillRate[] } | null>(null);
  const recipe = usable(useDebounced(draft, 350));
  const isRunning = useApp(({ run }) => run?.state === 'crawling');
  const { data, error } = useLoad(JSON.stringify([recipe, isRunning]), async () => {
    const fields = recipe.fields.length > 0 ? recipe.fields : STAND_IN_FIELDS;
    return { ...(await callEngine('previewRecipe', { recipe: { ...recipe, fields } })), fields: recipe.fields };
  });
  const [activeUrl, setActiveUrl] = useState<string | null>(null);
  // An export's fill rates are shown only until the preview changes.
  const fullFill = exported?.preview === data ? exported?.fill : undefined;
  const rows = data?.rows ?? [];
  const activeIndex = Math.max(
    0,
    rows.findIndex(({ url }) => url === activeUrl),
  );
  const sample = rows[activeIndex];
  const run = (format: 'csv' | 'jsonl'): void =>
    trackJob(
      'Extracting',
      () => callDesktop('runRecipe', { recipe: usable(draft), format }),
      ({ fill }) => setExported({ preview: data, fill }),
    );
  const canRun = recipe.fields.length > 0 && Boolean(data?.total);
  const columns: Column[] = [
    { key: 'url', title: 'url', width: 'minmax(140px, 1fr)' },
    ...(data?.fields ?? []).map(({ name }, field) => ({
      key: name,
      width: 'minmax(120px, 1fr)',
      title: (
        <span className="row field-head">
          <b>{name}</b>
          <FillRates fill={fullFill ?? data?.fill ?? []} field={field} />
        </span>
      ),
    })),
  ];
  const renderRow = (index: number): ReactElement => {
    const { url, values: typed, error: rowError, warning } = rows[index] as (typeof rows)[0];
    const values = typed.map((value) => (value === null || typeof value === 'string' ? value : JSON.stringify(value)));
    return (
      <>
        <Cell className="row clip quiet">
          {warning && (
            <b className="bad" title={warning}>
              Truncated
            </b>
          )}
          <UrlText url={url} hasScheme={false} />
        </Cell>
        {data?.fields.map(({ name }, field) => (
          <Cell
            key={name}
            className={rowError ? 'clip bad' : values[field] == null ? 'quiet' : 'clip'}
            title={rowError ?? values[field] ?? undefined}
          >
            {rowError ?? values[field] ?? '–'}
          </Cell>
        ))}
      </>
    );
  };
  return (
    <div className="screen extract">
      <RecipeEditor />
      {sample ? (
        <SamplePage row={sample} />
      ) : (
        <div className="card">
          <Empty title={error ? 'The recipe has a mistake' : data ? 'No saved page matches' : 'Reading…'} />
        </div>
      )}
      <section className="card preview" aria-label="Preview">
        <div className="toolbar">
          <h2>Preview</h2>
          <span className="grow quiet clip">
            {data &&
              `${rows.length} of ${plural(data.total, 'page')}. Fill rates are ${fullFill ? 'from the whole export' : 'from a sample of each run'}.`}
          </span>
          <button type="button" disabled={!canRun} onClick={() => run('jsonl')}>
            Export JSON Lines…
          </button>
          <button type="button" className="primary" disabled={!canRun} onClick={() => run('csv')}>
            Export CSV…
          </button>
        </div>
        <VirtualGrid
          label="Extracted rows"
          columns={columns}
          count={rows.length}
          rowPx={26}
          renderRow={renderRow}
          activeIndex={activeIndex}
          onActivate={(index) => setActiveUrl(rows[index]?.url ?? null)}
          empty={<Problem text={error} />}
        />
      </section>
    </div>
  );
}
