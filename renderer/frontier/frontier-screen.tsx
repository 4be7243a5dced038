import './frontier.css';
import { type ReactElement, useState } from 'react';
import { formatCount, plural } from '../../src/protocol/format.ts';
import type { UrlRow } from '../../src/protocol/rows.ts';
import { URL_STATES, type UrlState } from '../../src/protocol/url.ts';
import { callDesktop, callEngine } from '../shared/bridge.ts';
import { SearchBox, Tabs } from '../shared/parts.tsx';
import { type Queued, queueUrls } from '../shared/queue-urls.ts';
import { runAction, trackJob, useApp } from '../shared/store.ts';
import { TargetFilter } from '../shared/target-filter.tsx';
import { storedUrl } from '../shared/url-text.tsx';
import { usePagedRows } from '../shared/use-paged-rows.ts';
import { useDebounced, useQuery } from '../shared/use-query.ts';
import { AddUrlsDialog } from './add-urls-dialog.tsx';
import { ExcludeDialog } from './exclude-dialog.tsx';
import { FamilyList } from './family-list.tsx';
import { TrapSuggestions } from './trap-suggestions.tsx';
import { UrlList } from './url-list.tsx';
import { WhyDialog } from './why-dialog.tsx';

const STATES: Record<UrlState, [label: string, whenEmpty: string]> = {
  'in-flight': ['In flight', 'No request is in flight at this instant'],
  queued: ['Queued', 'Nothing is queued'],
  waiting: ['Awaiting robots.txt', 'Nothing is waiting for a robots.txt'],
  retrying: ['Retrying', 'Nothing is waiting to be retried'],
  done: ['Done', 'Nothing has been fetched yet'],
  failed: ['Failed', 'No URL has failed'],
  skipped: ['Skipped', 'No URL has been skipped'],
};

const RETRY_PAGE = 1000;

type OpenDialog = { type: 'add' | 'exclude' | 'why'; initial: string } | null;

function StateTabs({ current, onChange }: { current: UrlState; onChange(state: UrlState): void }): ReactElement {
  const inFlight = useApp(({ run }) => run?.totals.inFlight ?? 0);
  const counts = { ...useQuery('urlCounts', {}, 1000).data, 'in-flight': inFlight };
  const tab = (state: UrlState): ReactElement => (
    <>
      {STATES[state][0]}
      <span className="tab-count">{formatCount(counts[state] ?? 0)}</span>
    </>
  );
  return (
    <Tabs
      label="State of the URLs"
      tabs={Object.fromEntries(URL_STATES.map((state) => [state, tab(state)]))}
      current={current}
      onChange={onChange}
    />
  );
}

export function FrontierScreen(): ReactElement {
  const [state, setState] = useState<UrlState>('queued');
  const [target, setTarget] = useState<string | null>(null);
  const [typed, setTyped] = useState('');
  const [dialog, setDialog] = useState<OpenDialog>(null);
  const isFleet = useApp(({ run }) => Boolean(run?.fleet));
  const filter = { state, target, search: useDebounced(storedUrl(typed.trim())) };
  const load = async (offset: number, limit: number): Promise<{ total: number; rows: UrlRow[] }> => {
    if (state !== 'in-flight') return callEngine('urls', { ...filter, offset, limit });
    const rows = (await callEngine('inFlight', {})).filter(
      (row) => row.url.includes(filter.search) && (target ?? row.target) === row.target,
    );
    return { total: rows.length, rows: rows.slice(offset, offset + limit) };
  };
  const list = usePagedRows(JSON.stringify(filter), load, {
    liveMs: state === 'in-flight' ? 300 : 1000,
    holdsStill: true,
  });
  const isFiltered = Boolean(filter.search || target);
  const retryListed = async (): Promise<Queued> => {
    const ids: number[] = [];
    for (let total = isFiltered ? 1 : 0; ids.length < total; ) {
      const page = await load(ids.length, RETRY_PAGE);
      ids.push(...page.rows.map(({ id }) => id));
      total = page.rows.length > 0 ? page.total : 0;
    }
    return { count: (await callEngine('editUrls', { action: 'retry', ids: isFiltered ? ids : null })).changed };
  };
  const close = (): void => setDialog(null);
  const opens = (label: string, type: NonNullable<OpenDialog>['type']): ReactElement => (
    <button type="button" onClick={() => setDialog({ type, initial: '' })}>
      {label}
    </button>
  );
  return (
    <div className="screen">
      {!isFleet && <FamilyList target={target} onWhy={(initial) => setDialog({ type: 'why', initial })} />}
      <TrapSuggestions onExclude={(initial) => setDialog({ type: 'exclude', initial })} />
      <section className="card grow" aria-label="Frontier">
        <div className="toolbar">
          <StateTabs current={state} onChange={setState} />
        </div>
        <div className="toolbar">
          <SearchBox label="Search URLs" value={typed} onChange={setTyped} />
          <TargetFilter value={target} onChange={setTarget} />
          <span className="quiet grow clip">{list.total !== undefined && plural(list.total, 'URL')}</span>
          {state === 'failed' && (
            <button type="button" disabled={!list.total} onClick={() => runAction(() => queueUrls([], retryListed))}>
              {isFiltered ? 'Retry these' : 'Retry all'}
            </button>
          )}
          {opens('Why?', 'why')}
          {opens('Add URLs…', 'add')}
          {opens('Exclude…', 'exclude')}
          <button
            type="button"
            disabled={!list.total}
            onClick={() => trackJob('Exporting', () => callDesktop('exportUrls', filter))}
          >
            Export CSV…
          </button>
        </div>
        <UrlList
          key={state}
          state={state}
          list={list}
          emptyText={filter.search || target ? 'No URL matches' : STATES[state][1]}
          onWhy={(initial) => setDialog({ type: 'why', initial })}
        />
      </section>
      {dialog?.type === 'add' && <AddUrlsDialog onClose={close} />}
      {dialog?.type === 'exclude' && <ExcludeDialog initial={dialog.initial} onClose={close} />}
      {dialog?.type === 'why' && <WhyDialog initial={dialog.initial} onClose={close} />}
    </div>
  );
}
