import { type ComponentProps, type ReactElement, useState } from 'react';

interface Props extends Omit<ComponentProps<'input'>, 'value' | 'onChange'> {
  value: number | null | undefined;
  /** Null when the field is left empty. */
  onCommit(value: number | null): void;
}

/** Commits on Enter, an arrow key or leaving, so that typing "25" never sets 2 first. Live updates wait meanwhile. */
export function NumberField({ value, onCommit, ...rest }: Props): ReactElement {
  const [draft, setDraft] = useState<string | null>(null);
  const commit = (input: HTMLInputElement): void => {
    if (draft === null) return;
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
      value={draft ?? value ?? ''}
      onChange={(event) => setDraft(event.target.value)}
      onBlur={(event) => commit(event.target)}
      onKeyUp={(event) => event.key.match(/^Arrow(Up|Down)/) && commit(event.currentTarget)}
      onKeyDown={(event) => {
        if (event.key === 'Enter') commit(event.currentTarget);
        if (event.key === 'Escape') setDraft(null);
      }}
    />
  );
}
