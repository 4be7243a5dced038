// biome-ignore-all lint/suspicious/noArrayIndexKey: a field that is being named has no identity but its place
import { Plus } from 'lucide-react';
import type { ReactElement } from 'react';
import type { Recipe } from '../../src/protocol/analysis.ts';
import { callDesktop } from '../shared/bridge.ts';
import { DateRange } from '../shared/date-range.tsx';
import { ExitFilterMenus } from '../shared/exit-filter.tsx';
import { notify, runAction } from '../shared/store.ts';
import { useQuery } from '../shared/use-query.ts';
import { FieldRow } from './field-row.tsx';
import { addField, currentByDefault, editRecipe, usable, useRecipe } from './use-recipe.ts';

async function loadRecipe(): Promise<void> {
  const loaded = await callDesktop('loadRecipe', {});
  if (!loaded) return;
  // What a recipe does not name is absent when it comes from a server.
  const unnamed = Object.fromEntries(Object.keys(useRecipe.getState().recipe).map((name) => [name, undefined]));
  editRecipe({ ...unnamed, ...currentByDefault(loaded) });
  useRecipe.setState(({ loads }) => ({ loads: loads + 1 }));
}

async function saveRecipe(recipe: Recipe): Promise<void> {
  const path = await callDesktop('saveRecipe', { recipe });
  if (path) notify(`Saved ${path}`);
}

export function RecipeEditor(): ReactElement {
  const { recipe, loads, replaced } = useRecipe();
  const { fields, each, locale, match, allCaptures, run, current } = recipe;
  const facets = useQuery('facets', {}, 5000).data;
  return (
    <section className="card" aria-label="Recipe">
      <div className="toolbar">
        <h2>Recipe</h2>
        <span className="grow" />
        {replaced && (
          <button
            type="button"
            className="link"
            onClick={() => editRecipe({ each: undefined, key: undefined, ...replaced })}
          >
            Back to the fields before
          </button>
        )}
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
        <label className="row">
          A row for each
          <input
            className="mono grow"
            placeholder="page, or such as li.product"
            value={each ?? ''}
            onChange={({ target }) => editRecipe({ each: target.value })}
          />
        </label>
        {fields.map((field, index) => (
          <FieldRow key={index} field={field} index={index} />
        ))}
        <div className="row">
          <button type="button" onClick={() => addField({ name: 'field', spec: '' })}>
            <Plus size={13} />
            Add a field
          </button>
          <span className="grow" />
          {(locale !== undefined || fields.some(({ type }) => type === 'number' || type === 'date')) && (
            <label className="row" title="Decides whether 1.299 is over a thousand, and which day 01/02/2026 is">
              Locale
              <input
                placeholder="the page's"
                size={9}
                value={locale ?? ''}
                onChange={({ target }) => editRecipe({ locale: target.value })}
              />
            </label>
          )}
        </div>
        <p className="quiet">
          <code>.price</code> takes the text, <code>img@src</code> an attribute, <code>json:$.price</code> JSON and{' '}
          <code>jsonld:offers.price</code> structured data.
          {each && (
            <>
              {' '}
              <code>page:h1</code> reaches outside the item.
            </>
          )}
        </p>
        <h3>Pages</h3>
        <input
          aria-label="URL pattern"
          className="mono"
          placeholder="Any URL, or a regular expression"
          value={match ?? ''}
          onChange={({ target }) => editRecipe({ match: target.value || null })}
        />
        <select
          aria-label="Which pages"
          value={run ?? (current ? 'current' : 'any')}
          onChange={({ target }) =>
            editRecipe({ run: Number(target.value) || undefined, current: target.value === 'current' })
          }
        >
          <option value="current">Current: without pages that have gone or moved</option>
          <option value="any">Also pages that have gone or moved</option>
          {[...new Set([...(facets?.runs ?? []).map(({ id }) => id), ...(run ? [run] : [])])]
            .sort((a, b) => b - a)
            .map((id) => (
              <option key={id} value={id}>
                As of run {id}
              </option>
            ))}
        </select>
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
