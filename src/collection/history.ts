import type { HistoryPoint } from '../protocol/rows.ts';
import { noVerdicts, VERDICTS } from '../protocol/verdicts.ts';
import type { Database } from './database.ts';

/** The target name under which the whole run's history is kept. */
export const WHOLE_RUN = '';

/** Rows older than `afterSeconds` are merged into rows of `intoSeconds`. */
const THINNING = [
  { fromSeconds: 1, afterSeconds: 1200, intoSeconds: 15 },
  { fromSeconds: 15, afterSeconds: 6 * 3600, intoSeconds: 300 },
];
const STEPS_SECONDS = [1, 2, 5, 15, 30, 60, 300, 900, 1800, 3600, 10_800, 21_600, 86_400];

const COUNT_COLUMNS = VERDICTS.map((verdict) => verdict.replace('-', '_'));
const MERGED = `${COUNT_COLUMNS.map((name) => `sum(${name}) AS ${name}`).join(', ')}, avg(latency_ms) AS latencyMs,
  avg(allowed_rate) AS allowedRate, avg(learned_limit) AS learnedLimit, avg(queued) AS queued, max(done) AS done`;

export function addHistory(db: Database, runId: number, target: string, point: HistoryPoint): void {
  db.run(
    `INSERT INTO history VALUES (?, ?, ?, 1, ${'?, '.repeat(VERDICTS.length)}?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
     SET ${COUNT_COLUMNS.map((name) => `${name} = ${name} + excluded.${name}`).join(', ')}`,
    ...[runId, target, Math.floor(point.atMs / 1000), ...VERDICTS.map((verdict) => point.verdicts[verdict])],
    ...[point.latencyMs, point.allowedRate, point.learnedLimit, point.queued, point.done],
  );
}

export function thinHistory(db: Database, nowMs: number): void {
  for (const { fromSeconds, afterSeconds, intoSeconds } of THINNING) {
    const before = Math.floor((nowMs / 1000 - afterSeconds) / intoSeconds) * intoSeconds;
    const old = `FROM history WHERE seconds = ${fromSeconds} AND second < ?`;
    db.run(
      `INSERT OR REPLACE INTO history SELECT run_id, target, second / ${intoSeconds} * ${intoSeconds} AS slot,
       ${intoSeconds}, ${MERGED} ${old} GROUP BY run_id, target, slot`,
      before,
    );
    db.run(`DELETE ${old}`, before);
  }
}

/** Evenly spaced points, at most about `maxPoints`, with zeros where nothing happened. */
export function readHistory(
  db: Database,
  runId: number,
  target: string,
  range: { lastMs: number | null; maxPoints: number },
): HistoryPoint[] {
  const edge = (order: string): number | undefined =>
    db.get<{ second: number }>(
      `SELECT second FROM history WHERE run_id = ? AND target = ? ORDER BY second ${order} LIMIT 1`,
      ...[runId, WHOLE_RUN],
    )?.second;
  const [first, last] = [edge('ASC'), edge('DESC')];
  if (first === undefined || last === undefined) return [];
  const from = Math.max(first, range.lastMs === null ? 0 : last + 1 - Math.round(range.lastMs / 1000));
  const where = 'FROM history WHERE run_id = ? AND target = ? AND second >= ?';
  const coarsest = db.get<{ seconds: number }>(`SELECT seconds ${where} ORDER BY second LIMIT 1`, runId, target, from);
  const wanted = Math.max(coarsest?.seconds ?? 1, (last - from) / range.maxPoints);
  const step = STEPS_SECONDS.find((seconds) => seconds >= wanted) ?? Math.ceil(wanted);
  const start = Math.floor(from / step) * step;
  const rows = db.all<Record<string, number | null>>(
    `SELECT second / ${step} * ${step} AS slot, ${MERGED} ${where} GROUP BY slot`,
    ...[runId, target, start],
  );
  const bySlot = new Map(rows.map((row) => [row.slot, row]));
  const points: HistoryPoint[] = [];
  for (let slot = start; slot <= last; slot += step) {
    const row = bySlot.get(slot);
    const gauges = row ?? points.at(-1);
    const verdicts = noVerdicts();
    for (const [index, verdict] of VERDICTS.entries()) verdicts[verdict] = row?.[COUNT_COLUMNS[index] as string] ?? 0;
    points.push({
      atMs: slot * 1000,
      seconds: Math.min(slot + step, last + 1) - Math.max(slot, first),
      verdicts,
      latencyMs: row?.latencyMs ?? null,
      allowedRate: gauges?.allowedRate ?? null,
      learnedLimit: gauges?.learnedLimit ?? null,
      queued: gauges?.queued ?? null,
      done: gauges?.done ?? null,
    });
  }
  return points;
}
