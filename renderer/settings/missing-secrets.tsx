import { KeyRound } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { messageOf } from '../../src/protocol/errors.ts';
import { plural } from '../../src/protocol/format.ts';
import type { Output } from '../../src/protocol/requests.ts';
import { type Config, PASSWORD_VARIABLE } from '../../src/protocol/settings.ts';
import { perform } from '../shared/actions.ts';
import { callEngine } from '../shared/bridge.ts';
import { Dialog, DialogButtons, useSubmit } from '../shared/dialog.tsx';
import { Problem } from '../shared/parts.tsx';
import { useApp } from '../shared/store.ts';
import { useDebounced, useQuery } from '../shared/use-query.ts';

type Values = Record<string, string>;

interface Props {
  missing: Output<'missingSecrets'>;
  isOpen: boolean;
  setOpen(isOpen: boolean): void;
  onGiven(values: Values): unknown;
}

function SecretsDialog({ missing, setOpen, onGiven }: Props): ReactElement {
  const onClose = (): void => setOpen(false);
  const [typed, setTyped] = useState<Record<string, string>>({});
  const [isShared, setShared] = useState(false);
  const valueFor = (name: string): string => typed[isShared ? (missing[0]?.name ?? '') : name] ?? '';
  const given = missing.map(({ name }) => [name, valueFor(name)] as const).filter(([, value]) => value !== '');
  const [submit, error] = useSubmit(async () => {
    await onGiven(Object.fromEntries(given));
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

function SecretsBanner(props: Props): ReactElement | null {
  const { missing, isOpen, setOpen } = props;
  if (!missing[0]) return null;
  const more = missing.length > 1 ? ` and ${plural(missing.length - 1, 'more secret')}` : '';
  return (
    <>
      <div className="banner row secrets-banner">
        <span className="grow" role="status">
          To go on, this run needs {missing[0].purpose}
          {more}. Secrets are not stored in a collection.
        </span>
        <button type="button" onClick={() => setOpen(true)}>
          <KeyRound size={13} />
          Enter secrets…
        </button>
      </div>
      {isOpen && <SecretsDialog {...props} />}
    </>
  );
}

/** Says so when the open run cannot go on for want of a password. */
export function MissingSecrets(): ReactElement | null {
  const isEnded = useApp(({ run }) => run?.state === 'ended');
  const { data = [] } = useQuery('missingSecrets', isEnded ? {} : null);
  const prompt = useApp(({ secretsPrompt }) => secretsPrompt);
  const provide = async (values: Values): Promise<void> => {
    await callEngine('provideSecrets', { values, dir: useApp.getState().collection?.dir });
    if (prompt?.next) perform(prompt.next);
  };
  const setOpen = (isOpen: boolean): void => useApp.setState({ secretsPrompt: isOpen ? { next: null } : null });
  return <SecretsBanner missing={data} isOpen={prompt !== null} setOpen={setOpen} onGiven={provide} />;
}

/** With the values in place of their names, as if the user had typed them there. The engine takes them out again. */
function withValues(config: Config, values: Values): Config {
  const filled = (key: string, value: unknown): unknown => {
    if (typeof value !== 'string') return value;
    return value.replace(/\$\{(\w+)\}/g, (reference, name: string) => {
      const isPartOfUrl = (key === 'url' || key === 'redis') && reference !== value;
      const given = Object.hasOwn(values, name) ? values[name] : undefined;
      return given === undefined ? reference : isPartOfUrl ? encodeURIComponent(given) : given;
    });
  };
  const written: Config = JSON.parse(JSON.stringify(config), filled);
  for (const own of Object.values(written.targets ?? {}))
    if (own.loginUser && values[PASSWORD_VARIABLE]) own.loginPassword ??= values[PASSWORD_VARIABLE];
  return written;
}

/** Rethrows an error beside `DraftSecrets`, whose button does what the engine's advice about flags would. */
export function pointToSecretsButton(error: unknown): never {
  throw new Error(messageOf(error).replace(/Set these environment variables.*/, 'Give them with "Enter secrets…".'));
}

/** The banner for settings that are not applied yet, such as a file's, which are meant for the collection at `dir`. */
export function DraftSecrets({
  config,
  dir,
  onChange,
}: {
  config: Config;
  dir?: string;
  onChange(config: Config): void;
}): ReactElement | null {
  const { data = [] } = useQuery('missingSecrets', { config: useDebounced(config), dir: useDebounced(dir) });
  const [isOpen, setOpen] = useState(false);
  return (
    <SecretsBanner
      missing={data}
      isOpen={isOpen}
      setOpen={setOpen}
      onGiven={(values) => onChange(withValues(config, values))}
    />
  );
}
