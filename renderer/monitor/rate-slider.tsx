import { type ReactElement, useEffect, useRef, useState } from 'react';
import { formatRate, roundRate } from '../../src/protocol/format.ts';
import type { Patch } from '../../src/protocol/patch.ts';
import type { TargetView } from '../../src/protocol/views.ts';
import { tune } from '../shared/edit-settings.ts';
import { NumberField } from '../shared/number-field.tsx';

/** A logarithmic scale with round stops, so that each key press lands on a figure worth having. */
const STOPS = [
  0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 70,
  100,
];
const LAST = STOPS.length - 1;
const SEND_AFTER_MS = 200;
const ECHO_MS = 1200;

/** Where a rate lies on the track, in stops. */
function positionOf(rate: number): number {
  const above = STOPS.findIndex((stop) => stop >= rate);
  if (above <= 0) return above === 0 ? 0 : LAST;
  const [low, high] = [STOPS[above - 1] as number, STOPS[above] as number];
  return above - 1 + Math.log(rate / low) / Math.log(high / low);
}

const percent = (rate: number): string => `${(positionOf(rate) / LAST) * 100}%`;

/** The handle is the user's ceiling. The fill is the actual rate, and the tick is the learned limit. */
export function RateSlider({ target }: { target: TargetView }): ReactElement {
  const { name, rate, learnedLimit, tuning } = target;
  // While the user has hold of it, and until the engine has echoed it, their value is the one shown.
  const [held, setHeld] = useState<{ ceiling: number | null; undo: Patch } | null>(null);
  const [isPressed, setPressed] = useState(false);
  const sendTimer = useRef<number | undefined>(undefined);
  useEffect(() => {
    if (!held || isPressed) return;
    const timer = setTimeout(() => setHeld(null), ECHO_MS);
    return () => clearTimeout(timer);
  }, [held, isPressed]);

  const set = (maxRate: number | null, afterMs: number): void => {
    // One drag sends many changes, and Undo takes back all of them.
    const undo = held?.undo ?? [];
    setHeld({ ceiling: maxRate, undo });
    clearTimeout(sendTimer.current);
    sendTimer.current = window.setTimeout(
      () => tune([name], { maxRate }, `${name}: ceiling ${formatRate(maxRate)}.`, { undoAll: undo }),
      afterMs,
    );
  };
  const ceiling = held ? held.ceiling : tuning.maxRate;
  const hint = `Actual ${formatRate(rate)}, learned limit ${learnedLimit ? formatRate(learnedLimit) : 'none yet'}, your ceiling ${ceiling ? formatRate(ceiling) : 'none'}`;
  return (
    <>
      <span className="slider" title={hint}>
        <span className="slider-track">
          <span className="slider-fill" style={{ width: percent(rate) }} />
          {learnedLimit !== null && <span className="slider-limit" style={{ left: percent(learnedLimit) }} />}
        </span>
        <input
          type="range"
          aria-label={`Rate ceiling for ${name}`}
          aria-valuetext={ceiling === null ? 'no ceiling' : `${roundRate(ceiling)} requests a second`}
          min={0}
          max={LAST}
          value={Math.round(positionOf(ceiling ?? Infinity))}
          onChange={(event) => set(STOPS[Number(event.target.value)] as number, SEND_AFTER_MS)}
          onPointerDown={() => setPressed(true)}
          onLostPointerCapture={() => setPressed(false)}
          onPointerUp={() => setPressed(false)}
        />
      </span>
      <NumberField
        name="maxRate"
        aria-label={`Requests a second for ${name}`}
        placeholder="none"
        value={ceiling}
        onCommit={(typed) => set(typed, 0)}
      />
    </>
  );
}
