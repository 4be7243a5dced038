import { partOf } from '../../archive/rendering-records.ts';
import type { RevisitReference } from '../../archive/revisit.ts';
import type { SeekableFile } from '../../archive/seekable-file.ts';
import type { WarcProblem } from '../../archive/verify.ts';
import { scanWarc, type WarcRecord } from '../../archive/warc-reader.ts';
import { RANK } from '../../frontier/queue-rules.ts';
import type { Task } from '../../protocol/analysis.ts';
import { headerValue } from '../../protocol/headers.ts';
import type { Config } from '../../protocol/settings.ts';
import { configSchema } from '../../protocol/settings-schema.ts';
import { URL_KINDS } from '../../protocol/url.ts';
import { noVerdicts, VERDICTS } from '../../protocol/verdicts.ts';
import { createYielder } from '../../system/threads.ts';
import {
  findOriginal,
  goodPageSql,
  indexCapture,
  isFullResponse,
  JOIN_DOM,
  markOrphans,
  ORPHAN_REASON,
  URL_IN_SPELLINGS,
  urlSpellings,
} from '../capture-index.ts';
import type { Database } from '../database.ts';
import { readMeta, writeMeta } from '../meta.ts';
import { applyDomTitles, indexPart } from '../renderings.ts';
import { describeRecord, type FieldsRecord } from './describe-record.ts';

/** Builds capture rows from WARC files alone. Use it inside one transaction, and call `finish` last. */
export class WarcIndexer {
  captures = 0;
  private readonly yieldOrCancel: () => Promise<void>;
  private readonly requests: RequestMatcher;

  constructor(
    private readonly db: Database,
    task: Task,
    private readonly runs?: RunRestorer,
  ) {
    this.yieldOrCancel = createYielder(task);
    this.requests = new RequestMatcher(db);
  }

  async add(
    source: SeekableFile,
    file: { id: number; name: string },
    problems: WarcProblem[],
    onOffset: (offset: number) => void,
  ): Promise<void> {
    let run: number | null = null;
    let isOurs = false;
    for await (const scanned of scanWarc(source, 0, describeRecord)) {
      await this.yieldOrCancel();
      const { offset } = scanned;
      onOffset(offset);
      if (scanned.damage || scanned.length === null) {
        const message = scanned.damage?.message ?? 'several records share one gzip member; import the file instead';
        if (problems.at(-1)?.offset !== offset || problems.at(-1)?.file !== file.name)
          problems.push({ file: file.name, offset, message });
        continue;
      }
      const described = scanned.value;
      const location = { fileId: file.id, offset, length: scanned.length };
      if (described?.type === 'part') {
        indexPart(this.db, described.identity, location, described.dom);
      } else if (described?.type === 'capture') {
        const route = partOf(described.record);
        if (route) indexPart(this.db, route, location, described.capture);
        const id = indexCapture(this.db, { ...described.capture, run, location });
        this.requests.addCapture(described.record, id);
        if (described.reference)
          this.db.run('INSERT INTO orphans VALUES (?, ?)', id, JSON.stringify(described.reference));
        this.captures++;
      } else if (described?.type === 'request') {
        this.requests.addRequest(described.record, described.method, described.digest);
      } else if (described?.type === 'warcinfo') {
        isOurs = headerValue(described.fields, 'software')?.startsWith('Andante/') ?? false;
        run = isOurs ? (this.runs?.warcinfo(described, file.name) ?? null) : null;
        this.db.run('UPDATE files SET run_id = ? WHERE id = ?', run, file.id);
      } else if (described && isOurs) {
        this.applyMetadata(described);
        if (run !== null) this.runs?.verdict(described, run);
      }
    }
  }

  /** Joins each revisit to its original, which may have come later or in another file. Returns how many have none. */
  finish(): number {
    this.requests.finish();
    const orphans = this.linkRevisits();
    // Last, since a revisit takes its original's title and kind.
    this.requests.markKinds();
    applyDomTitles(this.db);
    return orphans;
  }

  private linkRevisits(): number {
    const { db } = this;
    if (!db.get('SELECT 1 FROM orphans LIMIT 1')) return 0;
    // Only now is a capture looked up by its digest, so crawls do not pay for this index.
    db.exec('CREATE INDEX captures_by_digest ON captures (digest) WHERE payload_id IS NULL');
    const orphans = db.each<{ id: number; reference: string }>(
      'SELECT capture_id AS id, reference FROM orphans WHERE 1',
    );
    for (const { id, reference } of orphans) this.linkToOriginal(id, JSON.parse(reference) as RevisitReference);
    db.exec('DROP INDEX captures_by_digest');
    markOrphans(db);
    return db.get<{ count: number }>('SELECT count(*) AS count FROM orphans')?.count ?? 0;
  }

