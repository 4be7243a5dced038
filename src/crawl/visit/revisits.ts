import { type Original, originalOf } from '../../archive/revisit.ts';
import { SELECT_CAPTURES } from '../../collection/capture-index.ts';
import type { Collection } from '../../collection/collection.ts';
import { withResponse } from '../../collection/read-capture.ts';
import type { Lease } from '../../frontier/frontier.ts';
import { headerValue } from '../../protocol/headers.ts';
import type { CaptureRow } from '../../protocol/rows.ts';

/** What an earlier run saved for a URL. */
export interface Earlier {
  capture: CaptureRow;
  original: Original;
  /** Request headers, as name and value in turn, that ask for the body only if it has changed. */
  conditions: string[];
}

/** Finds the captures that a new run can ask conditionally about, and need not store again. */
export class Revisits {
  private readonly hasEarlier: boolean;

  constructor(
    private readonly collection: Collection,
    private readonly runId: number,
  ) {
    this.hasEarlier = collection.db.get('SELECT 1 FROM files WHERE run_id IS NOT ? LIMIT 1', runId) !== undefined;
  }

  /** Null unless the URL's last good capture is whole and can still be read. */
  async earlier({ url, kind }: Lease, country: string | null): Promise<Earlier | null> {
    if (!this.hasEarlier || kind === 'probe') return null;
    const { db, dir } = this.collection;
    const sql = `${SELECT_CAPTURES} WHERE url = ? AND verdict = 'ok' AND c.run_id IS NOT ? ORDER BY time_ms DESC, c.id DESC LIMIT 1`;
    const capture = db.get<CaptureRow>(sql, url, this.runId);
    if (!capture || capture.truncated) return null;
    return withResponse(dir, capture, async ({ head, payloadRecord, body }): Promise<Earlier | null> => {
      // Read through, so that a damaged original is fetched again and not referred to.
      for await (const _chunk of body);
      const condition = (name: string, validator: string): string[] => {
        const value = headerValue(head.headers, validator) ?? '';
        return /^[\x20-\x7e\x80-\xff]+$/.test(value) ? [name, value] : [];
      };
      const validators = [...condition('If-None-Match', 'etag'), ...condition('If-Modified-Since', 'last-modified')];
      // A site may serve each country its own page under one date, so a 304 would hide the very difference.
      const conditions = capture.country === country ? validators : [];
      return head.status === 200 ? { capture, original: originalOf(payloadRecord), conditions } : null;
    }).catch(() => null);
  }
}
