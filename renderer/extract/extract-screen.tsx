import './extract.css';
import { type ReactElement, useRef, useState } from 'react';
import type { FillRate, RowFormat, Value } from '../../src/protocol/analysis.ts';
import { plural } from '../../src/protocol/format.ts';
import { callDesktop, callEngine } from '../shared/bridge.ts';
import { Empty, Problem } from '../shared/parts.tsx';
import { trackJob, useApp } from '../shared/store.ts';
import { UrlText } from '../shared/url-text.tsx';
import { useDebounced, useLoad } from '../shared/use-query.ts';
import { Cell, type Column, VirtualGrid } from '../shared/virtual-grid.tsx';
import { FillRates } from './fill-rates.tsx';
import { MarkdownDialog } from './markdown-dialog.tsx';
import { RecipeEditor } from './recipe-editor.tsx';
import { SamplePage } from './sample-page.tsx';
import { usable, useRecipe } from './use-recipe.ts';

/** With no field yet there must still be a page to pick one from. */
const STAND_IN_FIELDS = [{ name: 'title', spec: 'title' }];

const OTHER_FORMATS = { sqlite: 'SQLite', parquet: 'Parquet', jsonl: 'JSON Lines' };

const cellText = (value: Value | undefined = null): string | null =>
  value === null || typeof value === 'string' ? value : JSON.stringify(value);

export function ExtractScreen(): ReactElement {
  const draft = useRecipe((state) => state.recipe);
  const [exported, setExported] = useState<{ preview: unknown; fill?: FillRate[] } | null>(null);
  const recipe = usable(useDebounced(draft, 350));
  const isRunning = useApp(({ run }) => run?.state === 'crawling');
  const { data, error } = useLoad(JSON.stringify([recipe, isRunning]), async () => {
    const fields = recipe.fields.length > 0 ? recipe.fields : STAND_IN_FIELDS;
    return { ...(await callEngine('previewRecipe', { recipe: { ...recipe, fields } })), fields: recipe.fields };
  });
  const [active, setActive] = useState<{ url: string; index: number } | null>(null);
  const [isExportingText, setExportingText] = useState(false);
  // The page stays in view while a selector is half typed.
  const lastPages = useRef(data?.pages);
  lastPages.current = data?.pages ?? lastPages.current;
  const pages = lastPages.current ?? [];
  // An export's fill rates are shown only until the preview changes.
  const fullFill = exported?.preview === data ? exported?.fill : undefined;
  const rows = data?.rows ?? [];
  const sample = pages.find(({ url }) => url === active?.url) ?? pages[0];
  const activeIndex =
    active && rows[active.index]?.url === active.url ? active.index : rows.findIndex(({ url }) => url === sample?.url);
  const run = (format: RowFormat): void =>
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
    const { url, values, error: rowError, warning, unreadable } = rows[index] as (typeof rows)[0];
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
        {data?.fields.map(({ name }, field) => {
          const problem = rowError ?? unreadable?.find((one) => one.field === field)?.problem;
          const text = problem ?? cellText(values[field]);
          return (
            <Cell
              key={name}
              className={problem ? 'clip bad' : text === null ? 'quiet' : 'clip'}
              title={text ?? undefined}
            >
              {text ?? '–'}
            </Cell>
          );
        })}
      </>
    );
  };
  return (
    <div className="screen extract">
      <RecipeEditor />
      {sample ? (
        <SamplePage page={sample} pages={pages} onChoose={({ url }) => setActive({ url, index: -1 })} />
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
              `${recipe.each ? `${plural(rows.length, 'row')} from ` : ''}${data.read} of ${plural(data.total, 'page')}. Fill rates are ${fullFill ? 'from the whole export' : 'from a sample of each run'}.`}
          </span>
          <button type="button" disabled={pages.length === 0} onClick={() => setExportingText(true)}>
            Pages as Markdown…
          </button>
          {Object.entries(OTHER_FORMATS).map(([format, name]) => (
            <button
              key={format}
              type="button"
              aria-label={`Export ${name}…`}
              disabled={!canRun}
              onClick={() => run(format as RowFormat)}
            >
              {name}…
            </button>
          ))}
          <button type="button" className="primary" disabled={!canRun} onClick={() => run('csv')}>
            Export CSV…
          </button>
        </div>
        {recipe.fields.length > 0 &&
          data?.hints.slice(0, 2).map((hint) => (
            <p key={hint} className="hint">
              {hint}
            </p>
          ))}
        <VirtualGrid
          label="Extracted rows"
          columns={columns}
          count={rows.length}
          rowPx={26}
          renderRow={renderRow}
          activeIndex={activeIndex}
          onActivate={(index) => setActive({ url: rows[index]?.url ?? '', index })}
          empty={<Problem text={error} />}
        />
      </section>
      {isExportingText && <MarkdownDialog recipe={recipe} onClose={() => setExportingText(false)} />}
    </div>
  );
}
