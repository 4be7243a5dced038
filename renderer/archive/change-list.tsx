import { type ReactElement, useState } from 'react';
import type { PageChange } from '../../src/protocol/analysis.ts';
import { plural } from '../../src/protocol/format.ts';
import type { Output } from '../../src/protocol/requests.ts';
import { ask } from '../shared/bridge.ts';
import { Empty, Problem } from '../shared/parts.tsx';
import { dateTime } from '../shared/time.ts';
import { UrlText } from '../shared/url-text.tsx';
import { usePagedRows } from '../shared/use-paged-rows.ts';
import { Cell, VirtualGrid } from '../shared/virtual-grid.tsx';

const TONES = { new: '', changed: 'warn', gone: 'bad' };

export function ChangeList({
  runs,
  onOpen,
}: {
  runs: Output<'facets'>['runs'];
  onOpen(change: PageChange): void;
}): ReactElement {
  const [pair, setPair] = useState({ beforeRun: runs.at(-2)?.id ?? 0, afterRun: runs.at(-1)?.id ?? 0 });
  const [activeIndex, setActiveIndex] = useState(-1);
  const list = usePagedRows(JSON.stringify(pair), (offset, limit) => ask('changes', { ...pair, offset, limit }), {
    liveMs: 5000,
    holdsStill: true,
  });
  const menu = (key: keyof typeof pair, label: string): ReactElement => (
    <select
      aria-label={label}
      className="grow"
      value={pair[key]}
      onChange={(event) => setPair({ ...pair, [key]: Number(event.target.value) })}
    >
      {runs.map(({ id, startedAtMs }) => (
        <option key={id} value={id}>
          Run {id}, {dateTime(startedAtMs).slice(5, 10)}
        </option>
      ))}
    </select>
  );
  const activate = (index: number): void => {
    const change = list.rowAt(index);
    setActiveIndex(index);
    if (change) onOpen(change);
  };
  return (
    <>
      <div className="toolbar">
        {menu('beforeRun', 'Earlier run')} to {menu('afterRun', 'Later run')}
      </div>
      <VirtualGrid
        label="Changes"
        columns={[
          { key: 'change', title: 'Change', width: '56px' },
          { key: 'url', title: list.total === undefined ? 'Page' : plural(list.total, 'page'), width: '1fr' },
        ]}
        count={list.count}
        rowPx={28}
        renderRow={(index) => {
          const row = list.rowAt(index);
          return (
            <>
              <Cell className={row && TONES[row.change]}>{row?.change}</Cell>
              <Cell>{row && <UrlText url={row.url} hasScheme={false} />}</Cell>
            </>
          );
        }}
        activeIndex={activeIndex}
        onActivate={activate}
        onRange={list.onRange}
        onHover={list.onHover}
        empty={
          list.error ? (
            <Problem text={list.error} />
          ) : (
            <Empty title={list.total === undefined ? 'Comparing…' : 'No page is new, changed or gone'} />
          )
        }
      />
    </>
  );
}
