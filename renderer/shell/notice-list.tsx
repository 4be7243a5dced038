import { Bell, X } from 'lucide-react';
import type { ReactElement } from 'react';
import { dateTime } from '../../src/protocol/format.ts';
import { dismissNotices, useKeptNotices } from '../shared/kept-notices.ts';
import { IconButton } from '../shared/parts.tsx';
import { runAction } from '../shared/store.ts';

/** What happened while the user was away. Unlike a toast, it stays until it is dismissed. */
export function NoticeList(): ReactElement | null {
  const { ofApp, ofServer } = useKeptNotices();
  const notices = [...ofApp, ...ofServer].sort((one, other) => other.atMs - one.atMs);
  if (notices.length === 0) return null;
  const remark = notices.find((notice) => notice.remark)?.remark;
  const dismiss = (ids: string[]): void => runAction(() => dismissNotices(ids));
  return (
    <section className="notices" aria-label="Notices" aria-live="polite">
      <ul>
        {notices.map(({ id, title, body, atMs }) => (
          <li key={id}>
            <Bell size={15} aria-hidden />
            <p className="grow">
              <b>{title}.</b> {body.replaceAll('\n', '; ')}
            </p>
            <time className="quiet">{dateTime(atMs)}</time>
            <IconButton icon={X} label="Dismiss this notice" onClick={() => dismiss([id])} />
          </li>
        ))}
      </ul>
      {(remark || notices.length > 1) && (
        <div className="row">
          <p className="grow quiet">{remark}</p>
          {notices.length > 1 && (
            <button type="button" className="link" onClick={() => dismiss(notices.map(({ id }) => id))}>
              Dismiss all {notices.length}
            </button>
          )}
        </div>
      )}
    </section>
  );
}
