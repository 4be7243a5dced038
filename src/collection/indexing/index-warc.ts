import type { RevisitReference } from '../../archive/revisit.ts';
import type { SeekableFile } from '../../archive/seekable-file.ts';
import type { WarcProblem } from '../../archive/verify.ts';
import { scanWarc } from '../../archive/warc-reader.ts';
import type { Task } from '../../protocol/analysis.ts';
import { headerValue } from '../../protocol/headers.ts';
import { URL_KINDS } from '../../protocol/url.ts';
import { VERDICTS } from '../../protocol/verdicts.ts';
import { createYielder } from '../../system/threads.ts';
import { indexCapture, isFullResponse, URL_IN_SPELLINGS, urlSpellings } from '../capture-index.ts';
import type { Database } from '../database.ts';
import { findOriginal, markOrphans, ORPHAN_REASON } from '../revisits.ts';
import { describeRecord, type FieldsRecord } from './describe-record.ts';
import { RequestMatcher } from './request-matcher.ts';

/** Is given the warcinfo and metadata records of Andante's own files, which describe their runs. */
export interface RunListener {
  /** Returns the run to index the file's captures under. */
  warcinfo(note: FieldsRecord, fileName: string): number | null;
  verdict(note: FieldsRecord, run: number): void;
}

/** Builds capture rows from WARC files alone. Use it inside one transaction, and call `finish` last. */
export class WarcIndexer {
  captures = 0;
  private readonly yieldOrCancel: () => Promise<void>;
  private readonly requests: RequestMatcher;

  constructor(
    private readonly db: Database,
    task: Task,
    private readonly runs?: RunListener,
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
      if (described?.type === 'capture') {
        const id = indexCapture(this.db, {
          ...described.capture,
          run,
          location: { fileId: file.id, offset, length: scanned.length },
        });
        this.requests.addCapture(described.record, id);
        if (described.reference)
          this.db.run('INSERT INTO orphans VALUES (?, ?)', id, JSON.stringify(described.reference));
        this.captures++;
      } else if (described?.type === 'request') {
        this.requests.addRequest(described.record, described.method);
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
    const { db } = this;
    this.requests.finish();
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
    this.db.run(
      'UPDATE captures SET verdict = ?, reason = ?, kind = ? WHERE id = ? AND reason = ?',
      ...[verdict, reason, kind, id, ORPHAN_REASON],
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
       WHERE id = coalesce(?, (SELECT max(id) FROM captures WHERE ${URL_IN_SPELLINGS} AND time_ms = ?))`,
      ...[verdict, field('reason'), URL_KINDS.find((kind) => kind === field('kind')) ?? null, field('target')],
      ...[field('latency-ms') === null ? null : Number(field('latency-ms')) || 0, field('exit'), field('exit-country')],
      // A capture from a file that was imported earlier is known only by its URL and time.
      ...[this.requests.captureIdOf(recordId), urlSpellings(this.db, record.url), record.timeMs],
    );
  }
}
