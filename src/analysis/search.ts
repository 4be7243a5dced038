import { setImmediate as nextTurn } from 'node:timers/promises';
import { captureById } from '../collection/capture-index.ts';
import type { Collection } from '../collection/collection.ts';
import { findMatchingPages, indexedText } from '../collection/search/search-index.ts';
import { parseQuery, type SearchToken, tokensOf } from '../collection/search/tokens.ts';
import type { CaptureFilter, SearchHit } from '../protocol/analysis.ts';

const LEAD_CHARS = 50;
const SNIPPET_CHARS = 180;
const MAX_WORD_CHARS = 20;
const MAX_MATCHES = 500;

type Snippet = SearchHit['snippet'];

interface Match {
  phrase: number;
  start: number;
  end: number;
}

function findMatches(text: string, phrases: string[][]): Match[] {
  const longest = Math.max(...phrases.map(({ length }) => length));
  const recent: SearchToken[] = [];
  const matches: Match[] = [];
  for (const token of tokensOf(text)) {
    if (recent.push(token) > longest) recent.shift();
    for (const [phrase, terms] of phrases.entries()) {
      const first = recent.length - terms.length;
      if (!terms.every((term, index) => recent[first + index]?.term === term)) continue;
      matches.push({ phrase, start: (recent[first] as SearchToken).start, end: token.end });
    }
    if (matches.length >= MAX_MATCHES) break;
  }
  return matches.sort((a, b) => a.start - b.start);
}

/** The first match with the most different phrases soon after it. */
function bestMatch(matches: Match[]): Match | undefined {
  const scores = matches.map(({ start }) => {
    const near = matches.filter((other) => other.start >= start && other.end <= start + SNIPPET_CHARS - LEAD_CHARS);
    return new Set(near.map(({ phrase }) => phrase)).size;
  });
  return matches[scores.indexOf(Math.max(...scores))];
}

/** Moves a cut on to the next space if one is near, and never leaves it inside a surrogate pair. */
function cutAt(text: string, offset: number): number {
  if (offset <= 0 || offset >= text.length) return offset <= 0 ? 0 : text.length;
  const space = text.slice(offset, offset + MAX_WORD_CHARS).search(/\s/);
  return offset + (space >= 0 ? space : Number(/[\udc00-\udfff]/.test(text.charAt(offset))));
}

/** One line of a page around its best match, or its start if nothing matches. */
function snippetOf(fullText: string, phrases: string[][]): Snippet {
  const text = fullText.normalize('NFC');
  const matches = findMatches(text, phrases);
  const best = bestMatch(matches);
  const start = cutAt(text, (best?.start ?? 0) - LEAD_CHARS);
  const end = cutAt(text, Math.max(start + SNIPPET_CHARS, best?.end ?? 0));
  const pieces: Snippet = [];
  let at = start;
  const addUpTo = (offset: number, isMatch: boolean): void => {
    if (offset <= at) return;
    const piece = `${at === start && start > 0 ? '…' : ''}${text.slice(at, offset)}`;
    pieces.push({ text: piece.replace(/\s+/g, ' '), isMatch });
    at = offset;
  };
  for (const match of matches) {
    if (match.start < start || match.end > end) continue;
    addUpTo(match.start, false);
    addUpTo(match.end, true);
  }
  addUpTo(end, false);
  if (end < text.length) pieces.push({ text: ' …', isMatch: false });
  return pieces;
}

/** Each URL's newest good capture that holds the text, best match first, among the pages indexed so far. */
export async function searchCaptures(
  collection: Collection,
  text: string,
  captureFilter: CaptureFilter,
  offset: number,
  limit: number,
): Promise<{ total: number; hits: SearchHit[] }> {
  const phrases = parseQuery(text);
  if (phrases.length === 0) return { total: 0, hits: [] };
  const { db, dir } = collection;
  const { ids, total } = findMatchingPages(collection, phrases, captureFilter, offset, limit);
  const hits: SearchHit[] = [];
  for (const id of ids) {
    const capture = captureById(db, id);
    if (!capture) continue;
    const texts = [await indexedText(dir, capture).catch(() => ''), capture.title ?? ''];
    const snippets = texts.map((candidate) => snippetOf(candidate, phrases));
    hits.push({ capture, snippet: snippets.find((pieces) => pieces.some(({ isMatch }) => isMatch)) ?? [] });
    await nextTurn();
  }
  return { total, hits };
}
