import type { StandIn } from '../protocol/families.ts';
import { type HeaderList, headerValue } from '../protocol/headers.ts';
import type { Settings, ValidationRule } from '../protocol/settings.ts';
import type { UrlKind } from '../protocol/url.ts';
import type { Verdict } from '../protocol/verdicts.ts';
import { targetSettings } from '../settings/resolve.ts';
import type { Fingerprint } from './fingerprint.ts';
import type { LinkSign } from './links/signs.ts';
import { mayBePlaylist } from './mime.ts';

export type InspectLimits = Pick<
  Settings,
  'maxDecodedBytes' | 'maxParseBytes' | 'maxLinksPerPage' | 'maxSitemapBytes' | 'maxPlaylistBytes'
>;

/** One archived response. Plain data, because it crosses to a worker thread. */
export interface InspectJob {
  url: string;
  kind: UrlKind;
  status: number;
  /** Values are the wire bytes read as Latin-1. */
  headers: HeaderList;
  /** The body as received, without chunk framing but still content-encoded. */
  body: Uint8Array;
  /** `body` is only the start of the real body, so an early end of a compressed stream is expected. */
  partial: boolean;
  rules: ValidationRule[];
  limits: InspectLimits;
  /** Leaves out the page's signs, which cost more than its links. */
  skipsSigns?: boolean;
  /** For an HLS playlist, what its master said: this variant, and then the lesser ones. */
  variants?: Variant[];
}

/** One quality of an HLS stream. */
export interface Variant {
  bitsPerSecond: number;
  /** Its playlist, then those of its sound and subtitles. */
  urls: string[];
}

export interface Stream {
  /** The playlists that this one leads to, each with the `variants` for its own job. */
  playlists: [url: string, variants: Variant[]][];
  /** Says so if the stream is cut or live. */
  note: string | null;
}

/** Absolute http(s) URLs without fragment or credentials, each once, in document order. */
export interface FoundLinks {
  /** Things a reader would navigate to. */
  pages: string[];
  /** Things needed to show this document: images, styles, scripts, fonts, media and frames. */
  requisites: string[];
  /** Children of a sitemap index. */
  sitemaps: string[];
}

/** What is compared to tell that different URLs returned nearly the same thin page. */
export interface ThinPage {
  /** The title and link targets, with the page's own URL and long ids taken out. Equal for look-alikes. */
  shape: string;
  /** The distinct visible words, cleaned the same way. */
  words: string[];
  /** Its wording or make-up hints at an interstitial: "verify", "wait", a reload script, a lone form. */
  interstitialLike: boolean;
}

/** What a page says of itself, and what it holds, for judging its family. */
export interface PageSigns {
  noindex: boolean;
  nofollow: boolean;
  canonical: string | null;
  hasIcon: boolean;
  /** It asks for a password or a longer text. */
  hasForm: boolean;
  hasPasswordField: boolean;
  isLoginPage: boolean;
  needsScripts: boolean;
  /** It is JSON that names a next page. */
  isPagedData?: boolean;
  /** Equal for pages with the same scripts, and empty for one with none. */
  scripts: string;
  /** Null where it is not worth its cost, which is on a page with only plain addresses. */
  fingerprint: Fingerprint | null;
  /** For the few links whose anchors say something. */
  links: Map<string, LinkSign>;
}

export interface Classification {
  verdict: Verdict;
  /** A plain sentence for every verdict other than `ok` and `redirect`; otherwise null. */
  reason: string | null;
}

export interface Inspection extends Classification {
  /** Lower-case media type without parameters; sniffed when the server gave none. */
  mime: string;
  title: string | null;
  /** Empty unless the verdict is `ok`. */
  links: FoundLinks;
  /** Set for a page or frame whose verdict is `ok`. */
  signs: PageSigns | null;
  /** What was sent in place of the page. */
  standIn: StandIn | null;
  /** From Location on a redirect status, or from an immediate refresh, or from a script that does nothing else. */
  redirectTo: string | null;
  /** Set for an `ok` HTML page with little text and few links, unless an accept-text rule matched. */
  thin: ThinPage | null;
  /** Names the limit that was hit or why the body could not be decoded; the verdict stands regardless. */
  problem: string | null;
  /** The first 512 KiB of the decoded body, for kind `robots` only. */
  robotsBody: Uint8Array | null;
  /** Set for HLS and DASH. */
  playlists?: Stream['playlists'];
}

const DOWNLOAD_SAMPLE_BYTES = 65_536;
const ROBOTS_ENCODED_BYTES = 1024 * 1024;
const SITEMAP_URL = /(\.xml(\.gz)?|site[-_]?map[^/?]{0,80}\.gz)($|\?)/i;
const OPAQUE_TYPE =
  /^(image\/(?!svg)|audio\/|video\/|font\/|application\/(pdf|zip|x-tar|x-iso|vnd\.(?!wap|[^;]*json)))/i;

/** How much of a body inspection needs. A large download is never read into memory. */
export function bytesToInspect(url: string, kind: UrlKind, headers: HeaderList, settings: Settings): number {
  const type = headerValue(headers, 'content-type') ?? '';
  // One byte past a limit is what shows that the limit was hit.
  if (kind === 'sitemap' || SITEMAP_URL.test(url)) return settings.maxSitemapBytes + 1;
  if (kind === 'robots') return ROBOTS_ENCODED_BYTES;
  if (mayBePlaylist(url, type)) return settings.maxParseBytes + 1;
  return OPAQUE_TYPE.test(type) || /octet-stream|gzip/i.test(type) ? DOWNLOAD_SAMPLE_BYTES : settings.maxParseBytes + 1;
}

export function inspectJob(
  response: Omit<InspectJob, 'rules' | 'limits'>,
  target: string,
  settings: Settings,
): InspectJob {
  const { maxDecodedBytes, maxParseBytes, maxLinksPerPage, maxSitemapBytes, maxPlaylistBytes } = settings;
  const limits = { maxDecodedBytes, maxParseBytes, maxLinksPerPage, maxSitemapBytes, maxPlaylistBytes };
  const { url, kind, status, headers, body, partial, variants } = response;
  const { rules } = targetSettings(settings, target);
  return { url, kind, status, headers, body, partial, variants, rules, limits };
}
