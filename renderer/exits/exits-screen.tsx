import type { ReactElement } from 'react';
import { Empty } from '../shared/parts.tsx';

export function ExitsScreen(): ReactElement {
  return <Empty title="Requests go out directly" />;
}
