import { type ReactElement, useState } from 'react';
import { create } from 'zustand';
import { dateTime } from '../../src/protocol/format.ts';
import { callDesktop } from './bridge.ts';
import { Dialog, DialogButtons } from './dialog.tsx';
import { trackJob } from './store.ts';
import { TargetFilter } from './target-filter.tsx';
import { useQuery } from './use-query.ts';

const useIsOpen = create<boolean>(() => false);
const close = (): void => useIsOpen.setState(false, true);

export const chooseReport = (): void => useIsOpen.setState(true, true);

function ReportChoice(): ReactElement {
  const facets = useQuery('facets', {}).data;
  const [run, setRun] = useState<number>();
  const [target, setTarget] = useState<string | null>(null);
  const save = (): void => {
    close();
    trackJob('Writing the report', () => callDesktop('saveReport', { run, target: target ?? undefined }));
  };
  return (
    <Dialog title="Save a run report" onClose={close}>
      <div className="row">
        <select aria-label="Run" value={run} onChange={(event) => setRun(Number(event.target.value))}>
          {facets?.runs.toReversed().map(({ id, startedAtMs }) => (
            <option key={id} value={id}>
              Run {id}, started {dateTime(startedAtMs).slice(0, -3)}
            </option>
          ))}
        </select>
        <TargetFilter value={target} onChange={setTarget} names={facets?.targets ?? []} />
      </div>
      <p className="quiet" style={{ minHeight: '2lh' }}>
        {target === null
          ? "Charts, audit, exits, settings and each site's conduct. Choose one target for a report that its owner may see."
          : 'What was sent to this site, and on what terms. It says nothing of other sites, proxies, costs or your files.'}
      </p>
      <DialogButtons onCancel={close} onClick={save}>
        Save report…
      </DialogButtons>
    </Dialog>
  );
}

export function ReportDialog(): ReactElement | null {
  return useIsOpen() ? <ReportChoice /> : null;
}
