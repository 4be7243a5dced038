import { CircleCheck } from 'lucide-react';
import type { ReactElement } from 'react';
import { create } from 'zustand';
import { CHECKED_PAGES, describeCheck, type Finding, type ReplayCheck } from '../../src/protocol/findings.ts';
import { formatCount } from '../../src/protocol/format.ts';
import { callEngine } from '../shared/bridge.ts';
import { Dialog } from '../shared/dialog.tsx';
import { FindingCard } from '../shared/finding-card.tsx';
import { Scroller } from '../shared/parts.tsx';
import { queueUrls } from '../shared/queue-urls.ts';
import { askUser, notify, runAction, showCapture, trackJob, useApp, useRemote } from '../shared/store.ts';

/** Kept outside the screen, since a check may end while another is on show. */
const useCheck = create<{ dir?: string; result: ReplayCheck | null }>(() => ({ result: null }));
const close = (): void => useCheck.setState({ result: null });

const UNSANDBOXED =
  'The check runs archived scripts, and Chromium is running without its sandbox. A hostile script that exploits a browser bug could reach your files.';

export function checkReplay(mayRunScripts: boolean): void {
  runAction(async () => {
    const isSafe = mayRunScripts || useRemote.getState().attachment !== null;
    if (!isSafe && !(await askUser('Run archived scripts this once?', UNSANDBOXED, 'Check replay'))) return;
    const dir = useApp.getState().collection?.dir;
    trackJob('Checking replay', async () => {
      const result = await callEngine('runJob', { job: { type: 'checkReplay', pages: CHECKED_PAGES } });
      useCheck.setState({ dir, result: result.replay ?? null });
      return result.replay ? null : result;
    });
  });
}

function fetchMissing({ urls, pages }: ReplayCheck['fetch']): Promise<void> {
  return queueUrls([...urls, ...pages], async () => {
    const files = await callEngine('queueMissing', { urls });
    const { queued, refused } = await callEngine('fetchAgain', { urls: pages });
    const count = files.added + queued;
    return {
      count,
      refused: [...files.refused, ...refused],
      note: count > 0 ? 'Check again once they are fetched.' : '',
    };
  });
}

async function show(url: string): Promise<void> {
  const found = await callEngine('replay', { url, timeMs: Date.now(), captureId: null, method: 'HEAD' });
  if (found) showCapture(found.capture);
  else notify((await callEngine('why', { url })).answer);
}

function CheckFinding({ finding }: { finding: Finding }): ReactElement {
  const { action } = finding;
  const view = (url: string): void => {
    close();
    runAction(() => show(url));
  };
  return (
    <FindingCard finding={finding}>
      {action.type === 'view' && (
        <button type="button" onClick={() => view(action.url)}>
          {action.label}
        </button>
      )}
    </FindingCard>
  );
}

export function ReplayCheckDialog(): ReactElement | null {
  const { dir, result } = useCheck();
  const isOpen = useApp(({ collection }) => collection?.dir === dir);
  if (!result || !isOpen) return null;
  const { findings, fetch, sandboxProblem } = result;
  const toFetch = fetch.urls.length + fetch.pages.length;
  const fetchAll = (): void => {
    close();
    runAction(() => fetchMissing(fetch));
  };
  return (
    <Dialog title="Check replay" onClose={close}>
      <p className="row">
        {findings.length === 0 && <CircleCheck size={15} color="var(--ok)" style={{ flex: 'none' }} />}
        {describeCheck(result)}
      </p>
      {findings.length > 0 && (
        <Scroller label="Findings" className="findings">
          {findings.map((finding) => (
            <CheckFinding key={finding.kind} finding={finding} />
          ))}
        </Scroller>
      )}
      {sandboxProblem && <p className="quiet">Chromium ran without its sandbox, because {sandboxProblem}.</p>}
      <div className="dialog-buttons">
        <button type="button" onClick={close}>
          Close
        </button>
        {toFetch > 0 && (
          <button type="button" className="primary" onClick={fetchAll}>
            Fetch what is missing ({formatCount(toFetch)})
          </button>
        )}
      </div>
    </Dialog>
  );
}
