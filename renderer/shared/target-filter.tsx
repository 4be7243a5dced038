import { type ReactElement, useId, useState } from 'react';
import { useShallow } from 'zustand/react/shallow';
import { useApp } from './store.ts';

const MAX_LISTED = 200;

/** A menu for a few targets; for thousands, a field that suggests as you type. */
export function TargetFilter({
  value,
  onChange,
  names,
}: {
  value: string | null;
  onChange(name: string | null): void;
  names?: string[];
}): ReactElement {
  const known = useApp(useShallow(({ targets }) => names ?? [...targets.keys()]));
  const [typed, setTyped] = useState(value ?? '');
  const listId = useId();
  const options = (listed: string[]): ReactElement[] =>
    listed.toSorted().map((name) => <option key={name}>{name}</option>);
  if (known.length <= MAX_LISTED) {
    return (
      <select
        aria-label="Target"
        style={{ maxWidth: 180 }}
        value={value ?? ''}
        onChange={(event) => onChange(event.target.value || null)}
      >
        <option value="">All targets</option>
        {options(known)}
      </select>
    );
  }
  const type = (text: string): void => {
    setTyped(text);
    onChange(known.includes(text) ? text : null);
  };
  return (
    <>
      <input
        aria-label="Target"
        placeholder="All targets"
        list={listId}
        value={typed}
        onChange={(event) => type(event.target.value)}
      />
      <datalist id={listId}>{options(known.filter((name) => name.includes(typed)).slice(0, MAX_LISTED))}</datalist>
    </>
  );
}
