import { captureById, capturesOf, SELECT_CAPTURES } from '../archive/capture-index.ts';
import { withResponse } from '../archive/stored-response.ts';
import { countMatching, listTraps, listUrls } from '../frontier/frontier-queries.ts';
import { decodeText } from '../inspect/charset.ts';
import { inspect } from '../inspect/inspect.ts';
import { ruleProblem } from '../inspect/rules.ts';
import { messageOf, UsageError } from '../protocol/errors.ts';
import type { Handlers, Input, Output, querySchemas, RawRequest } from '../protocol/requests.ts';
import type { CaptureRow, RuleTrial } from '../protocol/views.ts';
import { headerValue } from '../protocol/words.ts';
import { resolveSettings } from '../settings/resolve.ts';
import type { Collection } from '../store/collection.ts';
import type { SqlValue } from '../store/database.ts';
import { readHistory, WHOLE_RUN } from '../store/history.ts';
import { lastRun, listDecisions } from '../store/runs.ts';
import { resolveCaptures, withoutFragment } from './choose-capture.ts';
import { inspectStored } from './inspect-stored.ts';
import { readDecoded } from './read-body.ts';

const MAX_REPLAY_BYTES = 512 * 1024 * 1024;
const MAX_SOURCE_BYTES = 512 * 1024;
const TRIAL_CAPTURES = 100;
const TEXT_TYPE = /^text\/|json|xml|javascript/;

export interface QueryCall {
  dir: string;
  request: RawRequest;
}

function listCaptures({ db }: Collection, filter: Input<'captures'>): Output<'captures'> {
  const clauses = ['1'];
  const values: SqlValue[] = [];
  const where = (clause: string, ...more: SqlValue[]): void => {
    clauses.push(clause);
    values.push(...more);
  };
  if (filter.target !== null) where('target = ?', filter.target);
  if (filter.pagesOnly) where(`kind = 'page'`);
  if (filter.verdicts.length > 0) where('verdict IN (SELECT value FROM json_each(?))', JSON.stringify(filter.verdicts));
  if (filter.verdicts.length > 0 && !filter.verdicts.includes('ok')) where(`verdict != 'ok'`);
  if (filter.search) where(`instr(lower(url || ' ' || coalesce(title, '')), lower(?)) > 0`, filter.search);
  const sql = clauses.join(' AND ');
  return {
    total: db.get<{ total: number }>(`SELECT count(*) AS total FROM captures WHERE ${sql}`, ...values)?.total ?? 0,
    rows: db.all(
      `${SELECT_CAPTURES} WHERE ${sql} ORDER BY c.id DESC LIMIT ? OFFSET ?`,
      ...values,
      filter.limit,
      filter.offset,
    ),
  };
}

async function describeCapture(collection: Collection, id: number): Promise<Output<'capture'>> {
  const capture = captureById(collection.db, id);
  if (!capture) throw new UsageError('That capture is no longer in the collection.');
  const head = await withResponse(collection.dir, capture, async ({ headBytes }) => headBytes.toString('latin1'));
  const source = TEXT_TYPE.test(capture.mime)
    ? await readDecoded(collection.dir, capture, MAX_SOURCE_BYTES).then(
        ({ bytes, headers, isCut }) => decodeText(bytes, headerValue(headers, 'content-type')) + (isCut ? '\n…' : ''),
        (error: unknown) => `This body cannot be read: ${messageOf(error)}`,
      )
    : null;
  return { capture, head, source, timeline: capturesOf(collection.db, capture.url).slice(-200) };
}

async function tryRules(collection: Collection, { target, rules }: Input<'tryRules'>): Promise<RuleTrial[]> {
  for (const rule of rules) {
    const problem = await ruleProblem(rule);
    if (problem) throw new UsageError(problem);
  }
  const settings = resolveSettings({ ...lastRun(collection.db)?.config, targets: { [target]: { rules } } });
  const sql = `${SELECT_CAPTURES} WHERE target = ? AND kind = 'page' AND mime LIKE '%html%' AND status BETWEEN 200 AND 299
    ORDER BY c.id DESC LIMIT ${TRIAL_CAPTURES}`;
  const trials: RuleTrial[] = [];
  for (const capture of collection.db.all<CaptureRow>(sql, target)) {
    const { verdict, reason } = (await inspectStored(collection.dir, capture, capture, settings, inspect)).inspection;
    trials.push({ capture, verdict, reason });
  }
  return trials;
}

async function replay(collection: Collection, { url, timeMs, captureId }: Input<'replay'>): Promise<Output<'replay'>> {
  const named = captureId === null ? undefined : captureById(collection.db, captureId);
  const chain =
    named && named.verdict !== 'redirect' ? [named] : await resolveCaptures(collection, withoutFragment(url), timeMs);
  if (chain === 'loop') throw new Error('The archived redirects for this address only lead back to it.');
  const [capture] = chain;
  if (!capture) return null;
  const { headers, bytes } = await readDecoded(collection.dir, capture, MAX_REPLAY_BYTES);
  return { capture, headers, body: new Uint8Array(bytes) };
}

export function queryHandlers(collection: Collection): Handlers<typeof querySchemas> {
  const { db } = collection;
  const runId = (): number => db.get<{ id: number | null }>('SELECT max(id) AS id FROM runs')?.id ?? 0;
  return {
    history: ({ target, ...range }) => readHistory(db, runId(), target ?? WHOLE_RUN, range),
    decisions: ({ target, limit }) => listDecisions(db, runId(), target, limit),
    urls: (filter) => ({
      total: countMatching(db, runId(), filter),
      rows: listUrls(db, runId(), filter, filter.offset, filter.limit),
    }),
    traps: () => listTraps(db, runId()),
    robots: ({ target }) =>
      db
        .all<{ origin: string; status: number | null; body: string }>(
          'SELECT origin, status, body FROM robots WHERE run_id = ? AND target = ? LIMIT 20',
          ...[runId(), target],
        )
        .map(({ origin, status, body }) => ({ origin, status, text: Buffer.from(body, 'latin1').toString('utf8') })),
    captures: (filter) => listCaptures(collection, filter),
    capture: ({ id }) => describeCapture(collection, id),
    tryRules: (input) => tryRules(collection, input),
    replay: (input) => replay(collection, input),
  };
}
