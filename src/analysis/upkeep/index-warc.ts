import type { ByteSource } from '../../archive/byte-source.ts';
import { indexCapture, type NewCapture } from '../../archive/capture-index.ts';
import { dateOf, findOriginal, type Reference, referenceOf } from '../../archive/revisit.ts';
import { parseResponse, readUpTo } from '../../archive/stored-response.ts';
import type { Problem } from '../../archive/verify.ts';
import { scanWarc, type WarcRecord } from '../../archive/warc-reader.ts';
import { parseFields } from '../../fetch/http-head.ts';
import { inspect } from '../../inspect/inspect.ts';
import { bytesToInspect, inspectJob } from '../../inspect/job.ts';
import type { Task } from '../../protocol/analysis.ts';
import { defaultSettings } from '../../protocol/settings.ts';
import { type HeaderList, headerValue, URL_KINDS, type UrlKind, VERDICTS } from '../../protocol/words.ts';
import type { Database } from '../../store/database.ts';
import { pacer } from './pacer.ts';

const MAX_FIELDS_BYTES = 4 * 1024 * 1024;
const ORPHAN_REASON = 'A revisit record whose original is not in this collection';
const SETTINGS = defaultSettings();

type Found =
  | { type: 'capture'; recordId: string; capture: Omit<NewCapture, 'location' | 'run'>; reference: Reference | null }
  | { type: 'warcinfo' | 'metadata'; refersTo: string; timeMs: number; fields: HeaderList }
  | null;

function guessKind(url: URL, mime: string): UrlKind {
  if (url.pathname === '/robots.txt') return 'robots';
  return /html|pdf/.test(mime) ? 'page' : 'requisite';
}

async function describe(record: WarcRecord): Promise<Found> {
  const { type } = record;
  if (type === 'warcinfo' || type === 'metadata') {
    const text = (await readUpTo(record.block(), MAX_FIELDS_BYTES)).bytes.toString('utf8');
    return {
      type,
      refersTo: record.field('warc-refers-to') ?? '',
      timeMs: dateOf(record),
      fields: parseFields(text.split('\n')),
    };
  }
  if (!['response', 'revisit', 'resource'].includes(type) || !/^https?:/i.test(record.url) || !URL.canParse(record.url))
    return null;
  const url = new URL(record.url);
  url.hash = '';
  const response = await parseResponse(record);
  if (!response && type !== 'revisit') return null;
  const { status, headers } = response?.head ?? { status: 200, headers: [] };
  const read = response && (await readUpTo(response.body, bytesToInspect(url.href, 'requisite', headers, SETTINGS)));
  const truncated = type === 'revisit' ? null : (record.field('warc-truncated') ?? null);
  const job = {
    url: url.href,
    kind: 'page',
    status,
    headers,
    body: read?.bytes ?? new Uint8Array(),
    partial: Boolean(read?.isCut || truncated),
  } as const;
  const { verdict, reason, problem, mime, title } = await inspect(inspectJob(job, url.hostname, SETTINGS));
  // A revisit of a redirect says all that matters in its own head.
  const reference = type === 'revisit' && verdict !== 'redirect' ? referenceOf(record) : null;
  const capture = {
    ...{
      url: url.href,
      target: url.hostname,
      kind: guessKind(url, mime),
      timeMs: dateOf(record),
      status,
      mime,
      title,
      truncated,
    },
    ...{ bytes: record.blockBytes - (type === 'resource' ? 0 : (response?.headBytes.length ?? 0)), latencyMs: null },
    ...{ digest: record.field('warc-payload-digest') ?? null, verdict, reason: reason ?? problem },
    ...(reference && ({ verdict: 'network-error', reason: ORPHAN_REASON, payloadId: 0 } as const)),
  };
  return { type: 'capture', recordId: record.field('warc-record-id') ?? '', capture, reference };
}

/** Builds capture rows from WARC files alone. Use it inside one transaction, and call `finish` last. */
export class WarcIndexer {
  captures = 0;
  private readonly pace: () => Promise<void>;

  /** `onRun` hears of each run that one of Andante's own files names, and says which run to index it under. */
  constructor(
    private readonly db: Database,
    task: Task,
    private readonly onRun: (warcinfo: HeaderList, timeMs: number) => number | null,
  ) {
    this.pace = pacer(task);
    db.exec('CREATE TEMP TABLE record_ids (record_id TEXT PRIMARY KEY, capture_id INTEGER) WITHOUT ROWID');
  }

