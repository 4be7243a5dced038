import type { ReactElement } from 'react';
import type { ExitView } from '../../src/protocol/exits.ts';
import { formatBytes, formatCost, formatCount, formatShare } from '../../src/protocol/format.ts';
import { diff } from '../../src/protocol/patch.ts';
import { totalOf, validOf } from '../../src/protocol/verdicts.ts';
import { edit } from '../shared/edit-settings.ts';
import { NumberField } from '../shared/number-field.tsx';
import { Figures } from '../shared/parts.tsx';
import { runAction, useApp } from '../shared/store.ts';

function Spending({ spent }: { spent: number | null }): ReactElement {
  const config = useApp((state) => state.config);
  const field = (key: 'pricePerGb' | 'maxSpend', label: string): ReactElement => (
    // biome-ignore lint/a11y/noLabelWithoutControl: NumberField is an input
    <label>
      <span className="quiet">{label}</span>
      <NumberField
        name={key}
        placeholder="none"
        value={config[key]}
        onCommit={(value) => runAction(() => edit(diff(config[key], value ?? undefined, [key]), `${label} changed.`))}
      />
    </label>
  );
  const cap = config.maxSpend;
  const share = cap && spent !== null ? Math.min(1, spent / cap) : null;
  return (
    <div className="card spending">
      {field('pricePerGb', 'Price per GB')}
      {field('maxSpend', 'Spending cap')}
      {cap && (
        <div>
          {share === null ? (
            <span className="warn">The cap needs a price</span>
          ) : (
            <>
              <span className={share === 1 ? 'bad' : 'quiet'}>
                {share === 1 ? 'The cap is reached' : `${formatShare(share)} of the cap spent`}
              </span>
              <progress aria-label="Share of the cap spent" value={share} />
            </>
          )}
        </div>
      )}
    </div>
  );
}

export function ExitTotals({ exits }: { exits: ExitView[] }): ReactElement {
  const sum = (of: (exit: ExitView) => number): number => exits.reduce((total, exit) => total + of(exit), 0);
  const requests = sum(({ verdicts }) => totalOf(verdicts));
  const valid = sum(({ verdicts }) => validOf(verdicts));
  const costs = exits.flatMap(({ cost }) => cost ?? []);
  const spent = costs.length > 0 ? costs.reduce((total, cost) => total + cost) : null;
  return (
    <div className="row" style={{ alignItems: 'stretch', gap: 10 }}>
      <Figures
        figures={[
          ['Healthy', formatCount(sum(({ state }) => Number(state === 'healthy')))],
          ['Resting', formatCount(sum(({ state }) => Number(state === 'resting')))],
          ['Requests', formatCount(requests), 'With those of exits that have been removed'],
          ['Valid', formatShare(requests === 0 ? null : valid / requests)],
          ['Traffic', formatBytes(sum(({ bytes }) => bytes)), 'Sent and received'],
          ['Cost', formatCost(spent), 'In the currency of your price, with exits that have been removed'],
        ]}
      />
      <Spending spent={spent} />
    </div>
  );
}
