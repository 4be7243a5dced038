import { type ReactElement, useState } from 'react';
import { onlySide, type PageChange, type Sides } from '../../src/protocol/analysis.ts';
import { dateTime, plural } from '../../src/protocol/format.ts';
import type { Output } from '../../src/protocol/requests.ts';
import { callEngine } from '../shared/bridge.ts';
import { Empty, Problem, Tabs } from '../shared/parts.tsx';
import { UrlText } from '../shared/url-text.tsx';
import { usePagedRows } from '../shared/use-paged-rows.ts';
import { Cell, VirtualGrid } from '../shared/virtual-grid.tsx';

const TONES = { new: '', changed: 'warn', gone: 'bad' };

const KINDS: Record<Sides['by'], [plural: string, first: string, second: string]> = {
  run: ['Runs', 'Earlier run', 'Later run'],
  exit: ['Exits', 'First exit', 'Second exit'],
  country: ['Countries', 'First country', 'Second country'],
};

type Choices = Record<Sides['by'], [value: string, text: string][]>;

interface Props {
  facets: Output<'facets'>;
  onOpen(change: PageChange): void;
}

export function ChangeList({ facets: { runs, exits, countries }, onOpen }: Props): ReactElement {
  const choices: Choices = {
    run: runs.map(({ id, startedAtMs }) => [String(id), `Run ${id}, ${dateTime(startedAtMs).slice(5, 10)}`]),
    exit: exits.map((label) => [label, label]),
    country: countries.map((code) => [code, code]),
  };
  const kinds = (['run', 'country', 'exit'] as const).filter((by) => choices[by].length > 1);
  return kinds[0] ? (
    <Changes choices={choices} kinds={[kinds[0], ...kinds.slice(1)]} onOpen={onOpen} />
  ) : (
    <Empty title="There is only one run so far">
      Crawl again, and the new, changed and gone pages are listed here. Exits and countries can be compared too.
    </Empty>
  );
}

function Changes({
  choices,
  kinds,
  onOpen,
}: Pick<Props, 'onOpen'> & { choices: Choices; kinds: [Sides['by'], ...Sides['by'][]] }): ReactElement {
  const lastTwo = (by: Sides['by']): Sides => ({
    by,
    before: choices[by].at(-2)?.[0] ?? '',
    after: choices[by].at(-1)?.[0] ?? '',
  });
  const [chosen, setSides] = useState<Sides | null>(null);
  // Until the user chooses, the list follows each new run.
  const sides = chosen ?? lastTwo(kinds[0]);
  const [activeIndex, setActiveIndex] = useState(-1);
  const list = usePagedRows(
    JSON.stringify(sides),
    (offset, limit) => callEngine('changes', { ...sides, offset, limit }),
    {
      liveMs: 5000,
      holdsStill: true,
    },
  );
  const choose = (next: Sides): void => {
    setSides(next);
    setActiveIndex(-1);
  };
  const menu = (key: 'before' | 'after', label: string): ReactElement => (
    <select
      aria-label={label}
      className="grow"
      value={sides[key]}
      onChange={(event) => choose({ ...sides, [key]: event.target.value })}
    >
      {choices[sides.by].map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  );
  const isByRun = sides.by === 'run';
  const activate = (index: number): void => {
    const change = list.rowAt(index);
    setActiveIndex(index);
    if (change) onOpen(change);
  };
  return (
    <>
      {(kinds.length > 1 || !isByRun) && (
        <div className="toolbar">
          <span className="quiet">Compare</span>
          <Tabs
            label="Compare"
            tabs={Object.fromEntries(kinds.map((by) => [by, KINDS[by][0]]))}
            current={sides.by}
            onChange={(by) => choose(lastTwo(by as Sides['by']))}
          />
        </div>
      )}
      <div className="toolbar">
        {menu('before', KINDS[sides.by][1])} {isByRun ? 'to' : 'and'} {menu('after', KINDS[sides.by][2])}
      </div>
      <VirtualGrid
        label="Changes"
        columns={[
          { key: 'change', title: 'Change', width: isByRun ? '56px' : '84px' },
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
          list.error ? (
            <Problem text={list.error} />
          ) : (
            <Empty
              title={
                list.total === undefined
                  ? 'Comparing…'
                  : isByRun
                    ? 'No page is new, changed or gone'
                    : 'No page differs'
              }
            />
          )
        }
      />
    </>
  );
}
