import type { ReactElement } from 'react';
import { dateTime, formatBytes, formatCount, formatDuration, formatRate } from '../../src/protocol/format.ts';
import { pagesSaved } from '../../src/protocol/status.ts';
import type { WorkerView } from '../../src/protocol/views.ts';
import { Empty } from '../shared/parts.tsx';
import { useApp } from '../shared/store.ts';
import { Cell, type Column, VirtualGrid } from '../shared/virtual-grid.tsx';

const JUST_NOW_MS = 3000;
const STATES: Record<WorkerView['state'], [text: string, tone: string]> = {
  crawling: ['Crawling', ''],
  paused: ['Paused', 'warn'],
  left: ['Left', 'quiet'],
  lost: ['Lost: its URLs go to the others', 'bad'],
};
const COLUMNS: Column[] = [
  { key: 'name', title: 'Worker', width: 'minmax(100px, 1fr)' },
  { key: 'dir', title: 'Folder', width: 'minmax(120px, 1.6fr)' },
  { key: 'state', title: 'State', width: 'minmax(120px, 1.3fr)' },
  ...['Last seen', 'Rate', 'Saved', 'In flight', 'On disk'].map((title) => ({
    key: title,
    title,
    width: '72px',
    isNumber: true,
  })),
];

export function WorkerTable({ workers }: { workers: WorkerView[] }): ReactElement {
  const nowMs = useApp(({ run }) => run?.atMs ?? 0);
  const renderRow = (index: number): ReactElement => {
    const { name, dir, state, pauseReason, seenAtMs, diskBytes, totals } = workers[index] as WorkerView;
    const [text, tone] = STATES[state];
    const stateText = state === 'paused' && pauseReason ? `${text}: ${pauseReason}` : text;
    const isPresent = state === 'crawling' || state === 'paused';
    return (
      <>
        <Cell title={name}>{name}</Cell>
        <Cell className="clip quiet" title={dir}>
          {dir}
        </Cell>
        <Cell className={`clip ${tone}`} title={stateText}>
          {stateText}
        </Cell>
        <Cell className="number" title={dateTime(seenAtMs)}>
          {nowMs - seenAtMs < JUST_NOW_MS
            ? 'now'
            : `${formatDuration(Math.round((nowMs - seenAtMs) / 1000) * 1000)} ago`}
        </Cell>
        <Cell className="number">{isPresent ? formatRate(totals.rate) : '–'}</Cell>
        <Cell className="number">{formatCount(pagesSaved(totals))}</Cell>
        <Cell className="number">{isPresent ? formatCount(totals.inFlight) : '–'}</Cell>
        <Cell className="number">{formatBytes(diskBytes)}</Cell>
      </>
    );
  };
  return (
    <VirtualGrid
      label="Workers"
      columns={COLUMNS}
      count={workers.length}
      rowPx={28}
      renderRow={renderRow}
      activeIndex={-1}
      onActivate={() => {}}
      empty={
        <Empty title="No worker has joined">
          Start one with <code>andante worker</code>.
        </Empty>
      }
    />
  );
}
