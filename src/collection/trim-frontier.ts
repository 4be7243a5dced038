import type { Database } from './database.ts';

const STAND_INS = `('login-wall', 'soft-404', 'holding-page', 'blank')`;
const captured = (where: string): string => `EXISTS (SELECT 1 FROM captures c WHERE c.url = u.url AND ${where})`;
/** Bounded by time, so that the index finds it among a thousand runs' captures of the URL. */
const capturedIn = (run: string): string =>
  captured(`c.time_ms >= (SELECT started_at_ms FROM runs WHERE id = ${run}) AND c.run_id = ${run}`);

/**
 * Deletes the rows of an old run's frontier that its captures and the next run's frontier repeat. What stays is what
 * comparing runs needs: a saved page that this run passed over, one that the next run lacks, a stand-in, and the pages
 * that led to these. The run's counts stay as they were.
 */
export function trimFrontier(db: Database, run: number): void {
  const isKept = `u.kind != 'requisite' AND u.errand = '' AND (u.flag IN ${STAND_INS}
    OR (u.reason LIKE 'Redirects to %' AND EXISTS (SELECT 1 FROM urls WHERE run_id = ?1 AND flag IN ${STAND_INS}))
    OR iif(${capturedIn('?1')},
      NOT EXISTS (SELECT 1 FROM urls n WHERE n.run_id = ?1 + 1 AND n.url = u.url),
      ${captured(`c.verdict = 'ok'`)}))`;
  db.transaction(() => {
    db.run(
      `UPDATE tallies SET tally = json_insert(tally, '$.disallowed', (SELECT count(*) FROM urls u WHERE u.run_id = ?1
         AND u.state = 'skipped' AND u.target = tallies.target AND u.reason LIKE 'robots.txt says%')) WHERE run_id = ?1`,
      run,
    );
    db.exec(`CREATE TEMP TABLE old_counts AS SELECT * FROM url_counts WHERE run_id = ${run} AND count > 0;
      CREATE TEMP TABLE old_totals AS SELECT * FROM url_totals WHERE run_id = ${run} AND count > 0`);
    db.run(
      `WITH RECURSIVE kept(id, referrer_id) AS (SELECT id, referrer_id FROM urls u WHERE u.run_id = ?1 AND ${isKept}
         UNION SELECT u.id, u.referrer_id FROM urls u JOIN kept ON u.id = kept.referrer_id)
       DELETE FROM urls WHERE run_id = ?1 AND id NOT IN (SELECT id FROM kept)`,
      run,
    );
    for (const table of ['url_counts', 'url_totals', 'families', 'family_counts', 'traps', 'seed_origins', 'sweeps'])
      db.run(`DELETE FROM ${table} WHERE run_id = ?`, run);
    db.exec(`INSERT INTO url_counts SELECT * FROM old_counts; DROP TABLE old_counts;
      INSERT INTO url_totals SELECT * FROM old_totals; DROP TABLE old_totals`);
  });
}
