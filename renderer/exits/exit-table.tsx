import { ArrowDown, ArrowUp, Pencil, Plus, X } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { ExitView } from '../../src/protocol/exits.ts';
import { formatCount } from '../../src/protocol/format.ts';
import { Empty, IconButton, SearchBox } from '../shared/parts.tsx';
import { Cell, type Column, VirtualGrid } from '../shared/virtual-grid.tsx';
import { EXIT_COLUMNS, type ExitColumn, restLevel } from './exit-columns.tsx';

const collator = new Intl.Collator('en', { numeric: true });

const isProxy = ({ state, address }: ExitView): boolean => state !== 'removed' && address !== '';

interface Arrangement {
  search: string;
  restingOnly: boolean;
  /** Null sorts the exits in the order in which they were added. */
  column: ExitColumn | null;
  direction: 1 | -1;
}

function arrange(exits: ExitView[], { search, restingOnly, column, direction }: Arrangement): ExitView[] {
  const wanted = search.trim().toLowerCase();
  const shown = exits.filter(
    (exit) =>
      (!restingOnly || restLevel(exit) > 0) &&
      [exit.label, exit.country, exit.address].some((text) => text?.toLowerCase().includes(wanted)),
  );
  if (!column) return shown;
  return shown.sort((one, other) => {
    const [a, b] = [column.sortValue(one), column.sortValue(other)];
    return direction * (typeof a === 'string' ? collator.compare(a, String(b)) : a - Number(b));
  });
}

interface Props {
  exits: ExitView[];
  selected: string | null;
  onSelect(label: string | null): void;
  onAdd(): void;
  onEdit(label: string): void;
  onRemove(labels: string[]): void;
}

export function ExitTable({ exits, selected, onSelect, onAdd, onEdit, onRemove }: Props): ReactElement {
  const [arrangement, setArrangement] = useState<Arrangement>({
    search: '',
    restingOnly: false,
    column: null,
    direction: 1,
  });
  // The labels in their order, while the pointer or the keyboard is in the list.
  const [held, setHeld] = useState<string[] | null>(null);
  const byLabel = new Map(exits.map((exit) => [exit.label, exit]));
  const rows = held ? held.flatMap((label) => byLabel.get(label) ?? []) : arrange(exits, arrangement);
  const labels = rows.map(({ label }) => label);
  const rearrange = (change: Partial<Arrangement>): void => {
    const next = { ...arrangement, ...change };
    setArrangement(next);
    setHeld(held && arrange(exits, next).map(({ label }) => label));
  };
  const { search, restingOnly, column: sorted, direction } = arrangement;
  const mayReorder = restingOnly || sorted !== null;
  const Arrow = direction === 1 ? ArrowUp : ArrowDown;
  const headOf = (column: ExitColumn): Column => {
    const { title, width, isNumber } = column;
    const isSorted = column === sorted;
    const isDescending = isSorted ? direction === 1 : isNumber;
    const button = (
      <button
        type="button"
        className="link sort"
        onClick={() => rearrange({ column, direction: isDescending ? -1 : 1 })}
      >
        {title}
        {isSorted && <Arrow size={11} />}
      </button>
    );
    const sort = direction === 1 ? 'ascending' : 'descending';
    return { key: title, title: button, width, isNumber, sort: isSorted ? sort : undefined };
  };
  const renderRow = (index: number): ReactElement => {
    const exit = rows[index] as ExitView;
    return (
      <>
        {EXIT_COLUMNS.map(({ title, isNumber, show }) => (
          <Cell key={title} className={isNumber ? 'number clip' : 'clip'}>
            {show(exit)}
          </Cell>
        ))}
        <Cell className="row exit-actions">
          {isProxy(exit) && (
            <>
              <IconButton icon={Pencil} label={`Edit ${exit.label}`} onClick={() => onEdit(exit.label)} />
              <IconButton icon={X} label={`Remove ${exit.label}`} onClick={() => onRemove([exit.label])} />
            </>
          )}
        </Cell>
      </>
    );
  };
  const isFiltered = rows.length < exits.length;
  const removable = rows.filter(isProxy).map(({ label }) => label);
  return (
    <section className="card main-list" aria-label="All exits">
      <div className="toolbar">
        <h2>
          Exits{' '}
          <span className="quiet">
            {isFiltered && `${formatCount(rows.length)} of `}
            {formatCount(exits.length)}
          </span>
        </h2>
        <SearchBox label="Filter exits" value={search} onChange={(text) => rearrange({ search: text })} />
        <label className="check">
          <input
            type="checkbox"
            checked={restingOnly}
            onChange={({ target }) => rearrange({ restingOnly: target.checked })}
          />
          Only resting
        </label>
        <span className="grow" />
        {removable.length > 1 && (
          <button type="button" onClick={() => onRemove(removable)}>
            Remove {isFiltered ? `these ${formatCount(removable.length)}` : 'all…'}
          </button>
        )}
        <button type="button" onClick={onAdd}>
          <Plus size={13} />
          Add exits…
        </button>
      </div>
      <VirtualGrid
        label="Exits"
        columns={[
          ...EXIT_COLUMNS.map(headOf),
          { key: 'actions', title: <span className="unseen">Actions</span>, width: '52px' },
        ]}
        count={rows.length}
        rowPx={30}
        renderRow={renderRow}
        keyOf={(index) => labels[index] ?? index}
        activeIndex={selected === null ? -1 : labels.indexOf(selected)}
        onActivate={(index) => onSelect(labels[index] ?? null)}
        onHover={(isOver) => setHeld(isOver && mayReorder ? labels : null)}
        empty={<Empty title={restingOnly && !search ? 'No exit is resting' : 'No exit matches'} />}
      />
    </section>
  );
}
