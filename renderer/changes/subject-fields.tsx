import { FolderOpen, Table2 } from 'lucide-react';
import type { ReactElement } from 'react';
import type { Recipe } from '../../src/protocol/analysis.ts';
import type { ContentFilter } from '../../src/protocol/changes.ts';
import { usable, useRecipe } from '../extract/use-recipe.ts';
import { callDesktop } from '../shared/bridge.ts';
import { useSubmit } from '../shared/dialog.tsx';
import { Problem } from '../shared/parts.tsx';

const linesOf = (text: string): string[] =>
  text
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);

/** A list with an entry on each line. */
export function LinesField({
  label,
  hint,
  value,
  onChange,
}: {
  label: string;
  hint: string;
  value: string[];
  onChange(value: string[]): void;
}): ReactElement {
  return (
    <label className="watch-field">
      {label}
      <textarea
        rows={3}
        spellCheck={false}
        placeholder={hint}
        defaultValue={value.join('\n')}
        onChange={(event) => onChange(linesOf(event.target.value))}
      />
    </label>
  );
}

export function SelectorFields({
  filter,
  onChange,
}: {
  filter: ContentFilter;
  onChange(change: Partial<ContentFilter>): void;
}): ReactElement {
  return (
    <>
      <div className="watch-fields">
        <LinesField
          label="Watch only"
          hint="The main content"
          value={filter.select}
          onChange={(select) => onChange({ select })}
        />
        <LinesField
          label="Ignore"
          hint={'.comments\njson:$.meta'}
          value={filter.ignore}
          onChange={(ignore) => onChange({ ignore })}
        />
      </div>
      <p className="quiet">A CSS selector or json:PATH on each line. Clocks, tokens and page furniture need none.</p>
    </>
  );
}

function recipeSummary({ fields, each, key }: Recipe): string {
  const names = fields.map(({ name }) => name).join(', ');
  return `${names} of each ${each ?? 'page'}, by ${key?.join(' and ') ?? (each ? 'no key yet' : 'URL')}`;
}

export function RecipeChoice({
  recipe,
  onChange,
}: {
  recipe: Recipe | null;
  onChange(recipe: Recipe): void;
}): ReactElement {
  const [load, error] = useSubmit(async () => {
    const loaded = await callDesktop('loadRecipe', {});
    if (loaded) onChange(loaded);
  });
  return (
    <>
      <p className={recipe ? undefined : 'quiet'}>
        {recipe ? `Compares ${recipeSummary(recipe)}.` : 'Rows come from a recipe, whose key tells them apart.'}
      </p>
      <div className="row wrapping">
        <button type="button" onClick={() => onChange(usable(useRecipe.getState().recipe))}>
          <Table2 size={14} />
          Use the recipe from Extract
        </button>
        <button type="button" onClick={load}>
          <FolderOpen size={14} />
          Load a recipe…
        </button>
      </div>
      <Problem text={error} />
    </>
  );
}
