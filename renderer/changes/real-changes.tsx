import { type ReactElement, useState } from 'react';
import { type Change, type Comparison, editTexts } from '../../src/protocol/changes.ts';
import { plural } from '../../src/protocol/format.ts';
import type { Subject } from '../../src/protocol/watch.ts';
import { callEngine } from '../shared/bridge.ts';
import { Empty, Problem } from '../shared/parts.tsx';
import { UrlText } from '../shared/url-text.tsx';
import { usePagedRows } from '../shared/use-paged-rows.ts';
import { Cell, VirtualGrid } from '../shared/virtual-grid.tsx';

export const TONES: Record<Change['change'], string> = {
  ...{ new: '', added: '', changed: 'warn', moved: 'warn', gone: 'bad', removed: 'bad' },
};

function editSummary({ edits: [first, ...rest] }: Change): string | null {
  return first
    ? `${first.field}: ${editTexts(first).join(' → ')}${rest.length > 0 ? `, and ${rest.length} more` : ''}`
    : null;
}

export function RealChanges({
  runs,
  subject,
  onOpen,
}: {
  runs: [number, number];
  subject: Subject;
  onOpen(change: Change): void;
}): ReactElement {
  const [activeIndex, setActiveIndex] = useState(-1);
  const [{ trouble, notes }, setRemarks] = useState<Omit<Comparison, 'changes'>>({ trouble: null, notes: [] });
  const load = async (offset: number, limit: number): Promise<{ total: number; rows: Change[] }> => {
    const { total, rows, ...remarks } = await callEngine('realChanges', { runs, subject, offset, limit });
    setRemarks(remarks);
    return { total, rows };
  };
  const list = usePagedRows('', load, { liveMs: 5000, holdsStill: true });
  const noun = subject.recipe ? 'row' : 'page';
  const activate = (index: number): void => {
    const change = list.rowAt(index);
    setActiveIndex(index);
    if (change) onOpen(change);
  };
  const emptyTitle =
    list.total === undefined ? 'Comparing…' : trouble ? 'No change can be told' : `No ${noun} has changed`;
  return (
    <>
      {trouble && (
        <p className="change-trouble" role="status">
          {trouble.text}
        </p>
      )}
      <VirtualGrid
        label="Changes"
        columns={[
          { key: 'change', title: 'Change', width: '60px' },
          { key: 'what', title: list.total === undefined ? '' : plural(list.total, noun), width: '1fr' },
        ]}
        count={list.count}
        rowPx={62}
        renderRow={(index) => {
          const row = list.rowAt(index);
          return (
            <>
              <Cell className={row && TONES[row.change]}>{row?.change}</Cell>
              <Cell className="change-row">
                {row && row.name !== row.url && <b className="clip">{row.name}</b>}
                {row && <span className="clip">{editSummary(row)}</span>}
                <span className="quiet">{row && <UrlText url={row.url} hasScheme={false} />}</span>
              </Cell>
            </>
          );
        }}
        activeIndex={activeIndex}
        onActivate={activate}
        onRange={list.onRange}
        onHover={list.onHover}
        empty={list.error ? <Problem text={list.error} /> : <Empty title={emptyTitle} />}
      />
      {notes.length > 0 && <p className="change-notes quiet">{notes.join(' ')}</p>}
    </>
  );
}
