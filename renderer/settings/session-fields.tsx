import './settings.css';
import { type ReactElement, useId } from 'react';
import type { Config, TargetOverride } from '../../src/protocol/settings.ts';
import { FieldControl } from './field-control.tsx';
import { SESSION_FIELDS, withValue } from './fields.ts';

interface Props {
  /** What the target inherits. */
  config: Config;
  override: TargetOverride;
  onChange(override: TargetOverride): void;
}

/** One target's headers, cookies, sticky session and ceiling per exit. */
export function SessionFields({ config, override, onChange }: Props): ReactElement {
  const id = useId();
  const values: Record<string, unknown> = { ...config, ...override };
  return (
    <div className="session-fields">
      {SESSION_FIELDS.map((field) => (
        <div key={field.key} data-kind={field.kind} title={field.help}>
          <label htmlFor={`${id}-${field.key}`}>{field.label}</label>
          <FieldControl
            id={`${id}-${field.key}`}
            field={field}
            publicHeaders={override.publicHeaders}
            value={values[field.key]}
            onChange={(value) => onChange(withValue(override, field.key, value))}
          />
        </div>
      ))}
    </div>
  );
}
