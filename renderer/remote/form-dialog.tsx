import { type ReactElement, type ReactNode, useState } from 'react';
import { messageOf } from '../../src/protocol/errors.ts';
import { Dialog, DialogButtons } from '../shared/dialog.tsx';
import { Problem } from '../shared/parts.tsx';
import { closeDialog } from '../shared/store.ts';

interface Props {
  title: string;
  action: string;
  isReady?: boolean;
  /** Its error is shown in the dialog. */
  onSubmit(): Promise<unknown>;
  children: ReactNode;
}

export function FormDialog({ title, action, isReady = true, onSubmit, children }: Props): ReactElement {
  const [problem, setProblem] = useState<string | null>(null);
  const [isBusy, setBusy] = useState(false);
  return (
    <Dialog title={title} onClose={closeDialog}>
      <form
        className="stack remote-form"
        onChange={() => setProblem(null)}
        onSubmit={(event) => {
          event.preventDefault();
          setProblem(null);
          setBusy(true);
          onSubmit()
            .catch((error: unknown) => setProblem(messageOf(error)))
            .finally(() => setBusy(false));
        }}
      >
        {children}
        <Problem text={problem} />
        <DialogButtons onCancel={closeDialog} type="submit" disabled={!isReady || isBusy}>
          {action}
        </DialogButtons>
      </form>
    </Dialog>
  );
}
