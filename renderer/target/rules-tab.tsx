import { type ReactElement, useMemo, useState } from 'react';
import { plural } from '../../src/protocol/format.ts';
import { diff, rebase } from '../../src/protocol/patch.ts';
import type { ValidationRule } from '../../src/protocol/settings.ts';
import { RuleList } from '../settings/rule-list.tsx';
import { edit } from '../shared/edit-settings.ts';
import { Empty, Problem, Scroller, VerdictBadge } from '../shared/parts.tsx';
import { runAction, showCapture, useApp } from '../shared/store.ts';
import { useDebounced, useQuery } from '../shared/use-query.ts';

const NO_RULES: ValidationRule[] = [];

/** Words by which a rule can know a page. Empty if it has none. */
export function phraseOf(title: string | null, text: string | null): string {
  return title?.trim() || (text?.trim().split('\n')[0]?.slice(0, 80) ?? '');
}

/** Edits a target's validation rules, and shows what they would make of its saved pages before they apply. */
export function RulesTab({ name, suggestion }: { name: string; suggestion: ValidationRule | null }): ReactElement {
  const saved = useApp((state) => state.config.targets?.[name]?.rules) ?? NO_RULES;
  // The draft keeps the rules that the user started from, so that one which is added elsewhere meanwhile stays.
  const [edited, setEdited] = useState(suggestion && { base: saved, rules: [...saved, suggestion] });
  const draft = useMemo(() => edited && rebase(edited.base, edited.rules, saved), [edited, saved]);
  const setDraft = (rules: ValidationRule[] | null): void => setEdited(rules && { base: saved, rules });
  const complete = (rules: ValidationRule[]): ValidationRule[] =>
    rules.filter(({ value }) => String(value).trim() !== '');
  const hasBlank = draft !== null && complete(draft).length < draft.length;
  const tried = complete(useDebounced(draft ?? saved, 400));
  const trial = useQuery('tryRules', tried.length > 0 ? { target: name, rules: tried } : null);
  const flagged = trial.data?.filter(({ verdict }) => verdict !== 'ok') ?? [];
  const save = async (rules: ValidationRule[]): Promise<void> => {
    const patch = diff(saved, rules, ['targets', name, 'rules']);
    await edit(patch, `${name}: rules saved.`);
    setDraft(null);
  };
  return (
    <div className="halves">
      <div className="scroll padded stack">
        <RuleList rules={draft ?? saved} onChange={setDraft} />
        {draft && (
          <div className="row">
            <button
              type="button"
              className="primary"
              disabled={hasBlank || trial.error !== null}
              onClick={() => runAction(() => save(draft))}
            >
              Save rules
            </button>
            <button type="button" onClick={() => setDraft(null)}>
              Revert
            </button>
            {hasBlank && <span className="warn">A rule is empty. Fill it in, or remove it.</span>}
          </div>
        )}
      </div>
      {tried.length === 0 ? (
        <Empty title="Say what a real page looks like">
          A page that breaks a rule is retried later, and slows the pace. Rules are tried on saved pages as you type,
          and once saved they send those that fail back to the queue.
        </Empty>
      ) : (
        <Scroller label="Trial of the rules" className="padded">
          <Problem text={trial.error} />
          {trial.data && (
            <p role="status">
              <b>
                {flagged.length} of the last {plural(trial.data.length, 'saved page')} would be flagged.
              </b>
            </p>
          )}
          {flagged.map(({ capture, verdict, reason }) => (
            <p key={capture.id} className="row" title={reason ?? undefined}>
              <VerdictBadge verdict={verdict} />
              <span className="clip grow">{capture.url}</span>
              <button type="button" className="link" onClick={() => showCapture(capture)}>
                Replay
              </button>
            </p>
          ))}
        </Scroller>
      )}
    </div>
  );
}
