import type { DesktopInput, ReplaySlot } from '../../src/protocol/desktop.ts';

export type Shown = Omit<DesktopInput<'replayShow'>, 'slot'>;

export interface ReplayProps {
  slot: ReplaySlot;
  /** A new object loads the page afresh. */
  shown: Shown;
  pageWidth?: number | null;
  isHidden?: boolean;
}
