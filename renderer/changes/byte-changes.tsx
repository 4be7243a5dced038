import { type ReactElement, useState } from 'react';
import { onlySide, type PageChange, type Sides } from '../../src/protocol/analysis.ts';
import { plural } from '../../src/protocol/format.ts';
import { callEngine } from '../shared/bridge.ts';
import { Empty, Problem } from '../shared/parts.tsx';
import { UrlText } from '../shared/url-text.tsx';
import { usePagedRows } from '../shared/use-paged-rows.ts';
import { Cell, VirtualGrid } from '../shared/virtual-grid.tsx';
import { TONES } from './real-changes.tsx';

/** The pages that differ in any way, between two runs, exits or countries. */
export function ByteChanges({ sides, onOpen }: { sides: Sides; onOpen(change: PageChange): void }): ReactElement {
  const [activeIndex, setActiveIndex] = useState(-1);
  const list = usePagedRows('', (offset, limit) => callEngine('changes', { ...sides, offset, limit }), {
    liveMs: 5000,
    holdsStill: true,
  });
  const isByRun = sides.by === 'run';
  const activate = (index: number): void => {
    const change = list.rowAt(index);
    setActiveIndex(index);
    if (change) onOpen(change);
  };
  const nothing = isByRun ? 'No page is new, changed or gone' : 'No page differs';
  return (
    <VirtualGrid
      label="Changes"
      columns={[
        { key: 'change', title: 'Change', width: isByRun ? '60px' : '84px' },
        { key: 'url', title: list.total === undefined ? 'Page' : plural(list.total, 'page'), width: '1fr' },
      ]}
      count={list.count}
      rowPx={28}
      renderRow={(index) => {
        const row = list.rowAt(index);
        const only = row && onlySide(sides, row.change);
        return (
          <>
            {only ? (
              <Cell title={`Saved only from ${only}`}>only {only}</Cell>
            ) : (
              <Cell className={row && TONES[row.change]} title={row?.movedTo && `Redirects to ${row.movedTo}`}>
                {row?.movedTo ? 'moved' : row?.change}
              </Cell>
            )}
            <Cell>{row && <UrlText url={row.url} hasScheme={false} />}</Cell>
          </>
        );
      }}
      activeIndex={activeIndex}
      onActivate={activate}
      onRange={list.onRange}
      onHover={list.onHover}
      empty={
        list.error ? <Problem text={list.error} /> : <Empty title={list.total === undefined ? 'Comparing…' : nothing} />
      }
    />
  );
}
