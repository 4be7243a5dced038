// biome-ignore-all lint/suspicious/noArrayIndexKey: a field that is being named has no identity but its place
import { Plus, X } from 'lucide-react';
import type { ReactElement } from 'react';
import type { Recipe } from '../../src/protocol/analysis.ts';
import { callDesktop } from '../shared/bridge.ts';
import { DateRange } from '../shared/date-range.tsx';
import { ExitFilterMenus } from '../shared/exit-filter.tsx';
import { IconButton } from '../shared/parts.tsx';
import { isBrowser, notify, runAction } from '../shared/store.ts';
import { useQuery } from '../shared/use-query.ts';
import { addField, editRecipe, usable, useRecipe } from './use-recipe.ts';

async function loadRecipe(): Promise<void> {
  const loaded = await callDesktop('loadRecipe', {});
  if (!loaded) return;
  // A recipe that names no exit or country comes from a server without those keys.
  editRecipe({ exit: undefined, country: undefined, ...loaded });
  useRecipe.setState(({ loads }) => ({ loads: loads + 1 }));
}

async function saveRecipe(recipe: Recipe): Promise<void> {
  const path = await callDesktop('saveRecipe', { recipe });
  if (path) notify(`Saved ${path}`);
}

export function RecipeEditor(): ReactElement {
  const { recipe, loads } = useRecipe();
  const { fields, match, allCaptures } = recipe;
  const facets = useQuery('facets', {}, 5000).data;
  return (
    <section className="card" aria-label="Recipe">
      <div className="toolbar">
        <h2>Recipe</h2>
        <span className="grow" />
        <button type="button" onClick={() => runAction(loadRecipe)}>
          Load…
        </button>
        <button
          type="button"
          disabled={usable(recipe).fields.length === 0}
          onClick={() => runAction(() => saveRecipe(usable(recipe)))}
        >
          Save…
        </button>
      </div>
      <div className="scroll padded stack recipe">
        <h3>Fields</h3>
        {fields.map((field, index) => (
          <div key={index} className="row" style={{ gap: 5 }}>
            <input
              aria-label={`Name of field ${index + 1}`}
              placeholder="name"
              style={{ width: 92 }}
              value={field.name}
              onChange={({ target }) => editRecipe({ fields: fields.with(index, { ...field, name: target.value }) })}
            />
            <input
              aria-label={`Selector of field ${index + 1}`}
              placeholder="selector"
              className="mono grow"
              value={field.spec}
              onChange={({ target }) => editRecipe({ fields: fields.with(index, { ...field, spec: target.value }) })}
            />
            <IconButton
              icon={X}
              label={`Remove field ${index + 1}`}
              onClick={() => editRecipe({ fields: fields.toSpliced(index, 1) })}
            />
          </div>
        ))}
        <div>
          <button type="button" onClick={() => addField('field', '')}>
            <Plus size={13} />
            Add a field
          </button>
        </div>
        <p className="quiet">
          <code>.price</code> takes the text, <code>img@src</code> an attribute, and <code>jsonld:offers.price</code>{' '}
          structured data.{!isBrowser && ' Or pick an element in the page.'}
        </p>
        <h3>Pages</h3>
        <input
          aria-label="URL pattern"
          className="mono"
          placeholder="Any URL, or a regular expression"
          value={match ?? ''}
          onChange={({ target }) => editRecipe({ match: target.value || null })}
        />
        <DateRange key={loads} range={recipe} onChange={editRecipe} />
        <ExitFilterMenus filter={recipe} facets={facets} onChange={editRecipe} />
        <label className="check">
          <input
            type="checkbox"
            checked={allCaptures}
            onChange={({ target }) => editRecipe({ allCaptures: target.checked })}
          />
          Every capture, not only each URL's newest
        </label>
      </div>
    </section>
  );
}
