import { type ReactElement, useState } from 'react';
import type { TargetOverride } from '../../src/protocol/settings.ts';
import { SESSION_FIELDS, withValue } from '../settings/fields.ts';
import { SessionFields } from '../settings/session-fields.tsx';
import { Problem } from '../shared/parts.tsx';
import { useApp } from '../shared/store.ts';
import { configure } from '../shared/tune.ts';
import { useSubmit } from '../shared/use-submit.ts';

/** Applied on request, since half a header or half a path must not reach the site. */
export function SessionTab({ name }: { name: string }): ReactElement {
  const config = useApp((state) => state.config);
  const saved = config.targets?.[name] ?? {};
  const [draft, setDraft] = useState<TargetOverride | null>(null);
  const [apply, error] = useSubmit(async () => {
    // Only this tab's keys, so that a slider moved meanwhile stays where it is.
    const edited: Record<string, unknown> = draft ?? saved;
    const override = SESSION_FIELDS.reduce((own, { key }) => withValue(own, key, edited[key]), saved);
    await configure({ ...config, targets: { ...config.targets, [name]: override } }, `${name}: session changed.`);
    setDraft(null);
  });
  return (
    <div className="scroll padded stack session">
      <Problem text={error} />
      <SessionFields config={config} override={draft ?? saved} onChange={setDraft} />
      <div className="row">
        <p className="quiet grow">
          Headers and cookies go to this target alone. A sticky session keeps one exit and one cookie jar for that many
          seconds or requests.
        </p>
        {draft && <span className="warn">Not applied yet</span>}
        <button type="button" className="primary" onClick={apply}>
          Apply
        </button>
      </div>
    </div>
  );
}
