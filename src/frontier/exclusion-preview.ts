import type { Output } from '../protocol/requests.ts';
import type { UrlRow } from '../protocol/rows.ts';
import type { UrlState } from '../protocol/url.ts';
import { compileUrlPattern } from '../settings/pattern.ts';

const MAX_EXAMPLES = 50;

/** The pending URLs that a pattern would take out of the queues. Seeds stay, whatever it matches. */
export async function previewExclusion(
  source: string,
  urlsIn: (filter: { state: UrlState; target: null; search: string }) => Iterable<UrlRow> | AsyncIterable<UrlRow>,
): Promise<Output<'previewExclusion'>> {
  const pattern = compileUrlPattern(source);
  const preview = { count: 0, examples: [] as string[] };
  for (const state of ['queued', 'waiting', 'retrying'] as const) {
    for await (const { url, referrer } of urlsIn({ state, target: null, search: '' })) {
      const isSeed = referrer === null;
      if (!isSeed && pattern.test(url) && ++preview.count <= MAX_EXAMPLES) preview.examples.push(url);
    }
  }
  return preview;
}
