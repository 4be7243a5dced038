// biome-ignore-all lint/suspicious/noArrayIndexKey: a rule has no identity but its place
import { Plus, X } from 'lucide-react';
import type { ReactElement } from 'react';
import type { ValidationRule } from '../../src/protocol/settings.ts';
import { IconButton } from '../shared/parts.tsx';

const TYPES: Record<ValidationRule['type'], string> = {
  'forbid-text': 'Must not hold the text',
  'require-text': 'Must hold the text',
  'forbid-selector': 'Must not match the selector',
  'require-selector': 'Must match the selector',
  'min-bytes': 'Must be at least (bytes)',
  'accept-text': 'Is fine if it holds the text',
};

export function RuleList({
  id,
  rules,
  onChange,
}: {
  id?: string;
  rules: ValidationRule[];
  onChange(rules: ValidationRule[]): void;
}): ReactElement {
  const edit = (index: number, change: Partial<ValidationRule>): void => {
    const rule = { ...(rules[index] as ValidationRule), ...change };
    onChange(
      rules.with(index, { ...rule, value: rule.type === 'min-bytes' ? Number(rule.value) || '' : String(rule.value) }),
    );
  };
  return (
    <div className="stack">
      {rules.map(({ type, value, urlContains }, index) => (
        <div key={index} className="row">
          <select
            aria-label="Kind of rule"
            style={{ flex: 'none' }}
            value={type}
            onChange={(event) => edit(index, { type: event.target.value as ValidationRule['type'] })}
          >
            {Object.entries(TYPES).map(([key, label]) => (
              <option key={key} value={key}>
                {label}
              </option>
            ))}
          </select>
          <input
            aria-label="Text, selector or size"
            placeholder={type === 'min-bytes' ? '2000' : type.endsWith('selector') ? '.price' : 'Some words'}
            className="grow"
            value={value}
            onChange={(event) => edit(index, { value: event.target.value })}
          />
          <input
            aria-label="Only where the URL holds"
            placeholder="If URL holds…"
            style={{ width: 110 }}
            value={urlContains ?? ''}
            onChange={(event) => edit(index, { urlContains: event.target.value || undefined })}
          />
          <IconButton icon={X} label="Remove this rule" onClick={() => onChange(rules.toSpliced(index, 1))} />
        </div>
      ))}
      <div>
        <button id={id} type="button" onClick={() => onChange([...rules, { type: 'forbid-text', value: '' }])}>
          <Plus size={13} />
          Add a rule
        </button>
      </div>
    </div>
  );
}