  private linkToOriginal(id: number, reference: RevisitReference): void {
    const original = findOriginal(this.db, reference);
    if (!original) return;
    const { mime, title, digest, truncated, kind } = original;
    this.db.run(
      'UPDATE captures SET payload_id = ?, mime = ?, title = ?, digest = ?, truncated = ? WHERE id = ?',
      ...[original.id, mime, title, digest, truncated, id],
    );
    // Other tools match bodies across URLs, so the original of a good page can be an error page or a POST's answer.
    const { verdict, reason } =
      original.status < 300 && isFullResponse(original) ? original : { verdict: 'ok', reason: null };
    const isOfPost = original.method !== 'GET';
    this.db.run(
      'UPDATE captures SET verdict = ?, reason = ?, kind = coalesce(?, kind) WHERE id = ? AND reason = ?',
      ...[verdict, reason, isOfPost ? null : kind, id, ORPHAN_REASON],
    );
    this.db.run('DELETE FROM orphans WHERE capture_id = ?', id);
  }

  /** The crawl knew more than one response shows, such as the user's rules and the pages around it. */
  private applyMetadata({ record, fields }: FieldsRecord): void {
    const recordId = record.field('warc-refers-to') ?? '';
    const field = (name: string): string | null => headerValue(fields, name) ?? null;
    const verdict = VERDICTS.find((name) => name === field('verdict'));
    if (!verdict) return;
    this.db.run(
      `UPDATE captures SET verdict = ?, reason = ?, kind = coalesce(?, kind), target = coalesce(?, target),
         latency_ms = coalesce(?, latency_ms), exit = coalesce(?, exit), country = coalesce(?, country)
       WHERE id = coalesce((SELECT capture_id FROM record_ids WHERE record_id = ?),
         (SELECT max(id) FROM captures WHERE ${URL_IN_SPELLINGS} AND time_ms = ?))`,
      ...[verdict, field('reason'), URL_KINDS.find((kind) => kind === field('kind')) ?? null, field('target')],
      ...[field('latency-ms') === null ? null : Number(field('latency-ms')) || 0, field('exit'), field('exit-country')],
      // A capture from a file that was imported earlier is known only by its URL and time.
      ...[recordId, urlSpellings(this.db, record.url), record.timeMs],
    );
  }
}

const idOf = (record: WarcRecord): string => record.field('warc-record-id') ?? '';

/**
 * Pairs requests with captures while files are indexed, to find the captures that do not answer a GET. Either record
 * may come first, and either may name the other. Two that name nothing are paired if they are neighbours with one URL.
 */
class RequestMatcher {
  private unpaired: WarcRecord | null = null;

  constructor(private readonly db: Database) {
    db.exec(`
      CREATE TEMP TABLE record_ids (record_id TEXT PRIMARY KEY, capture_id INTEGER, partner_id TEXT) WITHOUT ROWID;
      CREATE TEMP TABLE other_requests (record_id TEXT PRIMARY KEY, method TEXT, digest TEXT, partner_id TEXT) WITHOUT ROWID`);
  }

  addCapture(record: WarcRecord, captureId: number): void {
    const partnerId = this.partnerIdOf(record);
    this.db.run('INSERT OR REPLACE INTO record_ids VALUES (?, ?, ?)', idOf(record), captureId, partnerId);
  }

  addRequest(record: WarcRecord, method: string, digest: string | null): void {
    const partnerId = this.partnerIdOf(record);
    if (method !== 'GET')
      this.db.run('INSERT OR REPLACE INTO other_requests VALUES (?, ?, ?, ?)', idOf(record), method, digest, partnerId);
  }

  /** Marks the captures that answer another method. */
  finish(): void {
    this.db.run(
      `UPDATE captures SET method = asked.method, request_digest = asked.digest FROM (
         SELECT capture_id, method, digest FROM other_requests q JOIN record_ids r ON r.record_id = q.partner_id UNION
         SELECT capture_id, method, digest FROM record_ids r JOIN other_requests q ON q.record_id = r.partner_id
       ) AS asked WHERE id = capture_id`,
    );
  }

  /** Whatever its type, the answer to another method is no page. */
  markKinds(): void {
    this.db.run(`UPDATE captures SET kind = 'requisite' WHERE method != 'GET' AND kind != 'requisite'`);
    this.db.exec('DROP TABLE record_ids; DROP TABLE other_requests');
  }

  private partnerIdOf(record: WarcRecord): string | null {
    const [named, previous] = [record.field('warc-concurrent-to'), this.unpaired];
    const isPair = previous?.url === record.url && (previous.type === 'request') !== (record.type === 'request');
    this.unpaired = named === undefined && !isPair ? record : null;
    return named ?? (isPair ? idOf(previous) : null);
  }
}

function configOf({ fields }: FieldsRecord): Config {
  try {
    return configSchema.parse(JSON.parse(headerValue(fields, 'settings') ?? ''));
  } catch {
    // Settings from a newer Andante give way to the defaults.
    return {};
  }
}

