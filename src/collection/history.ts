import type { HistoryPoint } from '../protocol/rows.ts';
import { noVerdicts, VERDICTS, type Verdict } from '../protocol/verdicts.ts';
import type { Database } from './database.ts';

/** The target name under which the whole run's history is kept. */
export const WHOLE_RUN = '';

const [HOUR, DAY] = [3600, 86_400];
/** Only the run that is crawling gets rows longer than this, so that a short run keeps its charts however old it is. */
const LONGEST_FOR_ANY_RUN = 300;
/** Rows older than `afterSeconds` are merged into rows of `seconds`. The long ones leave a chart a hundred points. */
const THINNING = [
  { seconds: 15, afterSeconds: 1200 },
  { seconds: LONGEST_FOR_ANY_RUN, afterSeconds: 6 * HOUR },
  ...[900, HOUR, 3 * HOUR, 6 * HOUR, DAY, 4 * DAY, 16 * DAY].map((seconds) => ({
    seconds,
    afterSeconds: 100 * seconds,
  })),
];
/** After a long stop, all of a run's rows are due at once. */
const ROWS_PER_THINNING = 20_000;
const STEPS_SECONDS = [1, 2, 5, 15, 30, 60, 300, 900, 1800, HOUR, 3 * HOUR, 6 * HOUR, DAY, 4 * DAY, 16 * DAY];

export const NO_GAUGES = { latencyMs: null, allowedRate: null, learnedLimit: null, queued: null, done: null };

const columnOf = (verdict: Verdict): string => verdict.replace('-', '_');
const COUNT_COLUMNS = VERDICTS.map(columnOf);
const MERGED = `${COUNT_COLUMNS.map((name) => `sum(${name}) AS ${name}`).join(', ')}, avg(latency_ms) AS latencyMs,
  avg(allowed_rate) AS allowedRate, avg(learned_limit) AS learnedLimit, avg(queued) AS queued, max(done) AS done`;

const OF_TARGET = 'FROM history WHERE run_id = ?1 AND target = ?2';
/** The row that holds second ?3. It begins earlier if it has been thinned. */
const HOLDING_ROW = `(SELECT second FROM (SELECT second, seconds ${OF_TARGET} AND second <= ?3 ORDER BY second DESC LIMIT 1)
  WHERE second + seconds > ?3)`;
const [STORED, ADDED] = ['', 'excluded.'].map((row) => `(${COUNT_COLUMNS.map((name) => row + name).join(' + ')})`);
const ADD = `INSERT INTO history VALUES (?1, ?2, coalesce(${HOLDING_ROW}, ?3), 1, ${'?, '.repeat(VERDICTS.length)}?, ?, ?, ?, ?)
  ON CONFLICT DO UPDATE SET ${COUNT_COLUMNS.map((name) => `${name} = ${name} + excluded.${name}`).join(', ')},
  latency_ms = coalesce((latency_ms * ${STORED} + excluded.latency_ms * ${ADDED}) / (${STORED} + ${ADDED}), latency_ms, excluded.latency_ms),
  ${['allowed_rate', 'learned_limit', 'queued', 'done'].map((name) => `${name} = coalesce(excluded.${name}, ${name})`).join(', ')}`;

/** Adds the point's answers to those of its second. Its gauges, where it has them, replace that second's. */
export function addHistory(db: Database, runId: number, target: string, point: HistoryPoint): void {
  db.run(
    ADD,
    ...[runId, target, Math.floor(point.atMs / 1000), ...VERDICTS.map((verdict) => point.verdicts[verdict])],
    ...[point.latencyMs, point.allowedRate, point.learnedLimit, point.queued, point.done],
  );
}

/**
 * Changes the verdict of one answer at `atMs`, or with null takes it out. Where its second has none, as in a fleet's
 * history or that of Andante 0.1, the next one is taken, or else the last.
 */
export function relabelHistory(
  db: Database,
  runId: number,
  target: string,
  atMs: number,
  from: Verdict,
  to: Verdict | null,
): void {
  const having = `SELECT second ${OF_TARGET} AND ${columnOf(from)} > 0`;
  const gain = to === null ? '' : `, ${columnOf(to)} = ${columnOf(to)} + 1`;
  db.run(
    `UPDATE history SET ${columnOf(from)} = ${columnOf(from)} - 1${gain} WHERE run_id = ?1 AND target = ?2 AND second = coalesce(
      (${having} AND second >= coalesce(${HOLDING_ROW}, ?3) ORDER BY second LIMIT 1), (${having} ORDER BY second DESC LIMIT 1))`,
    ...[runId, target, Math.floor(atMs / 1000)],
  );
}

