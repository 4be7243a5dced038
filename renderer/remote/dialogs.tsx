import { type ReactElement, useState } from 'react';
import { callDesktop, callEngine } from '../shared/bridge.ts';
import { Dialog } from '../shared/dialog.tsx';
import { MaskedText } from '../shared/masked-text.tsx';
import { maskPasswords } from '../shared/masks.ts';
import { closeDialog, notify, type RemoteDialog, useApp, useRemote } from '../shared/store.ts';
import { useLoad } from '../shared/use-query.ts';
import { CollectionList } from '../start/recent.tsx';
import { FormDialog } from './form-dialog.tsx';

const FORMATS: Record<string, string> = {
  WACZ: 'The whole archive in one file, for replay tools.',
  CDXJ: 'Only the index of the WARC files.',
};

function AttachDialog(): ReactElement {
  const [address, setAddress] = useState(useRemote.getState().attachment?.address ?? '');
  const [token, setToken] = useState('');
  const attach = (): Promise<void> => callDesktop('attach', { address, token }).then(closeDialog);
  return (
    <FormDialog title="Attach to a server" action="Attach" isReady={address.trim() !== ''} onSubmit={attach}>
      <p className="quiet">
        Run <code>andante serve</code> on the other machine, and paste the address that it prints. Its crawl goes on
        when you detach or quit.
      </p>
      <label>
        Address
        <input
          placeholder="http://127.0.0.1:7610/#token=…"
          value={address}
          onChange={({ target }) => setAddress(target.value)}
        />
      </label>
      {!address.includes('#token=') && (
        <label>
          Token
          <input type="password" value={token} onChange={({ target }) => setToken(target.value)} />
        </label>
      )}
    </FormDialog>
  );
}

function FleetDialog(): ReactElement {
  const [typed, setTyped] = useState('');
  const [found, setFound] = useState<{ names: string[]; name?: string } | null>(null);
  const redis = typed.includes('://') ? typed.trim() : `redis://${typed.trim()}`;
  const submit = async (): Promise<void> => {
    if (found?.name) return callEngine('watchFleet', { redis, name: found.name }).then(closeDialog);
    const names = await callEngine('listFleets', { redis });
    if (names.length === 0) throw new Error('This Redis holds no fleet. "andante worker" starts one.');
    setFound({ names, name: names[0] });
  };
  return (
    <FormDialog
      title="Watch a fleet"
      action={found ? 'Watch' : 'Find fleets'}
      isReady={typed.trim() !== ''}
      onSubmit={submit}
    >
      <p className="quiet">See and retune all the workers of a crawl that is shared through Redis.</p>
      <label htmlFor="redis-url">
        Redis URL
        <MaskedText
          mask={maskPasswords}
          rows={1}
          id="redis-url"
          placeholder="redis://127.0.0.1:6379"
          value={typed}
          onKeyDown={(event) => {
            if (event.key !== 'Enter') return;
            event.preventDefault();
            event.currentTarget.form?.requestSubmit();
          }}
          onChange={({ target }) => {
            setTyped(target.value);
            setFound(null);
          }}
        />
      </label>
      {found && (
        <label>
          Fleet
          <select value={found.name} onChange={({ target }) => setFound({ ...found, name: target.value })}>
            {found.names.map((name) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
        </label>
      )}
    </FormDialog>
  );
}

function SecretsDialog(): ReactElement {
  const { data } = useLoad('secrets', () => callDesktop('storedSecrets', {}));
  const forget = async (): Promise<void> => {
    await callDesktop('forgetSecrets', {});
    closeDialog();
    const isRunning = (useApp.getState().run?.state ?? 'ended') !== 'ended';
    notify(`The stored secrets are forgotten.${isRunning ? ' The running crawl keeps its own until you quit.' : ''}`);
  };
  return (
    <FormDialog title="Stored secrets" action="Forget all" onSubmit={forget}>
      <p className="quiet">
        {data?.isOnDisk === false
          ? 'No keychain is available, so passwords and secret headers are kept in memory only, until you quit.'
          : "Passwords and secret headers are encrypted with your system's keychain, so that a crawl can be resumed."}{' '}
        They are never sent to a server that you attach to.
      </p>
      <ul className="card padded mono secret-names">
        {data?.names.map((name) => (
          <li key={name}>{name}</li>
        ))}
        {data?.names.length === 0 && <li className="quiet">None</li>}
      </ul>
    </FormDialog>
  );
}

function CollectionsDialog(): ReactElement {
  return (
    <Dialog title="Open a collection on the server" onClose={closeDialog}>
      <div className="card recent">
        <CollectionList onChosen={closeDialog} />
      </div>
      <button type="button" style={{ alignSelf: 'end' }} onClick={closeDialog}>
        Cancel
      </button>
    </Dialog>
  );
}

function FormatDialog({ fileTypes, choose }: RemoteDialog & { name: 'format' }): ReactElement {
  return (
    <Dialog title="Download as" onClose={() => choose(null)}>
      {Object.entries(fileTypes).map(([name, [extension = null]]) => (
        <div key={name} className="row">
          <button type="button" style={{ width: 80 }} onClick={() => choose(extension)}>
            {name}
          </button>
          <span className="quiet">{FORMATS[name]}</span>
        </div>
      ))}
      <button type="button" style={{ alignSelf: 'end' }} onClick={() => choose(null)}>
        Cancel
      </button>
    </Dialog>
  );
}

export function RemoteDialogs(): ReactElement | null {
  const dialog = useRemote((state) => state.dialog);
  if (dialog?.name === 'format') return <FormatDialog {...dialog} />;
  const Current =
    dialog &&
    { attach: AttachDialog, fleet: FleetDialog, secrets: SecretsDialog, collections: CollectionsDialog }[dialog.name];
  return Current && <Current />;
}
