import { type ReactElement, useId } from 'react';
import { defaultSettings } from '../../src/protocol/settings.ts';
import { FieldControl } from '../settings/field-control.tsx';
import { TUNING_FIELDS } from '../settings/fields.ts';
import { tune } from '../shared/edit-settings.ts';
import { useApp } from '../shared/store.ts';

export function TuningTab({ name }: { name: string }): ReactElement {
  const id = useId();
  const config = useApp((state) => state.config);
  const tuning = useApp((state) => JSON.stringify(state.targets.get(name)?.tuning ?? {}));
  const inherited: Record<string, unknown> = { ...defaultSettings(config.preset), ...config };
  const values: Record<string, unknown> = { ...inherited, ...config.targets?.[name], ...JSON.parse(tuning) };
  return (
    <div className="scroll padded tuning">
      {TUNING_FIELDS.map((field) => (
        <div key={field.key} className="row" title={field.help}>
          <label htmlFor={`${id}-${field.key}`}>{field.label}</label>
          <FieldControl
            id={`${id}-${field.key}`}
            field={field}
            value={values[field.key]}
            onChange={(value) =>
              tune(
                [name],
                { [field.key]: value === undefined ? inherited[field.key] : value },
                `${name}: ${field.label} changed.`,
                { label: field.label },
              )
            }
          />
        </div>
      ))}
    </div>
  );
}
