import type { ReactElement } from 'react';
import type { LinkResult } from '../../src/protocol/links.ts';
import { Swatch } from '../shared/parts.tsx';

const COLORS: Record<LinkResult['state'], string> = { ok: 'var(--ok)', broken: 'var(--bad)', unknown: 'var(--edge)' };

export function LinkStatus({ result: { state, status } }: { result: LinkResult }): ReactElement {
  return <Swatch color={COLORS[state]}>{status === null ? state : `${status} ${state}`}</Swatch>;
}
