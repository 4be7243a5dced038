import { KeyRound } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { ActionName } from '../../src/protocol/desktop.ts';
import { plural } from '../../src/protocol/format.ts';
import type { Output } from '../../src/protocol/requests.ts';
import { perform } from '../shared/actions.ts';
import { callEngine } from '../shared/bridge.ts';
import { Dialog, DialogButtons, useSubmit } from '../shared/dialog.tsx';
import { Problem } from '../shared/parts.tsx';
import { useApp } from '../shared/store.ts';
import { useQuery } from '../shared/use-query.ts';

const onClose = (): void => useApp.setState({ secretsPrompt: null });

function SecretsDialog({
  missing,
  next,
}: {
  missing: Output<'missingSecrets'>;
  next: ActionName | null;
}): ReactElement {
  const [typed, setTyped] = useState<Record<string, string>>({});
  const [isShared, setShared] = useState(false);
  const valueFor = (name: string): string => typed[isShared ? (missing[0]?.name ?? '') : name] ?? '';
  const given = missing.map(({ name }) => [name, valueFor(name)] as const).filter(([, value]) => value !== '');
  const [submit, error] = useSubmit(async () => {
    await callEngine('provideSecrets', { values: Object.fromEntries(given), dir: useApp.getState().collection?.dir });
    onClose();
    if (next) perform(next);
  });
  return (
    <Dialog title="Secrets for this run" onClose={onClose}>
      <p className="quiet">A collection stores only their names. Environment variables of those names work too.</p>
      <div className="stack secrets">
        {missing.slice(0, isShared ? 1 : undefined).map(({ name, purpose }) => (
          <label key={name}>
            {isShared ? `All ${missing.length}` : purpose.replace(/^./, (first) => first.toUpperCase())}
            {!isShared && <code className="quiet">{name}</code>}
            <input
              type="password"
              autoComplete="off"
              value={valueFor(name)}
              onChange={(event) => setTyped({ ...typed, [name]: event.target.value })}
              onKeyDown={({ key }) => key === 'Enter' && given.length > 0 && submit()}
            />
          </label>
        ))}
      </div>
      {missing.length > 1 && (
        <label className="check">
          <input type="checkbox" checked={isShared} onChange={(event) => setShared(event.target.checked)} />
          They are all the same
        </label>
      )}
      <Problem text={error} />
      <DialogButtons onCancel={onClose} disabled={given.length === 0} onClick={submit}>
        Use these
      </DialogButtons>
    </Dialog>
  );
}

/** Says so when the open run cannot go on for want of a password. */
export function MissingSecrets(): ReactElement | null {
  const isEnded = useApp(({ run }) => run?.state === 'ended');
  const { data = [] } = useQuery('missingSecrets', isEnded ? {} : null);
  const prompt = useApp(({ secretsPrompt }) => secretsPrompt);
  const missing = [...new Map(data.map((secret) => [secret.name, secret])).values()];
  if (!missing[0]) return null;
  const more = missing.length > 1 ? ` and ${plural(missing.length - 1, 'more secret')}` : '';
  return (
    <>
      <div className="banner row" style={{ paddingBlock: 4 }}>
        <span className="grow" role="status">
          To go on, this run needs {missing[0].purpose}
          {more}. Secrets are not stored in a collection.
        </span>
        <button type="button" onClick={() => useApp.setState({ secretsPrompt: { next: null } })}>
          <KeyRound size={13} />
          Enter secrets…
        </button>
      </div>
      {prompt && <SecretsDialog missing={missing} next={prompt.next} />}
    </>
  );
}
