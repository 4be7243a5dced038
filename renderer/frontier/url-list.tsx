import { ArrowUpToLine, CircleHelp, RotateCw, X } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { nextTry } from '../../src/protocol/next-try.ts';
import type { UrlRow } from '../../src/protocol/rows.ts';
import type { UrlState } from '../../src/protocol/url.ts';
import { callEngine } from '../shared/bridge.ts';
import { Empty, IconButton, Problem } from '../shared/parts.tsx';
import { fetchAgain } from '../shared/queue-urls.ts';
import { notify, runAction, useApp } from '../shared/store.ts';
import { UrlText } from '../shared/url-text.tsx';
import type { PagedRows } from '../shared/use-paged-rows.ts';
import { Cell, type Column, VirtualGrid } from '../shared/virtual-grid.tsx';

const ACTIONS = {
  front: [ArrowUpToLine, 'Move to the front', 'Moved to the front of its queue.'],
  remove: [X, 'Remove', 'Removed from the queue.'],
} as const;
const ACTIONS_BY_STATE: Partial<Record<UrlState, (keyof typeof ACTIONS)[]>> = {
  queued: ['front', 'remove'],
  waiting: ['remove'],
  retrying: ['front', 'remove'],
};
const FETCH_LABELS: Partial<Record<UrlState, string>> = {
  done: 'Fetch again',
  failed: 'Try again',
  skipped: 'Fetch it anyway',
};

function Reason({ row }: { row: UrlRow }): ReactElement {
  const when = useApp(
    ({ run, targets }) => row.dueAtMs !== null && nextTry(row, targets.get(row.target), run, Date.now()),
  );
  const text = when ? `Again ${when}. ${row.reason ?? ''}` : (row.reason ?? '');
  return <Cell title={text}>{text}</Cell>;
}

function edit(action: keyof typeof ACTIONS, id: number): void {
  runAction(async () => {
    const { changed } = await callEngine('editUrls', { action, ids: [id] });
    const undo = action === 'remove' ? () => callEngine('editUrls', { action: 'retry', ids: [id] }) : undefined;
    if (changed > 0) notify(ACTIONS[action][2], undo);
    else notify('That URL has moved on meanwhile.');
  });
}

interface Props {
  state: UrlState;
  list: PagedRows<UrlRow>;
  emptyText: string;
  onWhy(url: string): void;
}

export function UrlList({ state, list, emptyText, onWhy }: Props): ReactElement {
  const [activeIndex, setActiveIndex] = useState(-1);
  const hasReason = state !== 'queued' && state !== 'in-flight';
  const fetchLabel = FETCH_LABELS[state];
  const columns: Column[] = [
    { key: 'url', title: 'URL', width: '1.7fr' },
    ...(hasReason ? [{ key: 'reason', title: 'Reason', width: state === 'done' ? '0.5fr' : '1.4fr' }] : []),
    { key: 'kind', title: 'Kind', width: '64px' },
    { key: 'depth', title: 'Depth', width: '56px' },
    { key: 'referrer', title: 'Found on', width: '1fr' },
    { key: 'actions', title: <span className="unseen">Actions</span>, width: '82px' },
  ];
  const renderRow = (index: number): ReactElement => {
    const row = list.rowAt(index);
    if (!row) return <Cell className="quiet">…</Cell>;
    return (
      <>
        <Cell>
          <UrlText url={row.url} />
        </Cell>
        {hasReason && <Reason row={row} />}
        <Cell className="quiet">{row.kind}</Cell>
        <Cell className="quiet">{row.kind === 'sitemap' ? '–' : row.depth}</Cell>
        <Cell className="clip quiet">
          {row.referrer ? <UrlText url={row.referrer} hasScheme={false} /> : row.kind === 'page' && 'a seed'}
        </Cell>
        <Cell className="row row-actions">
          {ACTIONS_BY_STATE[state]?.map((action) => (
            <IconButton
              key={action}
              icon={ACTIONS[action][0]}
              label={ACTIONS[action][1]}
              onClick={() => edit(action, row.id)}
            />
          ))}
          {fetchLabel && <IconButton icon={RotateCw} label={fetchLabel} onClick={() => fetchAgain(row.url)} />}
          <IconButton icon={CircleHelp} label="What happened to it?" onClick={() => onWhy(row.url)} />
        </Cell>
      </>
    );
  };
  const empty = list.error ? (
    <Problem text={list.error} />
  ) : (
    <Empty title={list.total === undefined ? 'Loading…' : emptyText} />
  );
  return (
    <VirtualGrid
      label="URLs"
      columns={columns}
      count={list.count}
      rowPx={28}
      renderRow={renderRow}
      activeIndex={activeIndex}
      onActivate={setActiveIndex}
      onRange={list.onRange}
      onHover={list.onHover}
      empty={empty}
    />
  );
}
