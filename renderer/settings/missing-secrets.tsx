import { KeyRound } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { plural } from '../../src/protocol/format.ts';
import type { Output } from '../../src/protocol/requests.ts';
import { ask } from '../shared/bridge.ts';
import { Dialog, DialogButtons } from '../shared/dialog.tsx';
import { Problem } from '../shared/parts.tsx';
import { useApp } from '../shared/store.ts';
import { useQuery } from '../shared/use-query.ts';
import { useSubmit } from '../shared/use-submit.ts';

function SecretsDialog({ missing, onClose }: { missing: Output<'missingSecrets'>; onClose(): void }): ReactElement {
  const [typed, setTyped] = useState<Record<string, string>>({});
  const [isShared, setShared] = useState(false);
  const valueFor = (name: string): string => typed[isShared ? (missing[0]?.name ?? '') : name] ?? '';
  const given = missing.map(({ name }) => [name, valueFor(name)] as const).filter(([, value]) => value !== '');
  const [submit, error] = useSubmit(async () => {
    await ask('provideSecrets', { values: Object.fromEntries(given) });
    onClose();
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
  const [isEntering, setEntering] = useState(false);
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
        <button type="button" onClick={() => setEntering(true)}>
          <KeyRound size={13} />
          Enter secrets…
        </button>
      </div>
      {isEntering && <SecretsDialog missing={missing} onClose={() => setEntering(false)} />}
    </>
  );
}
