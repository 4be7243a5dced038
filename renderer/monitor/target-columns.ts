import { challengesOf, validShare } from '../../src/protocol/verdicts.ts';
import type { TargetView } from '../../src/protocol/views.ts';

interface TargetColumn {
  key: string;
  title: string;
  width: string;
  isNumber?: boolean;
  /** Left out of a narrow window. */
  isExtra?: boolean;
  sortValue?(target: TargetView): string | number;
}

/** In the order of the cells in `TargetRow`. */
export const TARGET_COLUMNS: TargetColumn[] = [
  { key: 'name', title: 'Target', width: 'minmax(104px, 1fr)', sortValue: ({ name }) => name },
  { key: 'state', title: 'State', width: 'minmax(168px, 1.65fr)', sortValue: ({ state }) => state },
  { key: 'spark', title: 'Last min', width: '56px', isExtra: true },
  { key: 'rate', title: 'Actual', width: '46px', isNumber: true, sortValue: ({ rate }) => rate },
  {
    key: 'allowed',
    title: 'Allowed',
    width: '52px',
    isNumber: true,
    isExtra: true,
    sortValue: ({ allowedRate }) => allowedRate ?? Infinity,
  },
  {
    key: 'ceiling',
    title: 'Your ceiling, per second',
    width: 'minmax(150px, 1.5fr)',
    sortValue: ({ tuning }) => tuning.maxRate ?? Infinity,
  },
  { key: 'fixed', title: 'Fixed', width: '30px' },
  {
    key: 'inFlight',
    title: 'In flight',
    width: '46px',
    isNumber: true,
    isExtra: true,
    sortValue: ({ inFlight }) => inFlight,
  },
  { key: 'queued', title: 'Queued', width: '56px', isNumber: true, sortValue: ({ queued }) => queued },
  { key: 'throttled', title: '429s', width: '36px', isNumber: true, sortValue: ({ verdicts }) => verdicts.throttled },
  {
    key: 'challenges',
    title: 'Challenges',
    width: '62px',
    isNumber: true,
    isExtra: true,
    sortValue: ({ verdicts }) => challengesOf(verdicts),
  },
  {
    key: 'refusalsLeft',
    title: 'Refusals left',
    width: '68px',
    isNumber: true,
    sortValue: ({ refusalsLeft }) => refusalsLeft ?? Infinity,
  },
  {
    key: 'valid',
    title: 'Valid',
    width: '42px',
    isNumber: true,
    sortValue: ({ verdicts }) => validShare(verdicts) ?? 2,
  },
  { key: 'latency', title: 'Latency', width: '56px', isNumber: true, sortValue: ({ latencyMs }) => latencyMs ?? -1 },
];
