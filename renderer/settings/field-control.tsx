import { type ReactElement, useState } from 'react';
import { rebase } from '../../src/protocol/patch.ts';
import type { ProxyConfig, ValidationRule } from '../../src/protocol/settings.ts';
import { MaskedText } from '../shared/masked-text.tsx';
import { maskPasswords } from '../shared/masks.ts';
import { NumberField } from '../shared/number-field.tsx';
import { CookiesFileField } from './cookies-file-field.tsx';
import type { SettingField } from './fields.ts';
import { HeaderLines } from './header-lines.tsx';
import { ProxyListField } from './proxy-list-field.tsx';
import { RuleList } from './rule-list.tsx';

interface Props {
  id: string;
  field: SettingField;
  value: unknown;
  disabled?: boolean;
  /** Beside headers: the names that are marked as public. */
  publicHeaders?: string[];
  /** Undefined puts the default back. */
  onChange(value: unknown): void;
}

function Lines({
  id,
  value,
  placeholder,
  onChange,
}: {
  id: string;
  value: string[];
  placeholder: string;
  onChange(lines: string[]): void;
}): ReactElement {
  const [draft, setDraft] = useState<string | null>(null);
  const linesOf = (text: string): string[] => text.split('\n').filter((line) => line.trim() !== '');
  const type = (text: string): void => {
    setDraft(text);
    // The box does not show a line that is added elsewhere while the user types.
    onChange(rebase(draft === null ? value : linesOf(draft), linesOf(text), value));
  };
  return (
    <textarea
      id={id}
      className="mono"
      rows={2}
      placeholder={placeholder}
      value={draft ?? value.join('\n')}
      onChange={(event) => type(event.target.value)}
      onBlur={() => setDraft(null)}
    />
  );
}

export function FieldControl({ id, field, value, disabled, publicHeaders, onChange }: Props): ReactElement {
  switch (field.kind) {
    case 'switch':
      return (
        <input id={id} type="checkbox" checked={value === true} onChange={(event) => onChange(event.target.checked)} />
      );
    case 'choice':
      return (
        <select id={id} value={String(value)} onChange={(event) => onChange(event.target.value)}>
          {field.choices.map((choice) => (
            <option key={choice}>{choice}</option>
          ))}
        </select>
      );
    case 'number':
      return (
        <span className="row">
          <NumberField
            name={field.key}
            id={id}
            placeholder="none"
            value={value as number | null}
            onCommit={(typed) => onChange(typed ?? (field.isNullable ? null : undefined))}
          />
          <span className="quiet unit">{field.unit}</span>
        </span>
      );
    case 'lines':
      return (
        <Lines
          id={id}
          placeholder={field.key === 'publicHeaders' ? 'Header names, one a line' : 'One pattern on each line'}
          value={(value ?? []) as string[]}
          onChange={onChange}
        />
      );
    case 'rules':
      return <RuleList id={id} rules={value as ValidationRule[]} onChange={onChange} />;
    case 'proxies':
      return <ProxyListField id={id} proxies={value as ProxyConfig[]} onChange={onChange} />;
    case 'headers':
      return (
        <HeaderLines
          id={id}
          publicHeaders={publicHeaders}
          headers={(value ?? {}) as Record<string, string>}
          onChange={onChange}
        />
      );
    case 'address':
      return (
        <MaskedText
          id={id}
          rows={1}
          mask={maskPasswords}
          placeholder="redis://host:6379"
          disabled={disabled}
          value={(value as string | null) ?? ''}
          onChange={(event) => onChange(event.target.value.trim() || undefined)}
        />
      );
    case 'text':
      if (field.key === 'cookiesFile')
        return <CookiesFileField id={id} path={(value as string | null) ?? ''} onChange={onChange} />;
      return (
        <input
          id={id}
          disabled={disabled}
          value={(value as string | null) ?? ''}
          onChange={(event) => onChange(event.target.value || undefined)}
        />
      );
  }
}
