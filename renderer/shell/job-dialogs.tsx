import type { ReactElement } from 'react';
import { Dialog, DialogButtons } from '../shared/dialog.tsx';
import { Scroller } from '../shared/parts.tsx';
import { runAction, useApp } from '../shared/store.ts';

const close = (): void => useApp.setState({ jobWithProblems: null });

export function JobProblemsDialog(): ReactElement | null {
  const result = useApp((state) => state.jobWithProblems);
  if (!result) return null;
  return (
    <Dialog title={result.message} onClose={close}>
      <div className="card" style={{ height: 200 }}>
        <Scroller label="Problems">
          <pre className="plain-text">{result.problems.join('\n')}</pre>
        </Scroller>
      </div>
      <button type="button" style={{ alignSelf: 'end' }} onClick={close}>
        Close
      </button>
    </Dialog>
  );
}

export function ConfirmDialog(): ReactElement | null {
  const question = useApp((state) => state.question);
  if (!question) return null;
  const { title, text, action, alternative, answer } = question;
  const other = alternative && (
    <button
      type="button"
      onClick={() => {
        answer(false);
        runAction(alternative.run);
      }}
    >
      {alternative.label}
    </button>
  );
  return (
    <Dialog title={title} onClose={() => answer(false)}>
      <p>{text}</p>
      <DialogButtons other={other} onCancel={() => answer(false)} onClick={() => answer(true)}>
        {action}
      </DialogButtons>
    </Dialog>
  );
}
