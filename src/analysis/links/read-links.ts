import type { Collection } from '../../collection/collection.ts';
import type { DocumentLinks, StoredLink } from '../../collection/link-index.ts';
import { asRendered, readDecoded, withResponse } from '../../collection/read-capture.ts';
import { withRenderedLinks } from '../../collection/renderings.ts';
import { readContent } from '../../inspect/content.ts';
import { inspect } from '../../inspect/inspect.ts';
import { inspectJob } from '../../inspect/job.ts';
import { scanDocument } from '../../inspect/links/document.ts';
import { linkTexts } from '../../inspect/links/texts.ts';
import { classifyStatus } from '../../inspect/status.ts';
import { LINK_KINDS } from '../../protocol/links.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { defaultSettings } from '../../protocol/settings.ts';
import { withoutFragment } from '../../protocol/url.ts';

const SETTINGS = defaultSettings();

/** Equal for captures of one URL that have the same links. A redirect's are in its head, which has no digest. */
export function contentKeyOf({ verdict, kind, timeMs, digest, domDigest, mime }: CaptureRow): string {
  const content = verdict === 'redirect' ? null : (domDigest ?? digest);
  return content === null ? `at ${timeMs}` : `${content} ${mime}${kind === 'link' ? ' checked' : ''}`;
}

/** The links that the crawl finds in a capture, or in its DOM, with their texts. Throws if it cannot be read. */
export async function readLinks(collection: Collection, capture: CaptureRow): Promise<DocumentLinks> {
  const [{ dir }, { kind, target }, url] = [collection, capture, withoutFragment(capture.url)];
  if (capture.verdict === 'redirect') {
    const { status, headers } = await withResponse(dir, capture, async ({ head }) => head);
    return { links: [], redirect: classifyStatus(url, status, headers).redirectTo };
  }
  const { bytes: body, isCut, ...head } = await readDecoded(dir, asRendered(capture), SETTINGS.maxDecodedBytes);
  const headers = head.headers.filter(([name]) => /^(content-type|refresh)$/i.test(name));
  const partial = isCut || capture.truncated !== null;
  const job = inspectJob({ url, kind, status: 200, headers, body, partial }, target, SETTINGS);
  const { links: scanned, page } = scanDocument(job, await readContent(job));
  const mayForward = page && (!page.hasMuchText || headers.some(([name]) => /^refresh$/i.test(name)));
  const redirect = mayForward ? (await inspect(job)).redirectTo : null;
  // A page that was only checked is no part of the site, and neither are its links.
  if (kind === 'link' || redirect !== null) return { links: [], redirect };

  const { links: found } = await withRenderedLinks(collection, capture, { links: scanned.toFoundLinks() });
  const texts =
    page && linkTexts(page.source, { url, encoding: scanned.encoding, keepsRoutes: capture.domFile !== null });
  const links = LINK_KINDS.flatMap((linkKind) => {
    const role = `${linkKind}s` as const;
    const textsOf = role === 'sitemaps' ? undefined : texts?.[role];
    return found[role].flatMap((href) =>
      [...(textsOf?.get(href) ?? [''])].map((text): StoredLink => ({ url: href, kind: linkKind, text })),
    );
  });
  return { links, redirect: null };
}
