import { capturesOf } from '../archive/capture-index.ts';
import { withResponse } from '../archive/stored-response.ts';
import type { CaptureRow } from '../protocol/views.ts';
import { headerValue, isRefusal } from '../protocol/words.ts';
import type { Collection } from '../store/collection.ts';

const MAX_HOPS = 20;

function quality({ verdict, truncated }: CaptureRow): number {
  if (verdict === 'ok') return truncated ? 3 : 4;
  if (verdict === 'redirect') return 4;
  return isRefusal(verdict) ? 0 : 1;
}

/** Good captures first; among equals, the nearest to `timeMs`. */
export function rankedCaptures({ db }: Collection, url: string, timeMs: number): CaptureRow[] {
  const distance = (capture: CaptureRow): number => Math.abs(capture.timeMs - timeMs);
  return capturesOf(db, url)
    .reverse()
    .sort((a, b) => quality(b) - quality(a) || distance(a) - distance(b));
}

export function withoutFragment(url: string): string {
  if (!URL.canParse(url)) return url;
  return new URL(url).href.replace(/#.*$/, '');
}

export function redirectOf({ dir }: Collection, capture: CaptureRow): Promise<string | null> {
  return withResponse(dir, capture, async ({ head }) => {
    const location = Buffer.from(headerValue(head.headers, 'location') ?? '', 'latin1').toString('utf8');
    return location && URL.canParse(location, capture.url)
      ? withoutFragment(new URL(location, capture.url).href)
      : null;
  });
}

/** The captures from a URL to the end of its redirects, passing over any redirect that leads back. */
export async function resolveCaptures(
  collection: Collection,
  url: string,
  timeMs: number,
  path: string[] = [],
  budget = { reads: 200 },
): Promise<CaptureRow[] | 'loop'> {
  if (path.includes(url) || path.length > MAX_HOPS) return 'loop';
  const candidates = rankedCaptures(collection, url, timeMs);
  for (const capture of candidates) {
    if (capture.verdict !== 'redirect') return [capture];
    if (budget.reads-- <= 0) break;
    const next = await redirectOf(collection, capture);
    const rest = next === null ? [] : await resolveCaptures(collection, next, timeMs, [...path, url], budget);
    if (rest !== 'loop') return [capture, ...rest];
  }
  return candidates.length > 0 ? 'loop' : [];
}
