// What gains rows by the hour stays bounded over a long crawl, in virtual time.
import { expect, onTestFinished, test } from 'vitest';
import { ConductQueries, runEvents } from '../../src/collection/conduct-queries.ts';
import { Database } from '../../src/collection/database.ts';
import { readHistory, WHOLE_RUN } from '../../src/collection/history.ts';
import { listDecisions, saveDecision } from '../../src/collection/runs.ts';
import { migrate } from '../../src/collection/schema.ts';
import { HistoryRecorder } from '../../src/crawl/history-recorder.ts';
import { totalOf } from '../../src/protocol/verdicts.ts';
import type { Decision } from '../../src/protocol/views.ts';

const [START_MS, MINUTE_MS, DAY_MS] = [Date.UTC(2026, 0, 1), 60_000, 86_400_000];

function newDatabase() {
  const db = new Database(':memory:');
  onTestFinished(() => db.close());
  migrate(db);
  return db;
}

const rowsIn = (db: Database, from: string) => db.get<{ count: number }>(`SELECT count(*) AS count FROM ${from}`).count;
const answersIn = (db: Database, run: number) =>
  readHistory(db, run, WHOLE_RUN, { lastMs: null, maxPoints: 150 }).map(({ verdicts }) => totalOf(verdicts));
const sum = (counts: number[]) => counts.reduce((total, count) => total + count);

test('the decision log keeps its first and its newest lines, and the report its counts', () => {
  const db = newDatabase();
  const log = (minute: number, target: string | null, kind: Decision['kind'], text: string) =>
    saveDecision(db, 1, { atMs: minute * MINUTE_MS, target, kind, text, rate: null, limit: null });
  for (let minute = 0; minute < 2000; minute++) {
    log(minute, 'a.test', 'cut', 'Cut.');
    log(minute, 'b.test', 'hold', minute % 2 ? 'Holding for its Retry-After.' : 'Holding.');
    log(minute, 'b.test', 'user', minute === 1000 ? 'You set ignoreRobots to true.' : 'You set the ceiling.');
    log(minute, null, 'warning', minute === 1000 ? 'Paused. The disk is full.' : 'A warning.');
    log(minute, null, 'exit', 'An exit is down.');
  }
  expect(rowsIn(db, 'decisions')).toBeLessThan(5 * 400);
  const [a, b] = ['a.test', 'b.test'].map((target) => new ConductQueries(db, 1, target));
  expect([a.slowdowns(), a.retryAfters(), a.hasSwitchedRobots()]).toEqual([2000, 0, false]);
  expect([b.slowdowns(), b.retryAfters(), b.hasSwitchedRobots()]).toEqual([0, 1000, true]);
  const minutes = (events: { atMs: number }[]) => events.map(({ atMs }) => atMs / MINUTE_MS);
  expect(minutes(a.events(['cut'], 100))).toEqual(Array.from({ length: 100 }, (_, at) => at));
  expect(minutes(listDecisions(db, 1, 'a.test', 200))).toEqual(Array.from({ length: 200 }, (_, at) => 1999 - at));
  expect(minutes(runEvents(db, 1, 100))).toEqual([1000]);
});

test("the history of eight weeks is little longer than that of two, and an earlier run's stays as it was", () => {
  const db = newDatabase();
  const crawl = (run: number, fromMs: number, toMs: number) => {
    const recorder = new HistoryRecorder(db, run);
    for (let atMs = fromMs; atMs < toMs; atMs += 15 * MINUTE_MS) {
      recorder.countAnswer('a.test', atMs, 'ok', 20);
      if (atMs % (DAY_MS / 4) !== 0) continue;
      recorder.sample(atMs, {}, () => ({}));
      recorder.save();
    }
    recorder.save();
    return rowsIn(db, `history WHERE run_id = ${run} AND target = 'a.test'`);
  };
  crawl(1, START_MS - DAY_MS / 4, START_MS);
  const afterTwoWeeks = crawl(2, START_MS, START_MS + 14 * DAY_MS);
  expect(crawl(2, START_MS + 14 * DAY_MS, START_MS + 56 * DAY_MS)).toBeLessThan(afterTwoWeeks * 1.4);
  expect(sum(answersIn(db, 2))).toBe(56 * 96);
  expect(answersIn(db, 2).length).toBeGreaterThan(50);
  expect(answersIn(db, 1).filter(Boolean)).toHaveLength(24);
});

test('what a long stop has made due is thinned in parts, and loses no answer', () => {
  const db = newDatabase();
  const recorder = new HistoryRecorder(db, 1);
  for (let second = 0; second < 11_000; second++) recorder.countAnswer('a.test', START_MS + second * 1000, 'ok', 20);
  const rowsAfterTick = (tick: number) => {
    recorder.sample(START_MS + 30 * DAY_MS + tick * 1000, {}, () => ({}));
    db.transaction(() => recorder.save());
    return rowsIn(db, 'history');
  };
  expect(rowsAfterTick(0)).toBeGreaterThan(2000);
  expect(rowsAfterTick(1)).toBeLessThan(10);
  expect(sum(answersIn(db, 1))).toBe(11_000);
});
