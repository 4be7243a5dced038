import { type HeaderList, headerValue } from '../protocol/headers.ts';
import type { Settings } from '../protocol/settings.ts';
import type { UrlKind } from '../protocol/url.ts';
import { targetSettings } from '../settings/resolve.ts';
import type { InspectJob } from './types.ts';

const DOWNLOAD_SAMPLE_BYTES = 65_536;
const ROBOTS_ENCODED_BYTES = 1024 * 1024;
const SITEMAP_URL = /(\.xml(\.gz)?|site[-_]?map[^/?]{0,80}\.gz)($|\?)/i;
const OPAQUE_TYPE = /^(image\/(?!svg)|audio\/|video\/|font\/|application\/(pdf|zip|x-tar|x-iso|vnd\.(?!wap)))/i;

/** How much of a body inspection needs. A large download is never read into memory. */
export function bytesToInspect(url: string, kind: UrlKind, headers: HeaderList, settings: Settings): number {
  const type = headerValue(headers, 'content-type') ?? '';
  // One byte past a limit is what shows that the limit was hit.
  if (kind === 'sitemap' || SITEMAP_URL.test(url)) return settings.maxSitemapBytes + 1;
  if (kind === 'robots') return ROBOTS_ENCODED_BYTES;
  return OPAQUE_TYPE.test(type) || /octet-stream|gzip/i.test(type) ? DOWNLOAD_SAMPLE_BYTES : settings.maxParseBytes + 1;
}

export function inspectJob(
  response: Omit<InspectJob, 'rules' | 'limits'>,
  target: string,
  settings: Settings,
): InspectJob {
  const { maxDecodedBytes, maxParseBytes, maxLinksPerPage, maxSitemapBytes } = settings;
  const limits = { maxDecodedBytes, maxParseBytes, maxLinksPerPage, maxSitemapBytes };
  const { url, kind, status, headers, body, partial } = response;
  return { url, kind, status, headers, body, partial, rules: targetSettings(settings, target).rules, limits };
}
