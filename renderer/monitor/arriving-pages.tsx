import type { ReactElement } from 'react';
import { ANY_CAPTURE } from '../../src/protocol/analysis.ts';
import { clockTime } from '../../src/protocol/format.ts';
import { callEngine } from '../shared/bridge.ts';
import { Empty, Problem, VerdictBadge } from '../shared/parts.tsx';
import { showCapture, useApp } from '../shared/store.ts';
import { UrlText } from '../shared/url-text.tsx';
import { useIsPhone } from '../shared/use-media.ts';
import { usePagedRows } from '../shared/use-paged-rows.ts';
import { Cell, type Column, VirtualGrid } from '../shared/virtual-grid.tsx';

const COLUMNS: Column[] = [
  { key: 'time', title: 'Time', width: '58px' },
  { key: 'title', title: 'Page', width: 'minmax(0, 1fr)' },
  { key: 'verdict', title: 'Verdict', width: '96px' },
];
const URL_COLUMN: Column = { key: 'url', title: 'URL', width: 'minmax(0, 1fr)' };

/** The run's pages, the newest first. A click replays one. */
export function ArrivingPages(): ReactElement {
  const run = useApp((state) => state.run?.id ?? null);
  const isPhone = useIsPhone();
  const filter = { ...ANY_CAPTURE, type: 'pages', run } as const;
  const list = usePagedRows(
    String(run),
    (offset, limit) => callEngine('captures', { filter, newestFirst: true, offset, limit }),
    {
      liveMs: 1000,
      holdsStill: true,
      // The list appears where Start was clicked, and is then left to run for hours.
      maxHoldMs: 3000,
    },
  );
  const renderRow = (index: number): ReactElement => {
    const capture = list.rowAt(index);
    if (!capture) return <Cell className="quiet">…</Cell>;
    const { timeMs, title, url, verdict, reason } = capture;
    return (
      <>
        <Cell className="quiet">{clockTime(timeMs)}</Cell>
        <Cell>{title || (isPhone ? <UrlText url={url} hasScheme={false} /> : '–')}</Cell>
        {!isPhone && (
          <Cell className="clip quiet">
            <UrlText url={url} hasScheme={false} />
          </Cell>
        )}
        <Cell title={reason ?? undefined}>
          <VerdictBadge verdict={verdict} />
        </Cell>
      </>
    );
  };
  return (
    <VirtualGrid
      label="Latest pages"
      columns={isPhone ? COLUMNS : COLUMNS.toSpliced(2, 0, URL_COLUMN)}
      count={list.count}
      rowPx={26}
      renderRow={renderRow}
      activeIndex={-1}
      onActivate={(index) => {
        const capture = list.rowAt(index);
        if (capture) showCapture(capture);
      }}
      onRange={list.onRange}
      onHover={list.onHover}
      empty={list.error ? <Problem text={list.error} /> : <Empty title="No page has arrived yet" />}
    />
  );
}
