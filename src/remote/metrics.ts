import { Counter, collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import type { Session } from '../engine/workspace/workspace.ts';
import type { ExitView } from '../protocol/exits.ts';
import { totalOf, VERDICTS, type VerdictCounts } from '../protocol/verdicts.ts';
import type { RunView, Tally, TargetView } from '../protocol/views.ts';

/** Targets, and exits, past this many are summed under one label. */
const MAX_LABELLED = 100;
const OTHERS = '(others)';

type Labels = Record<string, string>;
/** A name that ends in `_total` is a counter. Null leaves the series out. */
type Figures<Row> = [name: string, help: string, read: (row: Row) => number | boolean | null][];

const seconds = (ms: number | null): number | null => (ms === null ? null : ms / 1000);
const secondsUntil = (untilMs: number | null): number => Math.max(0, (untilMs ?? 0) - Date.now()) / 1000;

const TALLY: Figures<Tally> = [
  ['pages_saved_total', 'Pages with a good capture.', ({ saved }) => saved],
  ['received_bytes_total', 'Bytes received.', ({ bytes }) => bytes],
  ['queued_urls', 'URLs in the queue.', ({ queued }) => queued],
  ['failed_urls', 'URLs that have used up their attempts.', ({ failed }) => failed],
  ['skipped_urls', 'URLs that a rule stopped.', ({ skipped }) => skipped],
  ['in_flight_requests', 'Requests in flight.', ({ inFlight }) => inFlight],
  ['rate', 'Requests a second over the last few seconds.', ({ rate }) => rate],
];
const RUN: Figures<RunView> = [
  ['run_active_seconds_total', 'Time spent crawling, without pauses.', ({ activeMs }) => seconds(activeMs)],
  ['run_held', '1 while the engine has paused by itself.', ({ pauseReason }) => pauseReason !== null],
  ['disk_bytes', 'The size of the collection.', ({ diskBytes }) => diskBytes],
];
const PACE: Figures<TargetView> = [
  ['allowed_rate', 'Requests a second that pacing allows; absent when unpaced.', ({ allowedRate }) => allowedRate],
  ['learned_limit', 'The limit found, in requests a second.', ({ learnedLimit }) => learnedLimit],
  [
    'refusals_left',
    'What is left of the refusal budget; absent without one.',
    ({ refusalsLeft }) => refusalsLeft ?? null,
  ],
  ['latency_seconds', 'Recent response time.', ({ latencyMs }) => seconds(latencyMs)],
  ['hold_seconds', 'Time left of a hold.', ({ state, untilMs }) => (state === 'holding' ? secondsUntil(untilMs) : 0)],
  ['parked', '1 while it is parked.', ({ state }) => state === 'parked'],
];
const EXIT_TALLY: Figures<ExitView> = [
  ['bytes_total', 'Bytes sent and received.', ({ bytes }) => bytes],
  ['failures_total', 'Failures of the proxy itself.', ({ failures }) => failures],
  ['cost_total', 'Cost at the price per gigabyte.', ({ cost }) => cost],
  ['in_flight_requests', 'Requests in flight.', ({ inFlight }) => inFlight],
  ['resting', '1 while it rests.', ({ state }) => state === 'resting'],
];
const EXIT_PACE: Figures<ExitView> = [
  ['latency_seconds', 'Recent response time.', ({ latencyMs }) => seconds(latencyMs)],
];

/** One scrape. Values with the same name and labels add up. */
class Sheet {
  readonly registry = new Registry();

  add(name: string, help: string, labels: Labels, value: number | boolean | null): void {
    if (value === null) return;
    const options = { name: `andante_${name}`, help, labelNames: Object.keys(labels), registers: [this.registry] };
    const metric =
      this.registry.getSingleMetric(options.name) ?? new (name.endsWith('_total') ? Counter : Gauge)(options);
    (metric as Gauge).inc(labels, Math.max(0, Number(value)));
  }

  addAll<Row>(prefix: string, figures: Figures<Row>, labels: Labels, row: Row): void {
    for (const [name, help, read] of figures) this.add(prefix + name, help, labels, read(row));
  }

  addRequests(prefix: string, labels: Labels, counts: VerdictCounts): void {
    for (const verdict of VERDICTS)
      this.add(`${prefix}requests_total`, 'Requests by verdict.', { ...labels, verdict }, counts[verdict]);
  }
}

/** The busiest get the labels, and keep them for the run, so that no counter ever moves between series. */
function labelFor(labelled: Set<string>, name: string): string {
  if (labelled.size < MAX_LABELLED) labelled.add(name);
  return labelled.has(name) ? name : OTHERS;
}

function busiestFirst<Row extends { verdicts: VerdictCounts }>(rows: Row[]): Row[] {
  return rows
    .map((row) => ({ row, count: totalOf(row.verdicts) }))
    .sort((a, b) => b.count - a.count)
    .map(({ row }) => row);
}

let processFigures: Registry | undefined;

/** The open run's figures in Prometheus's text format. */
export class Metrics {
  static readonly contentType = Registry.PROMETHEUS_CONTENT_TYPE;
  private labelled = { run: '', targets: new Set<string>(), exits: new Set<string>() };

  constructor() {
    if (processFigures) return;
    processFigures = new Registry();
    // At its default of 10 ms, sampling the event loop takes nearly 1% of a core even while the crawl is paused.
    collectDefaultMetrics({ register: processFigures, eventLoopMonitoringPrecision: 100 });
  }

  async text(session: Session, clients: number): Promise<string> {
    const { collection, run, targets } = await session.request('snapshot', {});
    const sheet = new Sheet();
    sheet.add('clients', 'Monitors that are connected.', {}, clients);
    for (const state of ['crawling', 'paused', 'stopping', 'ended'])
      sheet.add('run_state', '1 for the state that the run is in.', { state }, run?.state === state);
    if (run) {
      const identity = `${collection?.dir} ${run.id}`;
      if (this.labelled.run !== identity) this.labelled = { run: identity, targets: new Set(), exits: new Set() };
      sheet.add('run_info', 'Names the run.', { collection: collection?.name ?? '', run: String(run.id) }, 1);
      sheet.addAll('', RUN, {}, run);
      sheet.addAll('', TALLY, {}, run.totals);
      sheet.addRequests('', {}, run.totals.verdicts);
      for (const { state } of run.fleet?.workers ?? []) sheet.add('fleet_workers', 'Workers by state.', { state }, 1);
      this.addTargets(sheet, targets);
      this.addExits(sheet, await session.request('exits', {}));
    }
    return (await sheet.registry.metrics()) + (await processFigures?.metrics());
  }

  private addTargets(sheet: Sheet, targets: TargetView[]): void {
    for (const view of busiestFirst(targets)) {
      const target = labelFor(this.labelled.targets, view.name);
      sheet.add('targets', 'Targets by what binds their pace.', { state: view.state }, 1);
      sheet.addRequests('target_', { target }, view.verdicts);
      sheet.addAll('target_', TALLY, { target }, view);
      if (target !== OTHERS) sheet.addAll('target_', PACE, { target }, view);
    }
  }

  private addExits(sheet: Sheet, exits: ExitView[]): void {
    for (const view of busiestFirst(exits)) {
      const exit = labelFor(this.labelled.exits, view.label);
      const labels = { exit, country: (exit !== OTHERS && view.country) || '' };
      sheet.addRequests('exit_', labels, view.verdicts);
      sheet.addAll('exit_', EXIT_TALLY, labels, view);
      if (exit !== OTHERS) sheet.addAll('exit_', EXIT_PACE, labels, view);
    }
  }
}
