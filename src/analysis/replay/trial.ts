// Replays one page in a browser that only the archive answers, and compares it with what the crawl saw.
import { PageLoad } from '../../browser/page-load.ts';
import type { Answer, PausedRequest, Tab } from '../../browser/tab.ts';
import type { Collection } from '../../collection/collection.ts';
import { readDecoded } from '../../collection/read-capture.ts';
import { readRendering, readRenderingNotes, renderingOf } from '../../collection/renderings.ts';
import { isCaptured } from '../../collection/replay-queries.ts';
import { visibleText } from '../../inspect/text.ts';
import { messageOf } from '../../protocol/errors.ts';
import { type BrowserResponse, browserResponse, preflightResponse } from '../../protocol/replay.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import type { Settings } from '../../protocol/settings.ts';
import { isValid } from '../../protocol/verdicts.ts';
import { answerFromArchive, matchRequest, withoutNoscript } from './answer.ts';

/** The share of its words that a page may lose. A page that was saved plainly has yet to be changed by its scripts. */
const TOLERATED_LOSS = { rendered: 0.1, plain: 0.5 };
const MIN_LOST_WORDS = 3;

export interface Trial {
  page: CaptureRow;
  /** What it asked for by GET, now or when it was crawled, that has no good capture. */
  missing: Set<string>;
  /** The URLs of its POSTs and the like that have no answer. */
  unanswered: Set<string>;
  nearMatches: number;
  /** How it differs from what the crawl saw, if it does. */
  difference: string | null;
}

const toAnswer = ({ status, headers, body }: BrowserResponse): Answer => ({
  status,
  headers: [...headers],
  body: Buffer.from(body ?? []),
});

/** Scripts that have no spaces count by the character. */
const wordsOf = (html: string): string[] =>
  visibleText(withoutNoscript(html)).match(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]|[\p{L}\p{N}]+/gu) ??
  [];

function textDifference(seen: string, replayed: string, tolerated: number): string | null {
  const left = new Map<string, number>();
  for (const word of wordsOf(replayed)) left.set(word, (left.get(word) ?? 0) + 1);
  const words = wordsOf(seen);
  let lost = 0;
  for (const word of words) {
    if (!left.get(word)) lost++;
    else left.set(word, (left.get(word) as number) - 1);
  }
  const share = lost / words.length;
  return lost >= MIN_LOST_WORDS && share > tolerated ? `${Math.round(share * 100)}% of its text is missing` : null;
}

/** A site's own "not found" is what the page got live, too. */
const isTrueAnswer = ({ verdict }: CaptureRow): boolean => isValid(verdict) || verdict === 'client-error';

export async function tryReplay(collection: Collection, tab: Tab, page: CaptureRow, limits: Settings): Promise<Trial> {
  const { db, dir } = collection;
  const trial: Trial = { page, missing: new Set(), unanswered: new Set(), nearMatches: 0, difference: null };
  const part = { timeMs: page.timeMs, captureId: null, pageId: page.id, as: 'part' } as const;
  const answer = async ({ url, method, headers, body }: PausedRequest): Promise<Answer | null> => {
    const asked = new Headers(headers.filter(([name]) => /^(origin|range|access-control-.*)$/i.test(name)));
    const preflight = preflightResponse(method, asked);
    if (preflight) return toAnswer(preflight);
    const question = { ...part, url, method, body: body && new Uint8Array(body) };
    const archived = await answerFromArchive(collection, question).catch(() => null);
    if (!archived || !isTrueAnswer(archived.capture))
      (method === 'GET' || method === 'HEAD' ? trial.missing : trial.unanswered).add(url);
    if (archived?.isNear) trial.nearMatches++;
    return archived ? toAnswer(browserResponse(archived, asked)) : { status: 404, headers: [], body: Buffer.alloc(0) };
  };
  try {
    const rendering = renderingOf(db, page.id);
    const seen = rendering
      ? String(await readRendering(dir, rendering, 'dom'))
      : (await readDecoded(dir, page, limits.maxParseBytes)).text();
    const document = await answerFromArchive(collection, { url: page.url, timeMs: page.timeMs, captureId: page.id });
    if (!document) throw new Error('It is no longer in the collection');
    const job = { url: page.url, limits, answer, document: toAnswer(browserResponse(document, new Headers())) };
    await using load = new PageLoad(tab, job);
    const { html } = await load.load();
    trial.difference = textDifference(seen, html, TOLERATED_LOSS[rendering ? 'rendered' : 'plain']);
    // A page that fails early never gets to ask for the rest. Nor does the browser here ask for what it would play.
    const requested = rendering ? (await readRenderingNotes(dir, rendering)).requested : [];
    for (const url of new Set([...requested, ...load.traffic.files]))
      if (!isCaptured(db, url) && !(await matchRequest(collection, { ...part, url }))) trial.missing.add(url);
  } catch (error) {
    trial.difference = messageOf(error).replace(/\.$/, '');
  }
  return trial;
}
