import './changes.css';
import { SlidersHorizontal } from 'lucide-react';
import { type ReactElement, useEffect, useState } from 'react';
import type { PageChange, Sides } from '../../src/protocol/analysis.ts';
import type { Change } from '../../src/protocol/changes.ts';
import { dateTime } from '../../src/protocol/format.ts';
import type { Subject } from '../../src/protocol/watch.ts';
import { Comparison, type Pair } from '../archive/comparison.tsx';
import { Viewer } from '../archive/viewer.tsx';
import { Dialog, DialogButtons } from '../shared/dialog.tsx';
import { Empty, IconButton, Tabs } from '../shared/parts.tsx';
import { useQuery } from '../shared/use-query.ts';
import { useWatch } from '../shared/use-watch.ts';
import { ByteChanges } from './byte-changes.tsx';
import { ChangeDetail } from './change-detail.tsx';
import { RealChanges } from './real-changes.tsx';
import { RecipeChoice, SelectorFields } from './subject-fields.tsx';
import { chooseSubject, type Mode, subjectFor, useChoice, useSubject } from './use-choice.ts';

const MODES: Record<Mode, string> = { content: 'Content', rows: 'Rows', bytes: 'Every byte' };

const KINDS: Record<Sides['by'], [plural: string, first: string, second: string]> = {
  run: ['Runs', 'Earlier run', 'Later run'],
  exit: ['Exits', 'First exit', 'Second exit'],
  country: ['Countries', 'First country', 'Second country'],
};

type Choices = Record<Sides['by'], [value: string, text: string][]>;

function SubjectDialog({ mode, onClose }: { mode: Mode; onClose(): void }): ReactElement {
  const [draft, setDraft] = useState(useSubject());
  const edit = (change: Partial<Subject>): void => setDraft({ ...draft, ...change });
  const apply = (): void => {
    useChoice.setState({ mode });
    chooseSubject(draft);
    onClose();
  };
  return (
    <Dialog title="What to compare" onClose={onClose}>
      {mode === 'rows' ? (
        <RecipeChoice recipe={draft.recipe} onChange={(recipe) => edit({ recipe })} />
      ) : (
        <SelectorFields filter={draft} onChange={edit} />
      )}
      <DialogButtons onCancel={onClose} onClick={apply}>
        Compare
      </DialogButtons>
    </Dialog>
  );
}

/** Both captures side by side, or the one that there is. */
function Evidence({ change, onClose }: { change: PageChange | Change; onClose(): void }): ReactElement | null {
  const { beforeId, afterId } = change;
  const isPair = beforeId !== null && afterId !== null && change.change !== 'gone';
  const [pair, setPair] = useState<Pair | null>(isPair ? { beforeId, afterId } : null);
  const id = (change.change === 'gone' ? beforeId : (afterId ?? beforeId)) ?? 0;
  const capture = useQuery('capture', isPair ? null : { id }).data?.capture;
  const [shown, setShown] = useState(capture);
  // The query is repeated, and the viewer would take each answer for another capture.
  if (capture && !shown) setShown(capture);
  if (pair) return <Comparison pair={pair} onClose={isPair ? onClose : () => setPair(null)} />;
  return shown ? <Viewer opened={shown} onCompare={setPair} /> : null;
}

