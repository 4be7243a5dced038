// biome-ignore-all lint/suspicious/noArrayIndexKey: stretches of text have no identity but their place
import { X } from 'lucide-react';
import { type ReactElement, useMemo, useState } from 'react';
import type { TextChange } from '../../src/protocol/analysis.ts';
import type { ReplaySlot } from '../../src/protocol/desktop.ts';
import { dateTime, plural } from '../../src/protocol/format.ts';
import type { CaptureRow } from '../../src/protocol/rows.ts';
import { exitText } from '../shared/exit-filter.tsx';
import { Empty, IconButton, Problem, Scroller, Tabs } from '../shared/parts.tsx';
import { ReplayFrame } from '../shared/replay-frame.tsx';
import { useQuery } from '../shared/use-query.ts';
import { ScriptsNotice, useMayRunScripts } from './script-consent.tsx';

const CONTEXT_LINES = 2;
const PAGE_WIDTH_PX = 1000;

export interface Pair {
  beforeId: number;
  afterId: number;
}

function Side({ slot, capture }: { slot: ReplaySlot; capture: CaptureRow }): ReactElement {
  const { url, timeMs, id } = capture;
  const scripts = useMayRunScripts();
  const shown = useMemo(() => ({ url, timeMs, captureId: id, scripts }), [url, timeMs, id, scripts]);
  return <ReplayFrame slot={slot} shown={shown} pageWidth={PAGE_WIDTH_PX} />;
}

function titleOf(capture: CaptureRow): string {
  return [dateTime(capture.timeMs), exitText(capture)].filter(Boolean).join(' from ');
}

function shortened(lines: string[]): string[] {
  const hidden = lines.length - CONTEXT_LINES * 2;
  return hidden < 2
    ? lines
    : [...lines.slice(0, CONTEXT_LINES), `⋯ ${plural(hidden, 'unchanged line')}`, ...lines.slice(-CONTEXT_LINES)];
}

function TextChanges({ changes }: { changes: TextChange[] }): ReactElement {
  if (changes.every(({ change }) => change === 'same')) return <Empty title="The visible text is the same" />;
  return (
    <Scroller label="Changes in the text" className="text-changes">
      {changes.flatMap(({ change, lines }, index) => {
        if (change === 'added')
          return [
            changes[index - 1]?.change !== 'removed' && <p key={`${index} gap`} />,
            <ins key={index}>{lines.map((line) => `+ ${line}`).join('\n')}</ins>,
          ];
        if (change === 'removed')
          return [
            <del key={index}>{lines.map((line) => `− ${line}`).join('\n')}</del>,
            changes[index + 1]?.change !== 'added' && <p key={`${index} gap`} />,
          ];
        return ['before', 'after'].map((side) => <p key={`${index} ${side}`}>{shortened(lines).join('\n')}</p>);
      })}
    </Scroller>
  );
}

export function Comparison({ pair, onClose }: { pair: Pair; onClose(): void }): ReactElement {
  const [tab, setTab] = useState<'pages' | 'text'>('pages');
  const before = useQuery('capture', { id: pair.beforeId }).data?.capture;
  const after = useQuery('capture', { id: pair.afterId }).data?.capture;
  const changes = useQuery('compare', tab === 'text' ? pair : null);
  return (
    <section className="card" aria-label="Comparison">
      <div className="toolbar">
        <Tabs label="Compare as" tabs={{ pages: 'Pages', text: 'Text' }} current={tab} onChange={setTab} />
        <span className="clip grow quiet">{after?.url}</span>
        <IconButton icon={X} label="Close the comparison" onClick={onClose} />
      </div>
      {tab === 'pages' && <ScriptsNotice />}
      <div className="side-titles">
        <b className="clip">{before && titleOf(before)}</b>
        <b className="clip">{after && titleOf(after)}</b>
      </div>
      <Problem text={changes.error} />
      {tab === 'text' && changes.data && <TextChanges changes={changes.data} />}
      {tab === 'pages' && before && after && (
        <div className="sides">
          <Side slot="second" capture={before} />
          <Side slot="main" capture={after} />
        </div>
      )}
    </section>
  );
}
