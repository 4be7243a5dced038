import { type ReactElement, useRef, useState } from 'react';
import { exclusionFor } from '../../src/protocol/families.ts';
import { formatCount, plural } from '../../src/protocol/format.ts';
import { diff, type Patch, valueAt } from '../../src/protocol/patch.ts';
import type { FamilyRow } from '../../src/protocol/rows.ts';
import type { Config } from '../../src/protocol/settings.ts';
import { edit } from '../shared/edit-settings.ts';
import { Empty, Problem, Swatch } from '../shared/parts.tsx';
import { askUser, runAction, useApp } from '../shared/store.ts';
import { readableUrl } from '../shared/url-text.tsx';
import { useQuery } from '../shared/use-query.ts';
import { Cell, type Column, VirtualGrid } from '../shared/virtual-grid.tsx';

const MAX_FAMILIES = 500;
const NAMED_FAMILIES = 3;

const COLUMNS: Column[] = [
  { key: 'pattern', title: 'Family, and an example', width: '1.2fr' },
  { key: 'size', title: <span className="unseen">Size</span>, width: 'clamp(64px, 10vw, 180px)' },
  { key: 'queued', title: 'Queued', width: '56px', isNumber: true },
  { key: 'fetched', title: 'Fetched', width: '56px', isNumber: true },
  {
    key: 'new',
    title: <span title="Of those fetched, the share that brought new content or led to it">New</span>,
    width: '40px',
    isNumber: true,
  },
  { key: 'state', title: <span className="family-state">State</span>, width: '1fr' },
  { key: 'actions', title: <span className="unseen">Actions</span>, width: '132px' },
];

/** The parts of a family's bar, from left to right. */
const PARTS: [label: string, color: string, count: (row: FamilyRow) => number][] = [
  ['new', 'var(--ok)', (row) => row.new],
  ['nothing new', 'var(--client-error)', (row) => row.fetched - row.new],
  ['queued', 'var(--accent)', (row) => row.queued],
  ['held', 'var(--throttled)', (row) => row.held],
];

const sizeOf = ({ fetched, queued, held }: FamilyRow): number => fetched + queued + held;

interface Standing {
  isExcluded: boolean;
  isHeld: boolean;
  label: string;
  reason: string | null;
}

/** What the user has set outranks what the crawl has learned. */
function standingOf(row: FamilyRow, { families, exclude, everything }: Config): Standing {
  const choice = valueAt(families, [row.pattern]);
  const isExcluded = exclude?.includes(exclusionFor(row.pattern)) ?? false;
  const isHeld = choice ? choice === 'hold' : row.reason !== null && !everything;
  const held = row.held > 0 ? `${plural(row.held, 'URL')} held` : 'Held';
  if (isExcluded) return { isExcluded, isHeld: false, label: 'Excluded by you', reason: null };
  if (isHeld) return { isExcluded, isHeld, label: choice ? `${held} by you` : held, reason: row.reason };
  // Links that say they lead to a side view can be held before their family has been judged.
  const label = choice ? 'Released by you' : row.held > 0 ? held : row.queued > 0 ? 'To be fetched' : 'Done';
  return { isExcluded, isHeld: !choice && row.held > 0, label, reason: null };
}

/** `releases`: it may put URLs back in the queue, which a run that has ended would leave there. */
function change(patch: Patch, done: string, releases: boolean): void {
  const hasEnded = useApp.getState().run?.state === 'ended';
  runAction(() => edit(patch, releases && hasEnded ? `${done} Resume to go on.` : done));
}

async function exclude({ pattern }: FamilyRow, all: FamilyRow[]): Promise<void> {
  const source = exclusionFor(pattern);
  // A * stands for any name, also for one that has a family of its own.
  const expression = new RegExp(source);
  const others = all.filter((other) => other.pattern !== pattern && expression.test(other.example ?? ''));
  const names = others.slice(0, NAMED_FAMILIES).map((other) => readableUrl(other.pattern));
  const more = others.length > names.length ? ` and ${formatCount(others.length - names.length)} more` : '';
  const warning = `Excluding ${readableUrl(pattern)} also excludes ${names.join(', ')}${more}. Hold stops this family alone.`;
  if (others.length > 0 && !(await askUser('Exclude other families too?', warning, 'Exclude them all'))) return;
  const { exclude: patterns } = useApp.getState().config;
  await edit(diff(patterns, [...(patterns ?? []), source], ['exclude']), 'Family excluded.');
}

/** While the list is in use its figures change, but each row keeps its place and new ones come last. */
function useSteadyRows(fresh: FamilyRow[], key: string | null): [FamilyRow[], (isInUse: boolean) => void] {
  const [isInUse, setInUse] = useState(false);
  const isAsking = useApp((state) => state.question !== null);
  const shown = useRef({ key, rows: fresh });
  const kept = (isInUse || isAsking) && shown.current.key === key ? shown.current.rows : [];
  const rows = new Map(kept.map((row) => [row.pattern, { ...row, queued: 0, held: 0 }]));
  for (const row of fresh) rows.set(row.pattern, row);
  shown.current = { key, rows: [...rows.values()] };
  return [shown.current.rows, setInUse];
}

