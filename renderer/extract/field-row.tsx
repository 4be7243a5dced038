import { SlidersHorizontal, X } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { FIELD_TYPES } from '../../src/protocol/analysis.ts';
import { IconButton } from '../shared/parts.tsx';
import { editRecipe, type Field, useRecipe } from './use-recipe.ts';

export function FieldRow({ field, index }: { field: Field; index: number }): ReactElement {
  const { fields, key = [] } = useRecipe(({ recipe }) => recipe);
  const [isOpen, setOpen] = useState(false);
  const edit = (change: Partial<Field>): void => {
    const renamed = key.map((name) => (name === field.name ? (change.name ?? name) : name));
    editRecipe({ fields: fields.with(index, { ...field, ...change }), key: renamed });
  };
  const isKey = key.includes(field.name);
  const options = [field.list && 'list', isKey && 'key', field.pattern && 'pattern'].filter(Boolean).join(', ');
  const number = index + 1;
  return (
    <div className="field">
      <input
        aria-label={`Name of field ${number}`}
        placeholder="name"
        value={field.name}
        onChange={({ target }) => edit({ name: target.value })}
      />
      <input
        aria-label={`Selector of field ${number}`}
        placeholder="selector"
        className="mono"
        value={field.spec}
        onChange={({ target }) => edit({ spec: target.value })}
      />
      <select
        aria-label={`Type of field ${number}`}
        value={field.type ?? ''}
        onChange={({ target }) => edit({ type: FIELD_TYPES.find((type) => type === target.value) })}
      >
        <option value="">as it is</option>
        {FIELD_TYPES.map((type) => (
          <option key={type}>{type}</option>
        ))}
      </select>
      <IconButton
        icon={SlidersHorizontal}
        label={`Options of field ${number}${options && `: ${options}`}`}
        className={options ? 'icon is-set' : 'icon'}
        aria-expanded={isOpen}
        onClick={() => setOpen(!isOpen)}
      />
      <IconButton
        icon={X}
        label={`Remove field ${number}`}
        onClick={() => editRecipe({ fields: fields.toSpliced(index, 1) })}
      />
      {isOpen && (
        <div className="row field-options">
          <label className="check" title="Every match, and not only the first">
            <input
              type="checkbox"
              checked={field.list ?? false}
              onChange={({ target }) => edit({ list: target.checked || undefined })}
            />
            List
          </label>
          <label className="check" title="It identifies a row from one run to the next">
            <input
              type="checkbox"
              checked={isKey}
              onChange={() =>
                editRecipe({ key: isKey ? key.filter((name) => name !== field.name) : [...key, field.name] })
              }
            />
            Key
          </label>
          <input
            aria-label={`Pattern of field ${number}`}
            placeholder="Pattern, such as SKU: (\w+)"
            className="mono grow"
            value={field.pattern ?? ''}
            onChange={({ target }) => edit({ pattern: target.value || undefined })}
          />
        </div>
      )}
    </div>
  );
}
