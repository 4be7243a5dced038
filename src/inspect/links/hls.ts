// HLS playlists (RFC 8216).
import { formatBytes, formatDuration } from '../../protocol/format.ts';
import type { InspectJob, Stream, Variant } from '../job.ts';
import { type LinkSet, resolveUrl } from './url.ts';

type Attributes = Record<string, string | undefined>;

/** A tag with the reference that belongs to it, or an empty one. */
interface Entry {
  tag: string;
  attributes: Attributes;
  reference: string;
}

/** A file that a media playlist needs. Its size is known only when segments are ranges of it. */
interface File {
  seconds: number;
  bytes: number;
}

const MAX_VARIANTS = 200;
/** Variables can make a playlist many times its size. */
const MAX_EXPANDED_CHARS = 64_000_000;
const VIDEO_CODEC = /avc|hvc|hev|av01|vp0?[89]|dv[ah]|mp4v/i;

export const LIVE_NOTE = 'This is a live stream: only what it offered at that moment is saved.';

export function cutNote(keptSeconds: number, totalSeconds: number, maxBytes: number): string {
  const [kept, total] = [keptSeconds, totalSeconds].map((seconds) => formatDuration(seconds * 1000));
  const saved = keptSeconds > 0 ? `only the first ${kept} of its ${total} is saved` : 'it is not saved';
  return `The stream is over the limit of ${formatBytes(maxBytes)} (maxPlaylistBytes), so ${saved}.`;
}