export function FamilyList({ target, onWhy }: { target: string | null; onWhy(url: string): void }): ReactElement {
  const config = useApp((state) => state.config);
  const { data, error } = useQuery('families', { target, limit: MAX_FAMILIES }, 1000);
  const [rows, setInUse] = useSteadyRows(data ?? [], target);
  const [activePattern, setActivePattern] = useState<string | null>(null);
  const largest = Math.max(1, ...rows.map(sizeOf));
  const heldCount = rows.filter((row) => standingOf(row, config).isHeld).length;

  const renderRow = (index: number): ReactElement => {
    const row = rows[index] as FamilyRow;
    const { pattern, example, queued, fetched } = row;
    const { isExcluded, isHeld, label, reason } = standingOf(row, config);
    const name = readableUrl(pattern);
    const hostEnd = Math.max(0, name.indexOf('/'));
    const action = (verb: string, onClick: () => void, disabled = false): ReactElement => (
      <button type="button" aria-label={`${verb} ${name}`} disabled={disabled} onClick={onClick}>
        {verb}
      </button>
    );
    const choose = (): void => {
      const patch = diff(valueAt(config.families, [pattern]), isHeld ? 'release' : 'hold', ['families', pattern]);
      change(patch, isHeld ? 'Family released.' : 'Family held.', isHeld);
    };
    const include = (): void => {
      const rest = config.exclude?.filter((source) => source !== exclusionFor(pattern));
      change(diff(config.exclude, rest, ['exclude']), 'Family included again.', true);
    };
    return (
      <>
        <Cell className="two-lines">
          <span className="family-name" title={name}>
            <span className="clip quiet">{name.slice(0, hostEnd)}</span>
            <b className="clip">{name.slice(hostEnd)}</b>
          </span>
          {example && (
            <button
              type="button"
              className="link"
              title={`What happened to ${example}?`}
              onClick={() => onWhy(example)}
            >
              <span className="clip">{readableUrl(example.replace(/^https?:\/\/[^/]*/, ''))}</span>
            </button>
          )}
        </Cell>
        <Cell
          className="family-bar"
          title={PARTS.map(([part, , count]) => `${formatCount(count(row))} ${part}`).join(', ')}
        >
          {PARTS.map(
            ([part, background, count]) =>
              count(row) > 0 && <i key={part} style={{ background, width: `${(count(row) / largest) * 100}%` }} />,
          )}
        </Cell>
        <Cell className={queued > 0 ? 'number' : 'number quiet'}>{formatCount(queued)}</Cell>
        <Cell className={fetched > 0 ? 'number' : 'number quiet'}>{formatCount(fetched)}</Cell>
        <Cell className={fetched > 0 ? 'number' : 'number quiet'}>
          {fetched > 0 ? `${Math.floor((row.new / fetched) * 100)}%` : '–'}
        </Cell>
        <Cell className="two-lines family-state" title={reason ?? undefined}>
          <span className={isHeld ? 'clip warn' : 'clip quiet'}>{label}</span>
          {/* What comes before the colon repeats the row's figures. */}
          {reason && <small className="clip quiet">{reason.split(': ').at(-1)}</small>}
        </Cell>
        <Cell className="family-actions">
          {action(isHeld ? 'Release' : 'Hold', choose, isExcluded)}
          {isExcluded ? action('Include', include) : action('Exclude', () => runAction(() => exclude(row, rows)))}
        </Cell>
      </>
    );
  };

  const total = `${rows.length >= MAX_FAMILIES ? 'The largest ' : ''}${formatCount(rows.length)}`;
  const empty = (
    <Empty title={data ? 'No families yet' : 'Loading…'}>
      {data &&
        'URLs of one shape, such as /wiki/* or /index.php?action=edit&title=*, are grouped here as they are found.'}
    </Empty>
  );
  return (
    <section className="card families" aria-label="Families">
      <div className="toolbar">
        <h2>Families</h2>
        <span className="quiet clip grow">
          {rows.length > 0 &&
            `${total}${target ? ` on ${target}` : ''}${heldCount > 0 ? `, of which ${formatCount(heldCount)} held` : ''}`}
        </span>
        <span className="row quiet family-legend">
          {PARTS.map(([label, color]) => (
            <Swatch key={label} color={color}>
              {label}
            </Swatch>
          ))}
        </span>
        <label className="check" title="Also the families that bring nothing new, such as diffs and edit forms">
          <input
            type="checkbox"
            checked={config.everything ?? false}
            onChange={({ target: { checked } }) =>
              change(
                diff(config.everything, checked, ['everything']),
                checked ? 'Only your own holds remain.' : 'Families that bring nothing new are held.',
                checked,
              )
            }
          />
          Fetch everything
        </label>
      </div>
      <VirtualGrid
        label="Families of URLs"
        columns={COLUMNS}
        count={rows.length}
        rowPx={42}
        renderRow={renderRow}
        keyOf={(index) => rows[index]?.pattern ?? index}
        activeIndex={rows.findIndex(({ pattern }) => pattern === activePattern)}
        onActivate={(index) => setActivePattern(rows[index]?.pattern ?? null)}
        onHover={setInUse}
        empty={error ? <Problem text={error} /> : empty}
      />
    </section>
  );
}