/** False if it has left some for another call. */
export function thinHistory(db: Database, runId: number, nowMs: number): boolean {
  const firstSecond = `(SELECT min(second) FROM history WHERE run_id = ${runId} AND target = '${WHOLE_RUN}')`;
  for (const [index, { seconds, afterSeconds }] of THINNING.entries()) {
    const ofRun = seconds > LONGEST_FOR_ANY_RUN ? `AND run_id = ${runId} AND second >= ${firstSecond}` : '';
    const old = `FROM history INDEXED BY history_by_age WHERE seconds = ${THINNING[index - 1]?.seconds ?? 1} AND second < ? ${ofRun}`;
    const slotOf = (second: number): number => Math.floor(second / seconds) * seconds;
    const due = slotOf(nowMs / 1000 - afterSeconds);
    const selectExcess = `SELECT second ${old} ORDER BY second LIMIT 1 OFFSET ${ROWS_PER_THINNING}`;
    const excess = db.get<{ second: number }>(selectExcess, due);
    const before = excess ? slotOf(excess.second) + seconds : due;
    db.run(
      `INSERT OR REPLACE INTO history SELECT run_id, target, second / ${seconds} * ${seconds} AS slot,
       ${seconds}, ${MERGED} ${old} GROUP BY run_id, target, slot`,
      before,
    );
    db.run(`DELETE ${old}`, before);
    if (excess) return false;
  }
  return true;
}

/** Evenly spaced points, at most about `maxPoints`, with zeros where nothing happened. */
export function readHistory(
  db: Database,
  runId: number,
  target: string,
  range: { lastMs: number | null; maxPoints: number },
): HistoryPoint[] {
  const edge = (order: string): { second: number; seconds: number } | undefined =>
    db.get(`SELECT second, seconds ${OF_TARGET} ORDER BY second ${order} LIMIT 1`, runId, WHOLE_RUN);
  const [first, newest] = [edge('ASC')?.second, edge('DESC')];
  if (first === undefined || newest === undefined) return [];
  // A second that is still filling would draw as a dip.
  const isFilling =
    newest.second === Math.floor(Date.now() / 1000) &&
    db.get('SELECT 1 FROM runs WHERE id = ? AND end_reason IS NULL', runId) !== undefined;
  const last = newest.second + newest.seconds - (isFilling ? 2 : 1);
  const from = Math.max(first, range.lastMs === null ? 0 : last + 1 - Math.round(range.lastMs / 1000));
  const where = 'FROM history WHERE run_id = ? AND target = ? AND second >= ?';
  const coarsest = db.get<{ seconds: number }>(`SELECT seconds ${where} ORDER BY second LIMIT 1`, runId, target, from);
  const wanted = Math.max(coarsest?.seconds ?? 1, (last - from) / range.maxPoints);
  const step = STEPS_SECONDS.find((seconds) => seconds >= wanted) ?? Math.ceil(wanted);
  const start = Math.floor(from / step) * step;
  const rows = db.all<Record<string, number | null>>(
    `SELECT second / ${step} * ${step} AS slot, ${MERGED} ${where} AND second <= ? GROUP BY slot`,
    ...[runId, target, start, last],
  );
  const bySlot = new Map(rows.map((row) => [row.slot, row]));
  const points: HistoryPoint[] = [];
  for (let slot = start; slot <= last; slot += step) {
    const row = bySlot.get(slot);
    const before = points.at(-1);
    const gauges = row ?? before;
    const verdicts = noVerdicts();
    for (const [index, verdict] of VERDICTS.entries()) verdicts[verdict] = row?.[COUNT_COLUMNS[index] as string] ?? 0;
    points.push({
      atMs: slot * 1000,
      seconds: Math.min(slot + step, last + 1) - Math.max(slot, first),
      verdicts,
      latencyMs: row?.latencyMs ?? null,
      allowedRate: gauges?.allowedRate ?? null,
      learnedLimit: gauges?.learnedLimit ?? null,
      queued: row?.queued ?? before?.queued ?? null,
      done: row?.done ?? before?.done ?? null,
    });
  }
  return points;
}
