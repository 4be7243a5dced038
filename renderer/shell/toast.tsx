import { X } from 'lucide-react';
import { type ReactElement, useEffect, useState } from 'react';
import { callEngine } from '../shared/bridge.ts';
import { IconButton } from '../shared/parts.tsx';
import { type Notice, runAction, useApp } from '../shared/store.ts';

const SHOWN_MS = 7000;
const dismiss = (): void => useApp.setState({ notice: null });

export function Toast(): ReactElement {
  const notice = useApp((state) => state.notice);
  // Undo must not vanish as the pointer reaches it.
  const [pointedAt, setPointedAt] = useState<Notice | null>(null);
  const isHeld = pointedAt === notice;
  useEffect(() => {
    if (!notice || notice.isError || isHeld) return;
    const timer = setTimeout(dismiss, SHOWN_MS);
    return () => clearTimeout(timer);
  }, [notice, isHeld]);
  // A job that waits for the user's answer is not under way.
  const job = useApp((state) => (state.question ? null : state.job));
  const undo = notice?.undo;
  return (
    <div className="toasts" role="status">
      {job && (
        <div className="toast">
          <span>{job.label}…</span>
          <progress aria-label={job.label} value={job.total > 0 ? job.done / job.total : undefined} />
          <IconButton icon={X} label="Cancel" onClick={() => runAction(() => callEngine('cancelJob', {}))} />
        </div>
      )}
      {notice && (!job || notice.isError) && (
        <div
          className={notice.isError ? 'toast problem' : 'toast'}
          onPointerEnter={() => setPointedAt(notice)}
          onPointerLeave={() => setPointedAt(null)}
        >
          <span className="toast-text" title={notice.text}>
            {notice.text}
          </span>
          {undo && (
            <button type="button" className="link" onClick={() => runAction(() => undo().then(dismiss))}>
              Undo
            </button>
          )}
          <IconButton icon={X} label="Dismiss" onClick={dismiss} />
        </div>
      )}
    </div>
  );
}
