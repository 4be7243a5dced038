// Finds the capture that answers a replayed request, for the desktop's replay, the browser monitor's and the check.
import { captureById, ORPHAN_REASON } from '../../collection/capture-index.ts';
import type { Collection } from '../../collection/collection.ts';
import { readDecoded } from '../../collection/read-capture.ts';
import type { ReplayAnswer, ReplayQuestion } from '../../protocol/replay.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { browserSpelling, withoutFragment } from '../../protocol/url.ts';
import { byPreference, type Moment, rankedCaptures, requireCapture, resolveCaptures } from '../choose-capture.ts';
import { isCallback, nearUrls, queryFields } from './near-match.ts';

const MAX_REPLAY_BYTES = 512 * 1024 * 1024;
const MAX_NEAR_URLS = 20;

interface Match {
  capture: CaptureRow;
  isNear: boolean;
}

async function matchGet(collection: Collection, url: string, moment: Moment): Promise<Match | null> {
  const chain = await resolveCaptures(collection, url, moment);
  if (chain === 'loop') throw new Error('The archived redirects for this address only lead back to it.');
  if (chain[0]) return { capture: chain[0], isNear: false };
  const [capture] = nearUrls(collection.db, url, moment.timeMs, Date.now())
    .slice(0, MAX_NEAR_URLS)
    .flatMap((near) => rankedCaptures(collection, near, moment))
    .sort(byPreference(moment));
  return capture ? { capture, isNear: true } : null;
}

/** A JSONP answer calls the function that the archived request named, and this page has made up another. */
function withCallbackOf(url: string, capture: CaptureRow, bytes: Buffer): Buffer {
  const [asked, archived] = [url, capture.url].map((address) => queryFields(address).find(isCallback)?.[1]);
  if (!asked || !archived || asked === archived) return bytes;
  return Buffer.from(bytes.toString('latin1').split(archived).join(asked), 'latin1');
}

export async function answerFromArchive(
  collection: Collection,
  { timeMs, captureId, pageId, as = 'page', method = 'GET', ...question }: ReplayQuestion,
): Promise<ReplayAnswer | null> {
  if (method !== 'GET' && method !== 'HEAD') return null;
  const url = browserSpelling(withoutFragment(question.url));
  const page = pageId === undefined ? undefined : captureById(collection.db, pageId);
  const named = captureId === null ? null : requireCapture(collection, captureId);
  const match =
    named && named.verdict !== 'redirect'
      ? { capture: named, isNear: false }
      : await matchGet(collection, url, { timeMs, page, isPart: as === 'part' });
  if (!match) return null;
  const { capture, isNear } = match;
  if (capture.payloadId === 0) throw new Error(`${ORPHAN_REASON}.`);
  const { status, headers, bytes } = await readDecoded(collection.dir, capture, MAX_REPLAY_BYTES);
  const body = new Uint8Array(isNear ? withCallbackOf(url, capture, bytes) : bytes);
  return { capture: { ...capture, status }, headers, body, isNear, isRendered: false };
}
