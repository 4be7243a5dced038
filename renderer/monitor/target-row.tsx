import { Pause, Play, RotateCw } from 'lucide-react';
import { memo, type ReactElement } from 'react';
import { formatCount, formatRate, formatShare } from '../../src/protocol/format.ts';
import { challengesOf, shownValidShare } from '../../src/protocol/verdicts.ts';
import type { TargetView } from '../../src/protocol/views.ts';
import { tune } from '../shared/edit-settings.ts';
import { IconButton } from '../shared/parts.tsx';
import { budgetLook } from '../shared/refusal-budget.ts';
import { runAction, useApp } from '../shared/store.ts';
import { Cell } from '../shared/virtual-grid.tsx';
import { unpark } from './parking.ts';
import { RateSlider } from './rate-slider.tsx';
import { TargetState } from './target-state.tsx';

function Sparkline({ counts }: { counts: number[] }): ReactElement {
  const most = Math.max(2, ...counts);
  const points = counts.map((count, index) => `${index * 2},${(17 - (count / most) * 15).toFixed(1)}`).join(' ');
  return (
    <svg
      className="spark"
      viewBox="0 0 58 18"
      preserveAspectRatio="none"
      role="img"
      aria-label="Requests in the last minute"
    >
      <polyline points={points} />
    </svg>
  );
}

function Count({ value, tone = '' }: { value: number; tone?: string }): ReactElement {
  return <Cell className={`number ${value === 0 ? 'quiet' : tone}`}>{formatCount(value)}</Cell>;
}

function FixedSwitch({ target: { name, tuning } }: { target: TargetView }): ReactElement {
  return (
    <input
      type="checkbox"
      aria-label={`Fixed rate for ${name}`}
      title="Run at the slider's rate, and do not adapt"
      checked={tuning.mode === 'fixed'}
      onChange={({ target: box }) =>
        tune(
          [name],
          { mode: box.checked ? 'fixed' : 'adaptive' },
          `${name}: ${box.checked ? 'fixed' : 'adaptive'} pace.`,
        )
      }
    />
  );
}

function PauseButton({ target: { name, state, tuning } }: { target: TargetView }): ReactElement {
  return state === 'parked' ? (
    <IconButton icon={RotateCw} label={`Try ${name} again`} onClick={() => runAction(() => unpark([name]))} />
  ) : (
    <IconButton
      icon={tuning.paused ? Play : Pause}
      label={`${tuning.paused ? 'Resume' : 'Pause'} ${name}`}
      onClick={() => tune([name], { paused: !tuning.paused }, `${name} ${tuning.paused ? 'resumed' : 'paused'}.`)}
    />
  );
}

interface Props {
  name: string;
  isChecked: boolean;
  isWide: boolean;
  onCheck(name: string, isChecked: boolean): void;
}

export const TargetRow = memo(({ name, isChecked, isWide, onCheck }: Props): ReactElement | null => {
  const target = useApp((state) => state.targets.get(name));
  if (!target) return null;
  const { verdicts, latencyMs, state } = target;
  const share = shownValidShare(target);
  const budget = budgetLook(target);
  return (
    <>
      <Cell className="row">
        <input
          type="checkbox"
          aria-label={`Select ${name}`}
          checked={isChecked}
          onChange={(event) => onCheck(name, event.target.checked)}
        />
      </Cell>
      <Cell title={name}>
        <b>{name}</b>
      </Cell>
      <Cell>
        <TargetState target={target} />
      </Cell>
      {isWide && (
        <Cell className="row">
          <Sparkline counts={target.spark} />
        </Cell>
      )}
      <Cell className="number">{formatRate(target.rate)}</Cell>
      {isWide && <Cell className="number quiet">{state === 'idle' ? '–' : formatRate(target.allowedRate)}</Cell>}
      <Cell className="row ceiling">
        <RateSlider target={target} />
      </Cell>
      <Cell className="row centred">
        <FixedSwitch target={target} />
      </Cell>
      {isWide && <Count value={target.inFlight} />}
      <Count value={target.queued} />
      <Count value={verdicts.throttled} tone="warn" />
      {isWide && <Count value={challengesOf(verdicts)} tone="warn" />}
      <Cell className={`number ${budget.tone}`} title={budget.hint}>
        {budget.left ?? '–'}
      </Cell>
      <Cell className={(share ?? 1) < 0.9 ? 'number bad' : 'number'}>{formatShare(share)}</Cell>
      <Cell className="number quiet">{latencyMs === null ? '–' : `${formatCount(Math.round(latencyMs))} ms`}</Cell>
      <Cell className="row">
        <PauseButton target={target} />
      </Cell>
    </>
  );
});

export const PhoneTargetRow = memo(({ name }: { name: string }): ReactElement | null => {
  const target = useApp((state) => state.targets.get(name));
  if (!target) return null;
  return (
    <Cell className="phone-target">
      <div className="row">
        <b className="clip grow">{name}</b>
        <span className="quiet">{formatCount(target.queued)} queued</span>
        <b>{formatRate(target.rate)}</b>
        <PauseButton target={target} />
      </div>
      <TargetState target={target} />
      <div className="row ceiling">
        <RateSlider target={target} />
        {/* biome-ignore lint/a11y/noLabelWithoutControl: FixedSwitch is an input */}
        <label className="check">
          <FixedSwitch target={target} />
          Fixed
        </label>
      </div>
    </Cell>
  );
});
