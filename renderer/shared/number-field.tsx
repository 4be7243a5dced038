import { type ComponentProps, type ReactElement, useState } from 'react';
import { thousandsDoubt } from '../../src/protocol/settings.ts';
import { showFailedAttempt, useApp } from './store.ts';

interface Props extends Omit<ComponentProps<'input'>, 'value' | 'onChange'> {
  /** The setting's key, which decides whether 10.000 is questioned. */
  name: string;
  value: number | null | undefined;
  /** For a form that is only checked, and not applied, as the user types. */
  commitsEachKey?: boolean;
  /** Null when the field is left empty. */
  onCommit(value: number | null): void;
}

function dismiss(doubt: string): void {
  if (useApp.getState().notice?.text === doubt) useApp.setState({ notice: null });
}

/** Throws while a field holds a number that could not be committed, so that its form is not sent without it. */
export function requireClearNumbers(): void {
  const field = document.querySelector<HTMLInputElement>('input[type="number"][aria-invalid="true"]');
  if (!field) return;
  dismiss(field.title);
  field.focus();
  throw new Error(field.title);
}

/** Commits on Enter, an arrow key or leaving, so that typing "25" never sets 2 first. Live updates wait meanwhile. */
export function NumberField({ value, commitsEachKey, onCommit, ...rest }: Props): ReactElement {
  const [draft, setDraft] = useState<string | null>(null);
  const doubt = thousandsDoubt(rest.name, draft ?? '');
  const type = (text: string | null): void => {
    if (doubt) dismiss(doubt);
    setDraft(text);
    if (commitsEachKey && text !== null && !thousandsDoubt(rest.name, text))
      onCommit(text === '' ? null : Number(text));
  };
  const commit = (input: HTMLInputElement): void => {
    if (doubt) showFailedAttempt(doubt);
    if (doubt || draft === null) return;
    setDraft(null);
    const typed = input.value === '' ? null : Number(input.value);
    if (!input.validity.badInput && typed !== (value ?? null)) onCommit(typed);
  };
  return (
    <input
      type="number"
      step="any"
      min={0}
      {...rest}
      aria-invalid={doubt !== undefined}
      title={doubt}
      value={draft ?? value ?? ''}
      onChange={(event) => type(event.target.value)}
      onBlur={(event) => commit(event.target)}
      onKeyUp={(event) => event.key.match(/^Arrow(Up|Down)/) && commit(event.currentTarget)}
      onKeyDown={(event) => {
        if (event.key === 'Escape') type(null);
        if (event.key !== 'Enter') return;
        // The same key press would answer a question that the change brings up.
        event.preventDefault();
        commit(event.currentTarget);
      }}
    />
  );
}
