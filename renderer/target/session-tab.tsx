import type { ReactElement } from 'react';
import { SessionFields } from '../settings/session-fields.tsx';
import { useDraft } from '../settings/use-draft.ts';
import { useSubmit } from '../shared/dialog.tsx';
import { edit } from '../shared/edit-settings.ts';
import { requireClearNumbers } from '../shared/number-field.tsx';
import { Problem } from '../shared/parts.tsx';

/** Applied on request, since half a header or half a path must not reach the site. */
export function SessionTab({ name }: { name: string }): ReactElement {
  const { config, patch, setConfig } = useDraft();
  const [apply, error] = useSubmit(async () => {
    requireClearNumbers();
    await edit(patch, `${name}: session changed.`);
    setConfig(null);
  });
  return (
    <div className="scroll padded stack session">
      <Problem text={error} />
      <SessionFields
        config={config}
        override={config.targets?.[name] ?? {}}
        onChange={(own) => setConfig({ ...config, targets: { ...config.targets, [name]: own } })}
      />
      <div className="row">
        <p className="quiet grow">
          Headers and cookies go to this target alone. A sticky session keeps one exit and one cookie jar for that many
          seconds or requests.
        </p>
        {patch.length > 0 && <span className="warn">Not applied yet</span>}
        <button type="button" className="primary" onClick={apply}>
          Apply
        </button>
      </div>
    </div>
  );
}
