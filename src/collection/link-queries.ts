// What a collection says of the two ends of a link.
import type { CaptureRow, UrlRow } from '../protocol/rows.ts';
import { captureById, JOIN_DOM, SELECT_CAPTURES, URL_IN_SPELLINGS, urlSpellings } from './capture-index.ts';
import type { Database } from './database.ts';

/** Only the newest lists of URLs are asked why a URL has no capture. */
const ASKED_RUNS = 20;
const MAY_LINK = `verdict = 'redirect' OR verdict = 'ok' AND kind != 'robots' AND (dom_digest IS NOT NULL OR kind = 'sitemap'
  OR mime LIKE '%html%' OR mime LIKE '%xml' OR mime LIKE '%script' OR mime = 'text/css')`;

/** A refusal says nothing of the page, so the answer before it stands. */
const isTelling = (alias: string): string => `${alias}.verdict NOT IN ('throttled', 'challenge', 'blocked', 'suspect')`;

/** Each URL's newest answer, in one run or in any, as of now: what a crawl adds later is left out. */
export class LinkQueries {
  private readonly lastId: number;
  private readonly runIds: string;

  constructor(
    private readonly db: Database,
    private readonly run?: number,
  ) {
    this.lastId = db.lastId('captures');
    const sql = `SELECT id FROM runs WHERE EXISTS (SELECT 1 FROM urls WHERE run_id = runs.id) ORDER BY id DESC LIMIT ${ASKED_RUNS}`;
    this.runIds = JSON.stringify(run === undefined ? db.all<{ id: number }>(sql).map(({ id }) => id) : [run]);
  }

  /** The ids of the newest answers that may hold links or a redirect. */
  documentIds(): number[] {
    const sql = `SELECT c.id FROM captures c ${JOIN_DOM} WHERE ${this.counts('c')} AND (${MAY_LINK}) AND NOT EXISTS (
      SELECT 1 FROM captures n WHERE n.url = c.url AND n.time_ms >= c.time_ms AND (n.time_ms > c.time_ms OR n.id > c.id)
        AND ${this.counts('n')} AND ${isTelling('n')}) ORDER BY c.id`;
    return this.db.all<{ id: number }>(sql).map(({ id }) => id);
  }

  newest(url: string): CaptureRow | undefined {
    const isPlain = !/%7C|%5E/.test(url);
    return this.db.get(
      `${SELECT_CAPTURES} WHERE c.id = (SELECT id FROM captures n WHERE ${isPlain ? 'url = ?' : URL_IN_SPELLINGS}
        AND ${this.counts('n')} ORDER BY ${isTelling('n')} DESC, time_ms DESC, id DESC LIMIT 1)`,
      isPlain ? url : urlSpellings(this.db, url),
    );
  }

  /** A 304 stands for the status that it has confirmed. */
  statusOf({ status, payloadId }: CaptureRow): number {
    return (status === 304 && payloadId && captureById(this.db, payloadId)?.status) || status;
  }

  /** What the newest run that has met the URL made of it. */
  entry(url: string): (Pick<UrlRow, 'state' | 'reason'> & { run: number }) | undefined {
    const sql = `SELECT run_id AS run, state, reason FROM urls WHERE run_id IN (SELECT value FROM json_each(?))
      AND url = ? AND errand = '' ORDER BY run_id DESC LIMIT 1`;
    return this.db.get(sql, this.runIds, url);
  }

  hasAnswerIn(run: number, url: string): boolean {
    return this.db.get('SELECT 1 FROM captures WHERE url = ? AND +run_id = ? LIMIT 1', url, run) !== undefined;
  }

  private counts(alias: string): string {
    const inRun = this.run === undefined ? '' : ` AND +${alias}.run_id = ${this.run}`;
    return `+${alias}.id <= ${this.lastId} AND ${alias}.method = 'GET' AND ${alias}.kind != 'probe'${inRun}`;
  }
}
