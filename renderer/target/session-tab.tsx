import type { ReactElement } from 'react';
import type { Patch } from '../../src/protocol/patch.ts';
import { SessionFields } from '../settings/session-fields.tsx';
import { type Login, SignInButton } from '../settings/sign-in-dialog.tsx';
import { useDraft } from '../settings/use-draft.ts';
import { callEngine } from '../shared/bridge.ts';
import { useSubmit } from '../shared/dialog.tsx';
import { edit } from '../shared/edit-settings.ts';
import { requireClearNumbers } from '../shared/number-field.tsx';
import { Problem } from '../shared/parts.tsx';
import { useApp } from '../shared/store.ts';
import { useQuery } from '../shared/use-query.ts';

/** Applied on request, since half a header or half a path must not reach the site. */
export function SessionTab({ name }: { name: string }): ReactElement {
  const { config, patch, setConfig } = useDraft();
  const [apply, error] = useSubmit(async () => {
    requireClearNumbers();
    await edit(patch, `${name}: session changed.`);
    setConfig(null);
  });
  const dir = useApp(({ collection }) => collection?.dir);
  const url = `${useQuery('robots', { target: name }).data?.[0]?.origin ?? `https://${name.replace('*.', '')}`}/`;
  const signIn = async (login: Login): Promise<void> => {
    const changes: Patch = Object.entries(login).map(([key, value]) => ({
      op: 'set',
      path: ['targets', name, key],
      value,
    }));
    await edit(changes, `${name}: ${login.loginUrl ? 'session changed' : 'no longer signs in'}.`);
    // That also gives the pages that met a login wall another try.
    if (login.loginUrl && useApp.getState().run?.state !== 'ended') await callEngine('unpark', { targets: [name] });
  };
  return (
    <div className="scroll padded stack session">
      <Problem text={error} />
      <SessionFields
        config={config}
        override={config.targets?.[name] ?? {}}
        onChange={(own) => setConfig({ ...config, targets: { ...config.targets, [name]: own } })}
      />
      <div className="row">
        <SignInButton target={name} url={url} config={config} dir={dir} onSignIn={signIn} />
        <p className="quiet grow">
          Headers and cookies go to this target alone. A sticky session keeps one exit and one cookie jar.
        </p>
        {patch.length > 0 && <span className="warn">Not applied yet</span>}
        <button type="button" className="primary" onClick={apply}>
          Apply
        </button>
      </div>
    </div>
  );
}
