import './archive.css';
import { Download, ListChecks, SlidersHorizontal, Trash2, Upload } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { ANY_CAPTURE, type CaptureFilter } from '../../src/protocol/analysis.ts';
import { perform } from '../shared/actions.ts';
import { Empty, IconButton, SearchBox, Tabs } from '../shared/parts.tsx';
import { useApp } from '../shared/store.ts';
import { useDebounced, useQuery } from '../shared/use-query.ts';
import { CaptureFilters } from './capture-filters.tsx';
import { CaptureList } from './capture-list.tsx';
import { Comparison, type Pair } from './comparison.tsx';
import { checkReplay, ReplayCheckDialog } from './replay-check.tsx';
import { RetentionDialog } from './retention-dialog.tsx';
import { useMayRunScripts } from './script-consent.tsx';
import { Viewer } from './viewer.tsx';

const MODES = { browse: 'Browse', search: 'Search text', changes: 'Changes' };

export function ArchiveScreen(): ReactElement {
  const opened = useApp((state) => state.openCapture);
  const [mode, setMode] = useState<keyof typeof MODES>('browse');
  const [filter, setFilter] = useState<CaptureFilter>({ ...ANY_CAPTURE, type: 'pages' });
  const [showsAllFilters, setShowsAllFilters] = useState(false);
  const [typed, setTyped] = useState('');
  const [compared, setCompared] = useState<{ pair: Pair; over: typeof opened } | null>(null);
  const [isPruning, setPruning] = useState(false);
  const mayRunScripts = useMayRunScripts();
  const facets = useQuery('facets', {}, 5000).data;
  const text = useDebounced(typed.trim());
  const compare = (pair: Pair): void => setCompared({ pair, over: opened });
  const toggleFilters = (): void => {
    // A filter that is out of sight must not go on filtering.
    if (showsAllFilters) setFilter({ ...filter, statusClass: null, run: null, fromMs: null, toMs: null });
    setShowsAllFilters(!showsAllFilters);
  };

  return (
    <div className="screen archive">
      <section className="card" aria-label="Captures">
        <div className="toolbar" style={{ gap: 0 }}>
          <Tabs
            label="List"
            tabs={MODES}
            current={mode}
            onChange={(next) => (next === 'changes' ? useApp.setState({ screen: next }) : setMode(next))}
          />
          <span className="grow" />
          <IconButton icon={Download} label="Import WARC or WACZ files" onClick={() => perform('import')} />
          <IconButton icon={Upload} label="Export as WACZ or CDXJ" onClick={() => perform('export')} />
          <IconButton icon={Trash2} label="Delete captures" onClick={() => setPruning(true)} />
        </div>
        <div className="stack padded capture-search">
          <div className="row">
            <SearchBox
              label={mode === 'search' ? 'Words or a "phrase" in the pages' : 'Filter by URL or title'}
              value={typed}
              onChange={setTyped}
            />
            <IconButton
              icon={SlidersHorizontal}
              label="More filters"
              aria-pressed={showsAllFilters}
              onClick={toggleFilters}
            />
          </div>
          <CaptureFilters filter={filter} facets={facets} showsAll={showsAllFilters} onChange={setFilter} />
        </div>
        {mode === 'browse' && <CaptureList filter={{ ...filter, search: text }} text="" />}
        {mode === 'search' &&
          (text ? <CaptureList filter={filter} text={text} /> : <Empty title="Search the text of every saved page" />)}
        <div className="toolbar archive-footer">
          <button type="button" onClick={() => checkReplay(mayRunScripts)}>
            <ListChecks size={14} />
            Check replay
          </button>
          <span className="quiet clip">Tries some pages offline</span>
        </div>
      </section>
      {compared && compared.over === opened ? (
        <Comparison pair={compared.pair} onClose={() => setCompared(null)} />
      ) : opened ? (
        <Viewer opened={opened} onCompare={compare} />
      ) : (
        <div className="card">
          <Empty title="Pick a capture to see it as it was">
            Pages are replayed from the archive alone. Nothing leaves this machine.
          </Empty>
        </div>
      )}
      <ReplayCheckDialog />
      {isPruning && <RetentionDialog retentionDays={facets?.retentionDays ?? null} onClose={() => setPruning(false)} />}
    </div>
  );
}