const MAX_AWAITING_BROWSER = 256;

/** Brings back the runs that a database has lost, with their settings, seeds and figures. */
export class RunRestorer {
  private readonly restored = new Set<number>();

  /** `wasCrawled` says what the old index knew of each file. */
  constructor(
    private readonly db: Database,
    private readonly wasCrawled: (fileName: string) => boolean | undefined,
  ) {}

  /** Takes the warcinfo record of one of Andante's own files, and returns the run to index its captures under. */
  warcinfo(info: FieldsRecord, fileName: string): number | null {
    // An imported copy of another collection's file has run numbers that mean nothing here.
    const looksCrawled = !fileName.startsWith('imported-') || info.record.field('warc-filename') === fileName;
    const id = Number(headerValue(info.fields, 'run'));
    if (!(this.wasCrawled(fileName) ?? looksCrawled) || !Number.isSafeInteger(id) || id < 1) return null;
    // Nor do those of another collection's file that was put in this folder.
    const [ownId, fileId] = [readMeta(this.db, 'id'), headerValue(info.fields, 'collection-id')];
    if (fileId && ownId && fileId !== ownId) return null;
    if (fileId && !ownId) writeMeta(this.db, 'id', fileId);
    const config = JSON.stringify(configOf(info));
    const sql = `INSERT OR IGNORE INTO runs (id, started_at_ms, end_reason, config, rules_version) VALUES (?, ?, 'stopped', ?, ?)`;
    const rulesVersion = Number(headerValue(info.fields, 'rules-version')) || 1;
    if (this.db.run(sql, id, info.record.timeMs, config, rulesVersion).changes > 0) this.restored.add(id);
    else if (this.restored.has(id)) this.db.run('UPDATE runs SET config = ? WHERE id = ?', config, id);
    return id;
  }

  /** What was fetched is queued to be read again from the archive, so that resuming finds the rest of the queue. */
  verdict({ record, fields }: FieldsRecord, run: number): void {
    const field = (name: string): string => headerValue(fields, name) ?? '';
    const [kind, depth] = [field('kind'), Number(field('depth')) || 0];
    if (!this.restored.has(run) || field('method') || !['page', 'requisite', 'sitemap'].includes(kind)) return;
    const isFetched = ['ok', 'redirect'].includes(field('verdict'));
    const rank = isFetched || kind !== 'page' ? RANK.completing : RANK.page;
    this.db.run(
      `INSERT INTO urls (run_id, url, errand, target, kind, state, rank, position, depth, hops, referrer_id, is_seed, reread)
       VALUES (?, ?, '', ?, ?, 'queued', ?, ?, ?, 0, (SELECT id FROM urls WHERE run_id = ? AND url = ?), ?, ?)
       ON CONFLICT DO UPDATE SET reread = excluded.reread, rank = excluded.rank`,
      ...[run, record.url, field('target'), kind, rank, depth, depth],
      ...[run, field('referrer'), Number(kind === 'page' && depth === 0), Number(isFetched)],
    );
  }

  finish(): void {
    const verdicts = Object.keys(noVerdicts()).map((verdict) => `'${verdict}', sum(verdict = '${verdict}')`);
    this.db.exec(`INSERT OR IGNORE INTO tallies SELECT run_id, target, json_object('verdicts', json_object(${verdicts.join(', ')}),
      'saved', count(DISTINCT url) FILTER (WHERE kind = 'page' AND verdict = 'ok'),
      'savedMedia', count(DISTINCT url) FILTER (WHERE kind = 'page' AND verdict = 'ok'
        AND substr(mime, 1, instr(mime, '/')) IN ('image/', 'audio/', 'video/', 'font/')),
      'bytes', sum(bytes), 'pagesTried', sum(kind = 'page' AND verdict = 'ok'))
      FROM captures WHERE run_id IS NOT NULL GROUP BY run_id, target`);
    const sql = `UPDATE urls SET state = 'done', reread = 0 WHERE run_id = ? AND run_id < (SELECT max(id) FROM runs)`;
    // The last pages that a run fetched may still have been waiting for the browser.
    const unrendered = `UPDATE urls SET reread = 0 WHERE run_id = ?1 AND state = 'queued' AND errand = '' AND url IN (
        SELECT url FROM (SELECT url, part_id FROM captures c ${JOIN_DOM} WHERE run_id = ?1 AND ${goodPageSql()}
          AND mime LIKE '%html%' ORDER BY time_ms DESC LIMIT ${MAX_AWAITING_BROWSER}) GROUP BY url HAVING max(part_id) IS NULL)
      AND EXISTS (SELECT 1 FROM runs, json_tree(config) t WHERE runs.id = ?1 AND t.key = 'render' AND t.value != 'never')`;
    for (const run of this.restored) for (const update of [sql, unrendered]) this.db.run(update, run);
  }
}
