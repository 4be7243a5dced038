import './changes.css';
import { type ReactElement, useState } from 'react';
import { dateTime, formatDuration } from '../../src/protocol/format.ts';
import type { Input } from '../../src/protocol/requests.ts';
import { type Check, type Delivery, describeSchedule, type WatchView } from '../../src/protocol/watch.ts';
import { callEngine } from '../shared/bridge.ts';
import { Empty, Problem, Scroller } from '../shared/parts.tsx';
import { runAction, useIsRemote } from '../shared/store.ts';
import { useWatch } from '../shared/use-watch.ts';
import { showWatchedRuns } from './use-choice.ts';
import { WatchForm } from './watch-form.tsx';

const CHANNEL_NAMES = { desktop: 'Notice', webhook: 'Webhook', email: 'E-mail' };
const OUTCOME_TONES = { first: 'quiet', unchanged: 'quiet', stopped: 'quiet', changed: '', trouble: 'bad' };
const FIRST_SHOWN = 50;

const steer = (action: Input<'steerWatch'>['action']) => (): void =>
  runAction(() => callEngine('steerWatch', { action }));

function headline({ nextRunAtMs, pendingRun, closedUntilMs }: WatchView): string {
  if (nextRunAtMs === null) return 'The watch is off';
  if (pendingRun !== null)
    return `Run ${pendingRun} ${closedUntilMs === null ? 'is under way' : `is outside the hours until ${dateTime(closedUntilMs).slice(0, 16)}`}`;
  const waitMs = nextRunAtMs - Date.now();
  return waitMs < 1000
    ? 'The next run is due'
    : `Next run in ${formatDuration(waitMs)}, at ${dateTime(nextRunAtMs).slice(0, 16)}`;
}

function DeliveryLine({ delivery: { channel, state, error } }: { delivery: Delivery }): ReactElement {
  const words = { sent: 'sent', waiting: error ? 'to be tried again' : 'waiting', abandoned: 'given up' };
  return (
    <div className={{ sent: 'quiet', waiting: 'warn', abandoned: 'bad' }[state]}>
      {CHANNEL_NAMES[channel]} {words[state]}
      {error && `. ${error}.`}
    </div>
  );
}

function HistoryRow({ check: { atMs, run, comparedWith, outcome, text, deliveries } }: { check: Check }): ReactElement {
  const hasChanges = run !== null && comparedWith !== null && outcome !== 'unchanged';
  return (
    <tr>
      <td>{dateTime(atMs).slice(0, 16)}</td>
      <td>{run ?? '–'}</td>
      <td>
        <span className={OUTCOME_TONES[outcome]}>{text}</span>{' '}
        {hasChanges && (
          <button
            type="button"
            className="link"
            aria-label={`Show run ${run}`}
            onClick={() => showWatchedRuns(comparedWith, run)}
          >
            Show
          </button>
        )}
      </td>
      <td>
        {deliveries.map((delivery) => (
          <DeliveryLine key={`${delivery.alertId} ${delivery.channel}`} delivery={delivery} />
        ))}
      </td>
    </tr>
  );
}

function WatchState({ watch }: { watch: WatchView }): ReactElement {
  const [showsAll, setShowsAll] = useState(false);
  const isRemote = useIsRemote();
  const { isOn, isKept, history, baselineRun, missingSecrets } = watch;
  const [last] = history;
  const isHeldBack =
    isOn && last?.outcome === 'trouble' && last.run !== null && baselineRun !== null && baselineRun < last.run;
  return (
    <section className="card" aria-label="Runs of the watch">
      <div className="toolbar watch-state">
        <div className="grow">
          <h2>{headline(watch)}</h2>
          <span className="quiet">
            {describeSchedule(watch.settings)}.{isOn && !isRemote && ' Closing the window leaves Andante in the tray.'}
          </span>
        </div>
        <button type="button" disabled={!isOn || watch.pendingRun !== null} onClick={steer('run-now')}>
          Run now
        </button>
        <button type="button" disabled={!isOn} onClick={steer('off')}>
          Switch off
        </button>
      </div>
      {isOn && !isKept && (
        <p className="change-trouble">Nothing keeps this schedule yet. If the collection was moved, choose Save.</p>
      )}
      {missingSecrets.map(({ name, purpose }) => (
        <p key={name} className="change-trouble">
          Alerts from here need {purpose}, which a collection never stores. Enter it again and save, or set {name}.
        </p>
      ))}
      {isHeldBack && (
        <div className="change-trouble row">
          <span className="grow">
            The next run is still compared with run {baselineRun}, the last that saw the site well.
          </span>
          <button type="button" onClick={steer('accept')}>
            Accept the site as it is now
          </button>
        </div>
      )}
      {history.length === 0 ? (
        <Empty title="No scheduled run yet">Each is listed here, with what it found and the alerts that it sent.</Empty>
      ) : (
        <Scroller label="History" className="watch-history">
          <table>
            <thead>
              <tr>
                {['Time', 'Run', 'Result', 'Alerts'].map((title) => (
                  <th key={title}>{title}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {history.slice(0, showsAll ? undefined : FIRST_SHOWN).map((check) => (
                <HistoryRow key={check.atMs} check={check} />
              ))}
            </tbody>
          </table>
          {!showsAll && history.length > FIRST_SHOWN && (
            <p className="padded">
              <button type="button" onClick={() => setShowsAll(true)}>
                Show the last {history.length}
              </button>
            </p>
          )}
        </Scroller>
      )}
    </section>
  );
}

export function WatchScreen(): ReactElement {
  const { watch, error } = useWatch();
  if (error) return <Problem text={error} />;
  if (watch === undefined) return <Empty title="Reading…" />;
  return (
    <div className="screen watch">
      <WatchForm key={JSON.stringify(watch?.settings)} watch={watch} />
      {watch ? (
        <WatchState watch={watch} />
      ) : (
        <div className="card">
          <Empty title="This collection is not being watched">
            A watch repeats the last crawl on a schedule, and tells you what has really changed.
          </Empty>
        </div>
      )}
    </div>
  );
}
