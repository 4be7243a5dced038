import { RANK } from '../../frontier/queue-rules.ts';
import { headerValue } from '../../protocol/headers.ts';
import { type Config, configSchema } from '../../protocol/settings.ts';
import { noVerdicts } from '../../protocol/verdicts.ts';
import type { Database } from '../database.ts';
import { readMeta, writeMeta } from '../meta.ts';
import type { FieldsRecord } from './describe-record.ts';
import type { RunListener } from './index-warc.ts';

function configOf({ fields }: FieldsRecord): Config {
  try {
    return configSchema.parse(JSON.parse(headerValue(fields, 'settings') ?? ''));
  } catch {
    // Settings from a newer Andante give way to the defaults.
    return {};
  }
}

/** Brings back the runs that a database has lost, with their settings, seeds and figures. */
export class RunRestorer implements RunListener {
  private readonly restored = new Set<number>();

  /** `wasCrawled` says what the old index knew of each file. */
  constructor(
    private readonly db: Database,
    private readonly wasCrawled: (fileName: string) => boolean | undefined,
  ) {}

  warcinfo(note: FieldsRecord, fileName: string): number | null {
    // An imported copy of another collection's file has run numbers that mean nothing here.
    const looksCrawled = !fileName.startsWith('imported-') || note.record.field('warc-filename') === fileName;
    const id = Number(headerValue(note.fields, 'run'));
    if (!(this.wasCrawled(fileName) ?? looksCrawled) || !Number.isSafeInteger(id) || id < 1) return null;
    // Nor do those of another collection's file that was put in this folder.
    const [ownId, fileId] = [readMeta(this.db, 'id'), headerValue(note.fields, 'collection-id')];
    if (fileId && ownId && fileId !== ownId) return null;
    if (fileId && !ownId) writeMeta(this.db, 'id', fileId);
    const config = JSON.stringify(configOf(note));
    const sql = `INSERT OR IGNORE INTO runs (id, started_at_ms, end_reason, config) VALUES (?, ?, 'stopped', ?)`;
    if (this.db.run(sql, id, note.record.timeMs, config).changes > 0) this.restored.add(id);
    else if (this.restored.has(id)) this.db.run('UPDATE runs SET config = ? WHERE id = ?', config, id);
    return id;
  }

  /** What was fetched is queued to be read again from the archive, so that resuming finds the rest of the queue. */
  verdict({ record, fields }: FieldsRecord, run: number): void {
    const field = (name: string): string => headerValue(fields, name) ?? '';
    const [kind, depth] = [field('kind'), Number(field('depth')) || 0];
    if (!this.restored.has(run) || !['page', 'requisite', 'sitemap'].includes(kind)) return;
    const isFetched = ['ok', 'redirect'].includes(field('verdict'));
    this.db.run(
      `INSERT INTO urls (run_id, url, errand, target, kind, state, rank, position, depth, hops, referrer_id, is_seed, reread)
       VALUES (?, ?, '', ?, ?, 'queued', ?, ?, ?, 0, (SELECT id FROM urls WHERE run_id = ? AND url = ?), ?, ?)
       ON CONFLICT DO UPDATE SET reread = excluded.reread, rank = excluded.rank`,
      ...[
        run,
        record.url,
        field('target'),
        kind,
        isFetched || kind !== 'page' ? RANK.completing : RANK.page,
        depth,
        depth,
      ],
      ...[run, field('referrer'), Number(kind === 'page' && depth === 0), Number(isFetched)],
    );
  }

  finish(): void {
    const verdicts = Object.keys(noVerdicts()).map((verdict) => `'${verdict}', sum(verdict = '${verdict}')`);
    this.db.exec(`INSERT OR IGNORE INTO tallies SELECT run_id, target, json_object('verdicts', json_object(${verdicts.join(', ')}),
      'saved', sum(kind = 'page' AND verdict = 'ok'), 'bytes', sum(bytes), 'pagesTried', sum(kind = 'page' AND verdict = 'ok'))
      FROM captures WHERE run_id IS NOT NULL GROUP BY run_id, target`);
    const sql = `UPDATE urls SET state = 'done', reread = 0 WHERE run_id = ? AND run_id < (SELECT max(id) FROM runs)`;
    for (const run of this.restored) this.db.run(sql, run);
  }
}