  async add(
    source: ByteSource,
    file: { id: number; name: string },
    problems: Problem[],
    onOffset: (offset: number) => void,
  ): Promise<void> {
    let run: number | null = null;
    let isOurs = false;
    for await (const scanned of scanWarc(source, 0, describe)) {
      await this.pace();
      const { offset } = scanned;
      onOffset(offset);
      if (scanned.damage || scanned.length === null) {
        const message = scanned.damage?.message ?? 'several records share one gzip member; import the file instead';
        if (problems.at(-1)?.offset !== offset || problems.at(-1)?.file !== file.name)
          problems.push({ file: file.name, offset, message });
        continue;
      }
      const found = scanned.value;
      if (found?.type === 'capture') {
        const id = indexCapture(this.db, {
          ...found.capture,
          run,
          location: { fileId: file.id, offset, length: scanned.length },
        });
        this.db.run('INSERT OR REPLACE INTO record_ids VALUES (?, ?)', found.recordId, id);
        if (found.reference) this.db.run('INSERT INTO orphans VALUES (?, ?)', id, JSON.stringify(found.reference));
        this.captures++;
      } else if (found?.type === 'warcinfo') {
        isOurs = headerValue(found.fields, 'software')?.startsWith('Andante/') ?? false;
        run = isOurs ? this.onRun(found.fields, found.timeMs) : null;
        this.db.run('UPDATE files SET run_id = ? WHERE id = ?', run, file.id);
      } else if (found && isOurs) this.applyMetadata(found.refersTo, found.fields);
    }
  }

  /** Joins each revisit to its original, which may have come later or in another file. Returns how many have none. */
  finish(): number {
    const { db } = this;
    db.exec('DROP TABLE record_ids');
    if (!db.get('SELECT 1 FROM orphans LIMIT 1')) return 0;
    // Only now is a capture looked up by its digest, so crawls do not pay for this index.
    db.exec('CREATE INDEX captures_by_digest ON captures (digest) WHERE payload_id IS NULL');
    for (let afterId = 0, more = true; more; ) {
      const sql = 'SELECT capture_id AS id, reference FROM orphans WHERE capture_id > ? ORDER BY capture_id LIMIT 2000';
      const orphans = db.all<{ id: number; reference: string }>(sql, afterId);
      for (const { id, reference } of orphans) this.adopt(id, JSON.parse(reference) as Reference);
      afterId = orphans.at(-1)?.id ?? 0;
      more = orphans.length > 0;
    }
    db.exec('DROP INDEX captures_by_digest');
    return db.get<{ count: number }>('SELECT count(*) AS count FROM orphans')?.count ?? 0;
  }

  private adopt(id: number, reference: Reference): void {
    const original = findOriginal(this.db, reference);
    if (!original) return;
    const { verdict, reason, mime, title, digest, truncated, kind } = original;
    this.db.run(
      `UPDATE captures SET payload_id = ?, mime = ?, title = ?, digest = ?, truncated = ?, verdict = iif(reason = ?, ?, verdict),
         kind = iif(reason = ?, ?, kind), reason = iif(reason = ?, ?, reason) WHERE id = ?`,
      ...[
        original.id,
        mime,
        title,
        digest,
        truncated,
        ORPHAN_REASON,
        verdict,
        ORPHAN_REASON,
        kind,
        ORPHAN_REASON,
        reason,
        id,
      ],
    );
    this.db.run('DELETE FROM orphans WHERE capture_id = ?', id);
  }

  /** The crawl knew more than one response shows, such as the user's rules and the pages around it. */
  private applyMetadata(recordId: string, fields: HeaderList): void {
    const field = (name: string): string | null => headerValue(fields, name) ?? null;
    const verdict = VERDICTS.find((name) => name === field('verdict'));
    if (!verdict) return;
    this.db.run(
      `UPDATE captures SET verdict = ?, reason = ?, kind = coalesce(?, kind), target = coalesce(?, target),
         latency_ms = coalesce(?, latency_ms) WHERE id = (SELECT capture_id FROM record_ids WHERE record_id = ?)`,
      ...[verdict, field('reason'), URL_KINDS.find((kind) => kind === field('kind')) ?? null, field('target')],
      ...[field('latency-ms') === null ? null : Number(field('latency-ms')) || 0, recordId],
    );
  }
}