function attributesOf(text: string): Attributes {
  const pairs = [...text.matchAll(/(?:^|,) ?([A-Z\d-]+)=(?:"([^"]*)"|([^,]*))/g)];
  return Object.fromEntries(pairs.map(([, name, quoted, bare]) => [name, quoted ?? bare]));
}

/** Each line as its tag and value. A reference has no tag. */
function* linesOf(text: string): Generator<[tag: string, value: string]> {
  const variables = new Map<string | undefined, string | undefined>();
  let chars = 0;
  for (const [written] of text.matchAll(/\S[^\r\n]{0,8192}/g)) {
    const line = written.trimEnd().replace(/\{\$([\w-]+)\}/g, (whole, name: string) => variables.get(name) ?? whole);
    chars += line.length;
    if (chars > MAX_EXPANDED_CHARS) return;
    const [, tag = '', value = ''] = /^(?:(#[^:]*):?)?(.{0,8192})/.exec(line) ?? [];
    if (tag === '#EXT-X-DEFINE') variables.set(attributesOf(value).NAME, attributesOf(value).VALUE?.slice(0, 1024));
    else yield [tag, value];
  }
}

export function scanHls(text: string, job: InspectJob, links: LinkSet): Stream {
  return text.includes('#EXT-X-STREAM-INF') ? scanMaster(text, job.url, links) : scanMedia(text, job, links);
}

/** A master does not say how long it plays, so the best variant is asked for, and is told of the others. */
function scanMaster(text: string, url: string, links: LinkSet): Stream {
  const entries: Entry[] = [];
  for (const [tag, value] of linesOf(text)) {
    const last = entries.at(-1);
    if (tag === '' && last) last.reference ||= value;
    if (entries.length > MAX_VARIANTS * 5 || (tag !== '#EXT-X-STREAM-INF' && tag !== '#EXT-X-MEDIA')) continue;
    const attributes = attributesOf(value);
    entries.push({ tag, attributes, reference: attributes.URI ?? '' });
  }
  const rendition = (type: string, variant: Attributes): string => {
    const group = entries.filter(
      ({ attributes }) => attributes.TYPE === type && attributes['GROUP-ID'] === variant[type],
    );
    return (group.find(({ attributes }) => attributes.DEFAULT === 'YES') ?? group[0])?.reference ?? '';
  };
  const all = entries.filter(({ tag, reference }) => tag === '#EXT-X-STREAM-INF' && reference);
  // Sound alone is offered for slow lines, and is no stand-in for the film.
  const films = all.filter(({ attributes }) => attributes.RESOLUTION || VIDEO_CODEC.test(attributes.CODECS ?? 'avc'));
  const variants = (films.length > 0 ? films : all)
    .slice(0, MAX_VARIANTS)
    .map(({ attributes, reference }) => ({
      bitsPerSecond: Number(attributes['AVERAGE-BANDWIDTH'] ?? attributes.BANDWIDTH) || 0,
      urls: [reference, rendition('AUDIO', attributes), rendition('SUBTITLES', attributes)].flatMap(
        (playlist) => (playlist && resolveUrl(playlist, url)) || [],
      ),
    }))
    .sort((a, b) => b.bitsPerSecond - a.bitsPerSecond);
  // One picture is often listed once for each kind of sound. The least is the one that every player has.
  const isLast = (variant: Variant): boolean =>
    variant === variants.findLast(({ urls }) => urls[0] === variant.urls[0]);
  return ask(variants.filter(isLast), links);
}

/** Asks for the first variant. Its sound and subtitles are cut only if the least variant would be, and at the same time. */
function ask(variants: Variant[], links: LinkSet): Stream {
  const least = variants.slice(-1).map((variant) => ({ ...variant, urls: [] }));
  const urls = [...new Set(variants[0]?.urls)];
  for (const url of urls) links.add('requisites', url, url);
  return { note: null, playlists: urls.map((url, index) => [url, index === 0 ? variants : least]) };
}

function scanMedia(text: string, { url, limits, variants = [] }: InspectJob, links: LinkSet): Stream {
  const files = new Map<string, File>();
  const bitsPerSecond = variants[0]?.bitsPerSecond ?? 0;
  let [seconds, range, isLive, isGap] = [0, '', true, false];
  const need = (reference: string, playSeconds: number, byteRange = ''): void => {
    const file = files.get(reference) ?? { seconds: 0, bytes: 0 };
    const [length = 0, offset = file.bytes] = byteRange.split('@').map((digits) => Number(digits) || 0);
    files.set(reference, { seconds: file.seconds + playSeconds, bytes: Math.max(file.bytes, offset + length) });
  };
  for (const [tag, value] of linesOf(text)) {
    if (tag === '#EXTINF') seconds = Math.max(0, Number.parseFloat(value) || 0);
    else if (tag === '#EXT-X-BYTERANGE') range = value;
    else if (tag === '#EXT-X-GAP') isGap = true;
    else if (tag === '#EXT-X-ENDLIST' || (tag === '#EXT-X-PLAYLIST-TYPE' && value === 'VOD')) isLive = false;
    else if (tag === '#EXT-X-MAP' || tag === '#EXT-X-KEY') {
      const { URI = '', BYTERANGE, KEYFORMAT = 'identity' } = attributesOf(value);
      // Any other format names a licence server.
      if (KEYFORMAT === 'identity') need(URI, 0, BYTERANGE);
    } else if (tag === '') {
      if (!isGap) need(value, seconds, range);
      [seconds, range, isGap] = [0, '', false];
    }
    if (files.size > links.maxLinks) break;
  }

  const sizeOf = (file: File): number => file.bytes || (file.seconds * bitsPerSecond) / 8;
  const sum = (of: (file: File) => number): number => [...files.values()].reduce((total, file) => total + of(file), 0);
  const [maxBytes, totalBytes] = [limits.maxPlaylistBytes, sum(sizeOf)];
  const lesser = variants.filter((variant) => variant.bitsPerSecond < bitsPerSecond);
  if (totalBytes > maxBytes && lesser.length > 0) {
    const fitting = lesser.filter((variant) => (totalBytes * variant.bitsPerSecond) / bitsPerSecond <= maxBytes);
    const note = `This variant is over the limit of ${formatBytes(maxBytes)} (maxPlaylistBytes), so a smaller one is saved.`;
    return { ...ask(fitting.length > 0 ? fitting : lesser.slice(-1), links), note };
  }
  let [keptBytes, keptSeconds] = [0, 0];
  for (const [reference, file] of files) {
    keptBytes += sizeOf(file);
    if (keptBytes > maxBytes) {
      return {
        playlists: [],
        note: cutNote(
          keptSeconds,
          sum((each) => each.seconds),
          maxBytes,
        ),
      };
    }
    keptSeconds += file.seconds;
    links.add('requisites', reference, url);
  }
  return { playlists: [], note: isLive ? LIVE_NOTE : null };
}
