import type { ReactElement } from 'react';
import type { FillRate } from '../../src/protocol/analysis.ts';
import { formatShare, plural } from '../../src/protocol/format.ts';

const SHOWN_RUNS = 4;

/** One field's fill rate in each of the last runs. A sharp fall is what a broken selector looks like. */
export function FillRates({ fill, field }: { fill: FillRate[]; field: number }): ReactElement {
  const runs = fill.filter(({ pages }) => pages > 0).slice(-SHOWN_RUNS);
  const shares = runs.map(({ filled, pages, rows = pages }) => (filled[field] ?? 0) / (rows || 1));
  return (
    <>
      {runs.map(({ run, pages, rows }, index) => {
        const share = shares[index] ?? 0;
        const isBroken = share === 0 || share < (shares[index - 1] ?? 0) / 2;
        const name = run === null ? 'imported' : `run ${run}`;
        return (
          <span
            key={name}
            className={isBroken ? 'fill bad' : 'fill'}
            title={`Filled in ${formatShare(share)} of ${rows === undefined ? plural(pages, 'page') : plural(rows, 'row')}, ${name}`}
          >
            {runs.length > 1 && `${name}: `}
            {Math.round(share * 100)}%{runs.length === 1 && ' filled'}
            {isBroken && ' !'}
          </span>
        );
      })}
    </>
  );
}
