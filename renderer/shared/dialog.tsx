import { type ComponentProps, type ReactElement, type ReactNode, useEffect, useId, useRef, useState } from 'react';
import { messageOf } from '../../src/protocol/errors.ts';
import { runAction, useApp } from './store.ts';

/** Cancel, any `other` button, and the dialog's action. */
export function DialogButtons({
  onCancel,
  other,
  ...action
}: { onCancel(): void; other?: ReactNode } & ComponentProps<'button'>): ReactElement {
  return (
    <div className="dialog-buttons">
      <button type="button" onClick={onCancel}>
        Cancel
      </button>
      {other}
      <button type="button" className="primary" {...action} />
    </div>
  );
}

export function Dialog({
  title,
  onClose,
  children,
}: {
  title: string;
  onClose(): void;
  children: ReactNode;
}): ReactElement {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useEffect(() => {
    // The replay view is drawn over the whole page, so it has to know to step aside.
    const count = (by: number): void => useApp.setState(({ openDialogs }) => ({ openDialogs: openDialogs + by }));
    dialog.current?.showModal();
    count(1);
    return () => count(-1);
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      <div className="stack" style={{ gap: 12 }}>
        <h2 id={titleId}>{title}</h2>
        {children}
      </div>
    </dialog>
  );
}

/** For a form that stays open with its error beside it, where a notice would be hidden behind the dialog. */
export function useSubmit(work: () => unknown): [submit: () => void, error: string | null] {
  const [error, setError] = useState<string | null>(null);
  const submit = async (): Promise<void> => {
    try {
      await work();
      setError(null);
    } catch (problem) {
      setError(messageOf(problem));
    }
  };
  return [() => runAction(submit), error];
}
