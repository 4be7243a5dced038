import './audit.css';
import { TriangleAlert } from 'lucide-react';
import type { ReactElement } from 'react';
import { type Finding, thingsToCheck } from '../../src/protocol/findings.ts';
import { SessionFields } from '../settings/session-fields.tsx';
import { SignInDialog } from '../settings/sign-in-dialog.tsx';
import { useDraft } from '../settings/use-draft.ts';
import { Dialog, useSubmit } from '../shared/dialog.tsx';
import { FindingCard } from '../shared/finding-card.tsx';
import { requireClearNumbers } from '../shared/number-field.tsx';
import { Problem, Scroller } from '../shared/parts.tsx';
import { useApp } from '../shared/store.ts';
import { useQuery } from '../shared/use-query.ts';
import { applyFix, closeAuditDialog, retryWithLogin, retryWithSession, showFindings, useAuditDialog } from './fixes.ts';

const LIVE_MS = 3000;
const IN_STRIP = 2;
const NONE: Finding[] = [];

export function useFindings(): Finding[] {
  const hasRun = useApp((state) => state.run !== null);
  return useQuery('findings', hasRun ? {} : null, LIVE_MS).data ?? NONE;
}

function FixButton({ finding: { action } }: { finding: Finding }): ReactElement {
  return (
    <button type="button" onClick={() => applyFix(action)}>
      {action.label}
    </button>
  );
}

/** Above the Monitor. During a crawl it would push the rows about, so then it shows only what waits for the user. */
export function FindingsStrip({ findings }: { findings: Finding[] }): ReactElement | null {
  const hasEnded = useApp(({ run }) => run?.state === 'ended' && !run.isLocked);
  const shown = findings.filter(({ kind }) => hasEnded || kind === 'session-lost').slice(0, IN_STRIP);
  if (shown.length === 0) return null;
  return (
    <ul className="findings-strip" aria-label="Things to check">
      {shown.map((finding) => (
        <li key={finding.title} className="row">
          <TriangleAlert size={15} className="warn" />
          <p className="clip grow" title={finding.explanation}>
            <b>{finding.title}.</b> <span className="quiet">{finding.explanation}</span>
          </p>
          <button type="button" className="link" onClick={showFindings}>
            Details
          </button>
          <FixButton finding={finding} />
        </li>
      ))}
    </ul>
  );
}

function FindingsDialog({ findings }: { findings: Finding[] }): ReactElement {
  const hasEnded = useApp(({ run }) => run?.state === 'ended' && !run.isLocked);
  return (
    <Dialog title={`The audit found ${thingsToCheck(findings)}${hasEnded ? '' : ' so far'}`} onClose={closeAuditDialog}>
      <Scroller label="Findings" className="findings">
        {findings.map((finding) => {
          const { kind, fix, action } = finding;
          return (
            <FindingCard key={`${kind} ${'target' in action ? action.target : ''}`} finding={finding}>
              {kind === 'needs-scripts' && action.type === 'view' && <p>{fix}</p>}
              <FixButton finding={finding} />
            </FindingCard>
          );
        })}
      </Scroller>
      <div className="dialog-buttons">
        <button type="button" onClick={closeAuditDialog}>
          Close
        </button>
      </div>
    </Dialog>
  );
}

function SessionDialog({ target, url }: { target: string; url: string }): ReactElement {
  const { config, patch, setConfig } = useDraft();
  const own = config.targets?.[target] ?? {};
  const [submit, error] = useSubmit(async () => {
    requireClearNumbers();
    await retryWithSession(target, patch);
    closeAuditDialog();
  });
  const dir = useApp(({ collection }) => collection?.dir);
  return (
    <SignInDialog
      {...{ target, url, config, dir }}
      onSignIn={(login) => retryWithLogin(target, login)}
      onClose={closeAuditDialog}
    >
      <details open={Boolean(own.headers || own.cookiesFile) || undefined}>
        <summary>Or give your own browser's cookies</summary>
        <div className="new-session stack">
          <p className="quiet">
            As a header (<code>Cookie: name=value</code>) or as a cookies.txt file. They go to this target alone.
          </p>
          <SessionFields
            config={config}
            override={own}
            onChange={(next) => setConfig({ ...config, targets: { ...config.targets, [target]: next } })}
          />
          <Problem text={error} />
          <button type="button" onClick={submit}>
            Apply and try again
          </button>
        </div>
      </details>
    </SignInDialog>
  );
}

export function AuditDialogs({ findings }: { findings: Finding[] }): ReactElement | null {
  const open = useAuditDialog((state) => state.open);
  if (open === null) return null;
  if (open === 'findings') return <FindingsDialog findings={findings} />;
  // A page that is closed leads to the login form, or has it.
  const walled = findings.find(({ action }) => 'target' in action && action.target === open.target)?.examples[0];
  return <SessionDialog target={open.target} url={walled ?? ''} />;
}
