import { type ReactElement, useState } from 'react';
import type { Pruning } from '../../src/protocol/analysis.ts';
import { formatBytes, plural } from '../../src/protocol/format.ts';
import { thousandsDoubt } from '../../src/protocol/settings.ts';
import { callEngine } from '../shared/bridge.ts';
import { Dialog } from '../shared/dialog.tsx';
import { Problem, Scroller } from '../shared/parts.tsx';
import { notify, runAction, trackJob, useApp } from '../shared/store.ts';
import { useDebounced, useQuery } from '../shared/use-query.ts';

export function RetentionDialog({
  retentionDays,
  onClose,
}: {
  retentionDays: number | null;
  onClose(): void;
}): ReactElement {
  const [pruning, setPruning] = useState<Pruning>({ olderThanDays: null, match: null });
  const [doubt, setDoubt] = useState<string>();
  const settled = useDebounced(pruning);
  const isEmpty = settled.olderThanDays === null && settled.match === null;
  const preview = useQuery('previewPruning', isEmpty || doubt ? null : settled);
  const isPreviewed = settled === pruning && preview.isCurrent && preview.data !== undefined;
  const setPolicy = (days: number | null): void =>
    runAction(async () => {
      onClose();
      await callEngine('setRetention', { days });
      notify(days === null ? 'Captures are now kept for good.' : `Captures are now kept for ${plural(days, 'day')}.`);
    });
  const prune = (): void => {
    onClose();
    useApp.setState({ openCapture: null });
    trackJob('Deleting', () => callEngine('runJob', { job: { type: 'prune', pruning } }));
  };
  return (
    <Dialog title="Delete captures" onClose={onClose}>
      <p className="quiet">
        Their bytes are removed from the WARC files and the indexes, and cannot be brought back.{' '}
        {retentionDays !== null && (
          <b className="warn">This collection deletes captures after {plural(retentionDays, 'day')}.</b>
        )}
      </p>
      <div className="limits" style={{ gridTemplateColumns: '130px 1fr' }}>
        <label>
          Older than, in days
          <input
            type="number"
            min={0}
            placeholder="any age"
            onChange={({ target }) => {
              setDoubt(thousandsDoubt('olderThanDays', target.value));
              setPruning({ ...pruning, olderThanDays: target.value === '' ? null : Number(target.value) });
            }}
          />
        </label>
        <label>
          And whose URL matches
          <input
            className="mono"
            placeholder="any URL, or a regular expression"
            onChange={({ target }) => setPruning({ ...pruning, match: target.value || null })}
          />
        </label>
      </div>
      <Problem text={doubt ?? preview.error} />
      <p role="status">
        {preview.data ? (
          <b>
            {plural(preview.data.captures, 'capture')} would go, about {formatBytes(preview.data.bytes)}.
          </b>
        ) : (
          'Fill in either to see what would go.'
        )}
      </p>
      <div className="card" style={{ height: 150 }}>
        <Scroller label="Captures that would go">
          <pre className="plain-text">{preview.data?.examples.join('\n')}</pre>
        </Scroller>
      </div>
      <div className="row">
        {retentionDays !== null && (
          <button type="button" onClick={() => setPolicy(null)}>
            Keep for good
          </button>
        )}
        <span className="grow" />
        <button type="button" onClick={onClose}>
          Cancel
        </button>
        <button
          type="button"
          title="Also whenever the collection is opened, and daily while it is open"
          disabled={!isPreviewed || !pruning.olderThanDays || pruning.match !== null}
          onClick={() => setPolicy(pruning.olderThanDays)}
        >
          Delete now and daily
        </button>
        <button type="button" className="primary" disabled={!isPreviewed || !preview.data?.captures} onClick={prune}>
          Delete now
        </button>
      </div>
    </Dialog>
  );
}
