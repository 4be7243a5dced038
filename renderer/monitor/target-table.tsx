import { ChevronDown, ChevronUp } from 'lucide-react';
import { type ReactElement, useCallback, useEffect, useRef, useState } from 'react';
import { formatCount } from '../../src/protocol/format.ts';
import { Empty, SearchBox } from '../shared/parts.tsx';
import { useApp } from '../shared/store.ts';
import { useIsPhone, useIsWide } from '../shared/use-media.ts';
import { type Column, VirtualGrid } from '../shared/virtual-grid.tsx';
import { BulkTuning } from './bulk-tuning.tsx';
import { TARGET_COLUMNS } from './target-columns.ts';
import { PhoneTargetRow, TargetRow } from './target-row.tsx';
import { hasProblems } from './target-state.tsx';

const REORDER_EVERY_MS = 2000;
const ROW_PX = 32;
const PHONE_ROW_PX = 104;
const PHONE_COLUMNS: Column[] = [{ key: 'target', title: 'Target', width: 'minmax(0, 1fr)' }];

interface Arrangement {
  search: string;
  problemsOnly: boolean;
  sortKey: string;
  direction: 1 | -1;
}

const BY_NAME: Arrangement = { search: '', problemsOnly: false, sortKey: 'name', direction: 1 };

function arrange({ search, problemsOnly, sortKey, direction }: Arrangement): string[] {
  const sortValue = TARGET_COLUMNS.find(({ key }) => key === sortKey)?.sortValue ?? (() => 0);
  const compare = (a: string | number, b: string | number): number => Number(a > b) - Number(a < b);
  return [...useApp.getState().targets.values()]
    .filter((target) => target.name.includes(search.trim().toLowerCase()) && (!problemsOnly || hasProblems(target)))
    .sort((a, b) => direction * compare(sortValue(a), sortValue(b)) || compare(a.name, b.name))
    .map(({ name }) => name);
}

/** The order follows the figures, but never while the pointer or the keyboard is in the table. */
function useOrder(isInUse: () => boolean): [string[], Arrangement, (next: Arrangement) => void] {
  const [arrangement, setArrangement] = useState(BY_NAME);
  const [names, setNames] = useState(() => arrange(arrangement));
  const targetCount = useApp((state) => state.targets.size);
  useEffect(() => {
    const update = (): void => {
      const next = arrange(arrangement);
      const keepingPlaces = (old: string[]): string[] => [...new Set([...old, ...next])];
      setNames((old) => {
        const wanted = isInUse() ? keepingPlaces(old) : next;
        return wanted.length === old.length && wanted.every((name, index) => name === old[index]) ? old : wanted;
      });
    };
    if (targetCount > 0) update();
    const timer = setInterval(update, REORDER_EVERY_MS);
    return () => clearInterval(timer);
  }, [arrangement, isInUse, targetCount]);
  // Both in one render: an effect would leave the old rows for the next key or click to act on.
  const rearrange = (next: Arrangement): void => {
    setArrangement(next);
    setNames(arrange(next));
  };
  return [names, arrangement, rearrange];
}

/** With `isShort`, it is only as tall as its rows. */
export function TargetTable({ isShort }: { isShort: boolean }): ReactElement {
  const [checked, setChecked] = useState<ReadonlySet<string>>(new Set());
  const card = useRef<HTMLElement>(null);
  const isInUse = useCallback(
    () =>
      card.current?.querySelector('.grid:focus-visible, .grid-body:is(:hover, :active), .grid-body :focus-visible') !=
      null,
    [],
  );
  const [names, arrangement, setArrangement] = useOrder(isInUse);
  const isWide = useIsWide();
  const isPhone = useIsPhone();
  const openTarget = useApp((state) => state.openTarget);
  const total = useApp((state) => state.targets.size);
  const problemCount = useApp((state) => [...state.targets.values()].filter(hasProblems).length);
  const onCheck = useCallback((name: string, isChecked: boolean) => {
    setChecked((old) => new Set(isChecked ? [...old, name] : [...old].filter((other) => other !== name)));
  }, []);

  // Rows that the filter hides keep their tick, but nothing is done to them.
  const selected = names.filter((name) => checked.has(name));
  const { sortKey, direction } = arrangement;
  const Arrow = direction === 1 ? ChevronUp : ChevronDown;
  const sortBy = (key: string, isNumber = false): void =>
    setArrangement({
      ...arrangement,
      sortKey: key,
      direction: (key === sortKey ? -direction : isNumber ? -1 : 1) as 1 | -1,
    });
  const selectAll = (
    <input
      type="checkbox"
      aria-label="Select all targets"
      style={{ display: 'block' }}
      checked={names.length > 0 && names.every((name) => checked.has(name))}
      onChange={(event) => setChecked(new Set(event.target.checked ? names : []))}
    />
  );
  const columns: Column[] = [
    { key: 'select', title: selectAll, width: '14px' },
    ...TARGET_COLUMNS.filter(({ isExtra }) => isWide || !isExtra).map(
      ({ key, title, width, isNumber, sortValue }): Column => ({
        key,
        width,
        isNumber,
        sort: key === sortKey ? (direction === 1 ? 'ascending' : 'descending') : undefined,
        title: sortValue ? (
          <button type="button" className="link sort" onClick={() => sortBy(key, isNumber)}>
            {title}
            {key === sortKey && <Arrow size={11} />}
          </button>
        ) : (
          title
        ),
      }),
    ),
    { key: 'action', title: <span className="unseen">Action</span>, width: '26px' },
  ];

  return (
    <section
      ref={card}
      className={isShort ? 'card main-list targets short' : 'card main-list targets'}
      aria-label="Targets"
    >
      <div className="toolbar">
        <h2>
          Targets{' '}
          <span className="quiet">
            {names.length < total ? `${formatCount(names.length)} of ${formatCount(total)}` : formatCount(total)}
          </span>
        </h2>
        {total > 1 && (
          <>
            <SearchBox
              label="Filter targets"
              value={arrangement.search}
              onChange={(search) => setArrangement({ ...arrangement, search })}
            />
            <label className={problemCount > 0 ? 'check warn' : 'check quiet'} title="Held, parked or under 90% valid">
              <input
                type="checkbox"
                checked={arrangement.problemsOnly}
                onChange={(event) => setArrangement({ ...arrangement, problemsOnly: event.target.checked })}
              />
              In trouble ({formatCount(problemCount)})
            </label>
          </>
        )}
        <span className="grow" />
        {selected.length > 0 ? (
          <BulkTuning names={selected} />
        ) : (
          <span className="row quiet slider-key">
            <i className="slider-fill" /> actual <i className="slider-limit" /> learned limit{' '}
            <i className="slider-knob" /> your ceiling
          </span>
        )}
      </div>
      <VirtualGrid
        label="Targets"
        key={String(isPhone)}
        columns={isPhone ? PHONE_COLUMNS : columns}
        count={names.length}
        rowPx={isPhone ? PHONE_ROW_PX : ROW_PX}
        keyOf={(index) => names[index] as string}
        renderRow={(index) =>
          isPhone ? (
            <PhoneTargetRow name={names[index] as string} />
          ) : (
            <TargetRow
              name={names[index] as string}
              isChecked={checked.has(names[index] as string)}
              isWide={isWide}
              onCheck={onCheck}
            />
          )
        }
        activeIndex={openTarget === null ? -1 : names.indexOf(openTarget)}
        onActivate={(index) => useApp.setState({ openTarget: names[index] ?? null })}
        empty={<Empty title={total === 0 ? 'No targets yet' : 'No target matches'} />}
      />
    </section>
  );
}