function Changes({ choices, kinds }: { choices: Choices; kinds: [Sides['by'], ...Sides['by'][]] }): ReactElement {
  const lastTwo = (by: Sides['by']): Sides => ({
    by,
    before: choices[by].at(-2)?.[0] ?? '',
    after: choices[by].at(-1)?.[0] ?? '',
  });
  const [choice, both] = [useChoice(), useSubject()];
  // Until the user chooses, the list follows each new run.
  const sides = choice.sides ?? lastTwo(kinds[0]);
  const isByRun = sides.by === 'run';
  const mode = isByRun ? (choice.mode ?? (both.recipe ? 'rows' : 'content')) : 'bytes';
  const subject = subjectFor(mode, both);
  const listKey = JSON.stringify([sides, mode, subject]);
  const [isEditing, setEditing] = useState(false);
  const [picked, setPicked] = useState<{ listKey: string; change: PageChange | Change } | null>(null);
  const opened = picked?.listKey === listKey ? picked.change : null;
  const open = (change: PageChange | Change): void => {
    useChoice.setState({ sides });
    setPicked({ listKey, change });
  };
  const menu = (key: 'before' | 'after', label: string): ReactElement => (
    <select
      aria-label={label}
      className="grow"
      value={sides[key]}
      onChange={(event) => useChoice.setState({ sides: { ...sides, [key]: event.target.value } })}
    >
      {choices[sides.by].map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  );
  return (
    <div className="screen changes">
      <section className="card" aria-label="List of changes">
        {(kinds.length > 1 || !isByRun) && (
          <div className="toolbar">
            <span className="quiet">Compare</span>
            <Tabs
              label="Compare"
              tabs={Object.fromEntries(kinds.map((by) => [by, KINDS[by][0]]))}
              current={sides.by}
              onChange={(by) => useChoice.setState({ sides: lastTwo(by as Sides['by']) })}
            />
          </div>
        )}
        {isByRun && (
          <div className="toolbar">
            <Tabs
              label="Compare by"
              tabs={MODES}
              current={mode}
              onChange={(next) => useChoice.setState({ mode: next })}
            />
            <span className="grow" />
            {mode !== 'bytes' && (
              <IconButton
                icon={SlidersHorizontal}
                label={mode === 'rows' ? 'Choose the recipe' : 'Watch or ignore parts of pages'}
                aria-pressed={subject.select.length + subject.ignore.length > 0}
                onClick={() => setEditing(true)}
              />
            )}
          </div>
        )}
        <div className="toolbar">
          {menu('before', KINDS[sides.by][1])} {isByRun ? 'to' : 'and'} {menu('after', KINDS[sides.by][2])}
        </div>
        {mode === 'bytes' ? (
          <ByteChanges key={listKey} sides={sides} onOpen={open} />
        ) : mode === 'rows' && !subject.recipe ? (
          <div className="stack padded">
            <RecipeChoice recipe={null} onChange={(recipe) => chooseSubject({ ...both, recipe })} />
          </div>
        ) : (
          <RealChanges
            key={listKey}
            runs={[Number(sides.before), Number(sides.after)]}
            subject={subject}
            onOpen={open}
          />
        )}
      </section>
      {opened ? (
        <div className="change-evidence" key={JSON.stringify(opened)}>
          {'edits' in opened && <ChangeDetail change={opened} subject={subject} />}
          <Evidence change={opened} onClose={() => setPicked(null)} />
        </div>
      ) : (
        <div className="card">
          <Empty title="Pick a change to see both captures">A number is also charted over the runs.</Empty>
        </div>
      )}
      {isEditing && <SubjectDialog mode={mode} onClose={() => setEditing(false)} />}
    </div>
  );
}

export function ChangesScreen(): ReactElement {
  // The next visit opens on the last two runs again.
  useEffect(() => () => useChoice.setState({ sides: null }), []);
  const facets = useQuery('facets', {}, 5000).data;
  const isWatchKnown = useWatch(({ watch }) => watch !== undefined);
  if (!facets || !isWatchKnown) return <Empty title="Comparing…" />;
  const choices: Choices = {
    run: facets.runs.map(({ id, startedAtMs }) => [String(id), `Run ${id}, ${dateTime(startedAtMs).slice(5, 16)}`]),
    exit: facets.exits.map((label) => [label, label]),
    country: facets.countries.map((code) => [code, code]),
  };
  const [first, ...others] = (['run', 'country', 'exit'] as const).filter((by) => choices[by].length > 1);
  if (first) return <Changes choices={choices} kinds={[first, ...others]} />;
  return (
    <Empty title="There is only one run so far">
      Crawl again, or set up a watch, and what has changed is listed here. Exits and countries can be compared too.
    </Empty>
  );
}
