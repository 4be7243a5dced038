// biome-ignore-all lint/a11y/useSemanticElements: table elements cannot be positioned as virtual rows
// biome-ignore-all lint/a11y/useFocusableInteractive: the grid holds the focus and names its active row
// biome-ignore-all lint/a11y/useKeyWithClickEvents: the grid handles the keys for its rows
import { useVirtualizer } from '@tanstack/react-virtual';
import {
  type CSSProperties,
  type KeyboardEvent,
  type ReactElement,
  type ReactNode,
  useEffect,
  useId,
  useRef,
} from 'react';

const HEAD_PX = 28;
const STEPS: Record<string, number> = {
  ArrowDown: 1,
  j: 1,
  ArrowUp: -1,
  k: -1,
  PageDown: 10,
  PageUp: -10,
  Home: -Infinity,
  End: Infinity,
};

export interface Column {
  key: string;
  title: ReactNode;
  width: string;
  isNumber?: boolean;
  sort?: 'ascending' | 'descending';
}

interface Props {
  label: string;
  columns: Column[];
  count: number;
  rowPx: number;
  renderRow(index: number): ReactNode;
  keyOf?(index: number): string | number;
  activeIndex: number;
  /** The index is -1 when Escape clears the selection. */
  onActivate(index: number): void;
  onRange?(firstIndex: number, lastIndex: number): void;
  onHover?(isOver: boolean): void;
  empty: ReactNode;
}

export function Cell({
  className = '',
  title,
  children,
}: {
  className?: string;
  title?: string;
  children?: ReactNode;
}): ReactElement {
  return (
    <div role="gridcell" className={className || 'clip'} title={title}>
      {children}
    </div>
  );
}

/** Draws only the rows in view, under a pinned head. Arrows or j and k move through it. */
export function VirtualGrid({
  label,
  columns,
  count,
  rowPx,
  renderRow,
  keyOf,
  activeIndex,
  onActivate,
  onRange,
  onHover,
  empty,
}: Props): ReactElement {
  const scroller = useRef<HTMLDivElement>(null);
  const id = useId();
  const virtualizer = useVirtualizer({
    count,
    getScrollElement: () => scroller.current,
    estimateSize: () => rowPx,
    overscan: 4,
    scrollPaddingEnd: HEAD_PX,
  });
  const items = virtualizer.getVirtualItems();
  const [first, last] = [items[0]?.index ?? 0, items.at(-1)?.index ?? 0];
  // Rows must not move between being chosen and being acted on, by pointer or by keyboard.
  const inUse = useRef({ byPointer: false, byKeyboard: false });
  const setInUse = (change: Partial<typeof inUse.current>): void => {
    const { byPointer, byKeyboard } = Object.assign(inUse.current, change);
    onHover?.(byPointer || byKeyboard);
  };
  useEffect(() => onRange?.(first, last), [first, last, onRange]);

  const onKeyDown = (event: KeyboardEvent): void => {
    const step = STEPS[event.key];
    if (event.target !== event.currentTarget) return;
    if (event.key === 'Escape') onActivate(-1);
    if (step === undefined || count === 0) return;
    event.preventDefault();
    setInUse({ byKeyboard: true });
    const index = Math.max(0, Math.min(count - 1, activeIndex + step));
    virtualizer.scrollToIndex(index);
    onActivate(index);
  };

  return (
    <>
      <div
        ref={scroller}
        role="grid"
        className="scroll grid"
        aria-label={label}
        aria-rowcount={count + 1}
        aria-activedescendant={
          activeIndex >= first && activeIndex <= last && count > 0 ? `${id}-${activeIndex}` : undefined
        }
        tabIndex={0}
        style={
          {
            '--columns': columns.map(({ width }) => width).join(' '),
            display: 'block',
            flex: count > 0 ? 'var(--grid-flex, 1)' : 'none',
          } as CSSProperties
        }
        onKeyDown={onKeyDown}
        onPointerEnter={() => setInUse({ byPointer: true })}
        onPointerMove={() => setInUse({ byPointer: true })}
        onPointerLeave={() => setInUse({ byPointer: false })}
        onFocus={({ target }) => setInUse({ byKeyboard: target.matches(':focus-visible') })}
        onBlur={() => setInUse({ byKeyboard: false })}
      >
        <div role="row" className="grid-row grid-head">
          {columns.map(({ key, title, isNumber, sort }) => (
            <div key={key} role="columnheader" aria-sort={sort} className={isNumber ? 'number' : undefined}>
              {title}
            </div>
          ))}
        </div>
        <div role="rowgroup" className="grid-body" style={{ height: count * rowPx }}>
          {items.map(({ index }) => (
            <div
              key={keyOf?.(index) ?? index}
              id={`${id}-${index}`}
              role="row"
              className="grid-row"
              aria-rowindex={index + 2}
              aria-selected={index === activeIndex}
              style={{ height: rowPx, transform: `translateY(${index * rowPx}px)` }}
              onClick={({ target }) => (target as HTMLElement).closest('button, input') || onActivate(index)}
            >
              {renderRow(index)}
            </div>
          ))}
        </div>
      </div>
      {count === 0 && empty}
    </>
  );
}
