const MEDIA_TYPE = /^[\w!#$%&'*+.^`|~-]+\/[\w!#$%&'*+.^`|~-]+$/;
const MEANS_UNKNOWN = new Set(['unknown/unknown', 'application/unknown', '*/*']);
const HTML_START =
  /^\s*<(?:!--|(?:!doctype\s+html|html|head|body|script|iframe|h1|div|font|table|a|style|title|b|br|p|meta|link|img)[\s>])/i;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the bytes that text never holds
const BINARY_BYTE = /[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]/;
const TEXT_BOM = /^(?:\xff\xfe|\xfe\xff)/;
const SIGNATURES: [offset: number, magic: string, mime: string][] = [
  [0, '\x89PNG\r\n', 'image/png'],
  [0, '\xff\xd8\xff', 'image/jpeg'],
  [0, 'GIF87a', 'image/gif'],
  [0, 'GIF89a', 'image/gif'],
  [8, 'WEBP', 'image/webp'],
  [4, 'ftypavif', 'image/avif'],
  [0, '\0\0\x01\0', 'image/x-icon'],
  [4, 'ftyp', 'video/mp4'],
  [0, '\x1a\x45\xdf\xa3', 'video/webm'],
  [0, 'ID3', 'audio/mpeg'],
  [8, 'WAVE', 'audio/wave'],
  [0, 'OggS\0', 'application/ogg'],
  [0, 'wOFF', 'font/woff'],
  [0, 'wOF2', 'font/woff2'],
  [0, 'OTTO\0', 'font/otf'],
  [0, '\0\x01\0\0\0', 'font/ttf'],
  [0, '\0asm', 'application/wasm'],
  [0, '%PDF-', 'application/pdf'],
  [0, 'PK\x03\x04', 'application/zip'],
  [0, '\x1f\x8b\x08', 'application/gzip'],
];

/** Servers seldom know the types of HLS and DASH, so the name counts too. */
export const isPlaylistUrl = (url: string): boolean => /\.(m3u8|mpd)($|\?)/i.test(url);
export const mayBePlaylist = (url: string, type: string): boolean => /mpegurl|dash\b/i.test(type) || isPlaylistUrl(url);

/** A web app's manifest is often served as plain JSON, or with no known type. */
export const mayBeAppManifest = (url: string, type: string): boolean =>
  type === 'application/manifest+json' || (/json$|octet-stream|text\/plain|^$/.test(type) && /manifest/i.test(url));

/** How much of a body the functions below want to see, as Latin-1. */
export const SNIFF_BYTES = 512;

/** Lower case and without parameters; empty when the header is missing or says nothing. */
export function mediaType(contentType: string | undefined): string {
  const type = (contentType?.split(/[;,]/, 1)[0] ?? '').trim().toLowerCase();
  return MEDIA_TYPE.test(type) && !MEANS_UNKNOWN.has(type) ? type : '';
}

export function sniffMediaType(head: string): string {
  if (startsLikeHtml(head)) return 'text/html';
  if (/^(?:\xef\xbb\xbf)?\s*<\?xml/.test(head)) return 'text/xml';
  return typeBySignature(head) ?? (head !== '' && looksLikeText(head) ? 'text/plain' : 'application/octet-stream');
}

export function startsLikeHtml(head: string): boolean {
  return HTML_START.test(head.startsWith('\xef\xbb\xbf') ? head.slice(3) : head);
}

export function typeBySignature(head: string): string | undefined {
  return SIGNATURES.find(([offset, magic]) => head.startsWith(magic, offset))?.[2];
}

export function looksLikeText(head: string): boolean {
  return TEXT_BOM.test(head) || !BINARY_BYTE.test(head);
}
