// DASH manifests (ISO/IEC 23009-1).
import { headerValue } from '../../protocol/headers.ts';
import type { InspectJob, Stream } from '../job.ts';
import type { MarkupSource } from '../markup/source.ts';
import { localName } from './feeds.ts';
import { cutNote, LIVE_NOTE } from './hls.ts';
import { type LinkSet, resolveUrl } from './url.ts';

/** Names are in lower case. */
interface Element {
  attributes: Record<string, string | undefined>;
  children: Map<string, Element[]>;
  parent?: Element;
  text: string;
}

/** Times are seconds from the start of the period. */
interface Segment {
  reference: string;
  start: number;
  end: number;
}

const MAX_ELEMENTS = 200_000;
const MAX_DEPTH = 16;
/** About what a player holds of a live stream that lists no segments. */
const LIVE_WINDOW_SECONDS = 30;

function treeOf(source: MarkupSource): Element | undefined {
  const top: Element = { attributes: {}, children: new Map(), text: '' };
  const open = [top];
  const tokens = source.tokenize();
  for (let count = 0, token = tokens.next(); token !== 'eof' && count < MAX_ELEMENTS; token = tokens.next()) {
    const parent = open.at(-1) ?? top;
    if (token === 'end') open.pop();
    else if (token === 'start') {
      const name = localName(tokens.name);
      const element: Element = { attributes: {}, children: new Map(), parent, text: '' };
      for (let index = 0; index < tokens.attributeCount; index++) {
        element.attributes[tokens.attributeName(index)] = source.decodeAttribute(tokens.attributeValue(index));
      }
      count++;
      if (!parent.children.get(name)?.push(element)) parent.children.set(name, [element]);
      if (!tokens.selfClosed && open.push(element) > MAX_DEPTH) break;
    } else parent.text += source.decodeToken(token, tokens.text());
  }
  return childrenOf(top, 'mpd')[0];
}

const childrenOf = (element: Element | undefined, wanted: string): Element[] => element?.children.get(wanted) ?? [];
/** The element, and then those that it inherits from. */
const lineOf = (element?: Element): Element[] => (element ? [element, ...lineOf(element.parent)] : []);
const nearest = (line: Element[], name: string): string | undefined =>
  line.find(({ attributes }) => attributes[name] !== undefined)?.attributes[name];
const bytesPerSecond = (representation?: Element): number => (Number(representation?.attributes.bandwidth) || 0) / 8;

function secondsIn(duration: string | undefined): number | undefined {
  const parts = /^P(?:\d+Y)?(?:\d+M)?(?:(\d+)D)?(?:T(?:([\d.]+)H)?(?:([\d.]+)M)?(?:([\d.]+)S)?)?$/.exec(duration ?? '');
  return parts
    ? [86_400, 3600, 60, 1].reduce((sum, unit, at) => sum + unit * (Number(parts[at + 1]) || 0), 0)
    : undefined;
}

/** One picture, one sound and one text: the best that fit the rate together, or else the least. */
function chooseIn(period: Element, maxBytesPerSecond: number): Element[] {
  const sets = childrenOf(period, 'adaptationset');
  const has = (set: Element, name: string, value: RegExp): boolean =>
    childrenOf(set, name).some(({ attributes }) => value.test(`${attributes.schemeiduri} ${attributes.value}`));
  const ladder = (type: RegExp): Element[] => {
    const ofType = sets.filter((set) => {
      const line = [...childrenOf(set, 'representation').slice(0, 1), set];
      const kind = nearest(line, 'contenttype') ?? nearest(line, 'mimetype') ?? 'video';
      return type.test(kind) && !has(set, 'essentialproperty', /trickmode/);
    });
    const main = ofType.find((set) => has(set, 'role', / main$/)) ?? ofType[0];
    // Some packagers give each size of picture a set of its own.
    const usable = type.test('video') ? ofType : [main];
    return usable
      .flatMap((set) => childrenOf(set, 'representation'))
      .sort((a, b) => bytesPerSecond(b) - bytesPerSecond(a));
  };
  const best = (choices: Element[], beside?: Element): Element | undefined =>
    choices.find((choice) => bytesPerSecond(choice) + bytesPerSecond(beside) <= maxBytesPerSecond) ?? choices.at(-1);
  const [pictures, sounds] = [ladder(/^video/), ladder(/^audio/)];
  const picture = best(pictures, sounds.at(-1));
  return [picture, best(sounds, picture), ladder(/^(text|application)/)[0]].filter((chosen) => chosen !== undefined);
}

/** Its initialization, then its segments. Of a live stream, those that end between `from` and `until`. */
function* segmentsOf(
  representation: Element,
  base: string,
  from: number,
  until: number,
  isLive: boolean,
): Generator<Segment> {
  const inherited = (name: string): Element[] =>
    lineOf(representation)
      .slice(0, 3)
      .flatMap((each) => childrenOf(each, name)[0] ?? []);
  const [templates, lists] = [inherited('segmenttemplate'), inherited('segmentlist')];
  const line = [...templates, ...lists, ...inherited('segmentbase')];
  const child = (name: string): Element | undefined => line.flatMap((each) => childrenOf(each, name))[0];
  const number = (name: string, otherwise: number): number => Number(nearest(line, name) ?? otherwise);
  const fill = (template: string, index = 0, time = 0n): string => {
    const { id, bandwidth } = representation.attributes;
    const values: Record<string, unknown> = { '': '$', RepresentationID: id, Bandwidth: bandwidth, Time: time };
    values.Number = firstNumber + index;
    return template.replace(/\$(RepresentationID|Bandwidth|Time|Number|)(?:%0(\d\d?)d)?\$/g, (_whole, name, width) =>
      String(values[name])
        .slice(0, 256)
        .padStart(Number(width ?? 0), '0'),
    );
  };
  const [scale, firstNumber] = [number('timescale', 1), number('startnumber', 1)];
  const each = number('duration', 0) / scale;
  const initialization = nearest(templates, 'initialization')?.slice(0, 4096);
  yield {
    reference: initialization ? fill(initialization) : (child('initialization')?.attributes.sourceurl ?? ''),
    start: 0,
    end: 0,
  };

  const media = nearest(templates, 'media')?.slice(0, 4096);
  const listed = childrenOf(lists[0], 'segmenturl').flatMap(({ attributes }) => attributes.media ?? []);
  const timeline = childrenOf(child('segmenttimeline'), 's');
  if (media === undefined) {
    const length = each || until / listed.length;
    yield* listed.map((reference, index) => ({ reference, start: index * length, end: (index + 1) * length }));
    // One file holds it all, and cannot be cut.
    if (listed.length === 0) yield { reference: base, start: 0, end: until };
  } else if (timeline.length > 0) {
    // Times since 1970 in fine units are past what a number holds.
    const ticks = (text = ''): bigint | undefined => (/^\d{1,20}$/.test(text) ? BigInt(text) : undefined);
    const offset = ticks(nearest(line, 'presentationtimeoffset')) ?? 0n;
    const secondsAt = (at: bigint): number => Number(at - offset) / scale;
    let [index, time] = [0, 0n];
    for (const [at, { attributes }] of timeline.entries()) {
      time = ticks(attributes.t) ?? time;
      const [length, next] = [ticks(attributes.d) ?? 0n, ticks(timeline[at + 1]?.attributes.t)];
      const repeats = Number(attributes.r ?? 0);
      const openUntil = next === undefined ? until : secondsAt(next);
      for (let count = 0; length > 0 && (repeats < 0 ? secondsAt(time) < openUntil : count <= repeats); count++) {
        yield { reference: fill(media, index++, time), start: secondsAt(time), end: secondsAt(time + length) };
        time += length;
      }
    }
  } else if (each > 0) {
    const count = isLive ? Math.floor(until / each) : Math.ceil(until / each - 1e-6);
    const last = Math.min(count - 1, number('endnumber', Infinity) - firstNumber);
    for (let index = Math.floor(Math.max(0, from) / each); index <= last; index++) {
      const time = BigInt(Math.round(index * each * scale + number('presentationtimeoffset', 0)) || 0);
      yield { reference: fill(media, index, time), start: index * each, end: Math.min(until, (index + 1) * each) };
    }
  }
}

function baseOf(element: Element, url: string): string {
  const references = lineOf(element).flatMap((each) => childrenOf(each, 'baseurl')[0]?.text.trim() ?? []);
  return references.reduceRight((base, reference) => resolveUrl(reference, base) ?? base, url);
}

export function scanDash(source: MarkupSource, { url, headers, limits }: InspectJob, links: LinkSet): Stream {
  const manifest = treeOf(source);
  const {
    type,
    mediapresentationduration,
    availabilitystarttime = '',
    timeshiftbufferdepth,
  } = manifest?.attributes ?? {};
  const isLive = type === 'dynamic';
  const nowMs = Date.parse(headerValue(headers, 'date') ?? '') || Date.now();
  const startedAtMs = Date.parse(availabilitystarttime.replace(/(T[\d:.]+)$/, '$1Z')) || 0;
  const statedEnd = secondsIn(mediapresentationduration);
  const end = isLive ? Math.min((nowMs - startedAtMs) / 1000, statedEnd ?? Infinity) : statedEnd;
  const liveSeconds = Math.min(LIVE_WINDOW_SECONDS, secondsIn(timeshiftbufferdepth) ?? Infinity);
  let start = 0;
  const periods = childrenOf(manifest, 'period').map((element, index, all) => {
    start = secondsIn(element.attributes.start) ?? start;
    const stated = secondsIn(element.attributes.duration);
    const ownEnd = stated === undefined ? (secondsIn(all[index + 1]?.attributes.start) ?? end) : start + stated;
    const seconds = Math.max(0, Math.min(ownEnd ?? 0, isLive ? (end ?? 0) : Infinity) - start);
    const from = isLive ? (end ?? 0) - liveSeconds - start : 0;
    start += seconds;
    return { element, from, seconds };
  });
  const totalSeconds = isLive ? liveSeconds : periods.reduce((sum, { seconds }) => sum + seconds, 0);
  const maxBytes = limits.maxPlaylistBytes;
  let [keptBytes, keptSeconds, segmentsLeft] = [0, 0, links.maxLinks];
  let isOverfull = false;
  for (const { element, from, seconds } of periods) {
    const segments: (Segment & { base: string; bytes: number })[] = [];
    const chosen = chooseIn(element, maxBytes / totalSeconds);
    const rate = chosen.reduce((sum, representation) => sum + bytesPerSecond(representation), 0);
    for (const representation of chosen) {
      const base = baseOf(representation, url);
      const share = Math.ceil(segmentsLeft / (chosen.length - chosen.indexOf(representation)));
      let count = 0;
      for (const segment of segmentsOf(representation, base, from, seconds, isLive)) {
        // A template can make long references without end, so length counts too.
        count += 1 + (segment.reference.length >> 9);
        if (count > share) break;
        segments.push({
          ...segment,
          base,
          bytes: (segment.end - segment.start) * bytesPerSecond(representation),
        });
      }
      segmentsLeft -= Math.min(count, share);
      isOverfull ||= count > share;
    }
    // In order of time, so that wherever it is cut, picture and sound end together.
    for (const { reference, base, bytes } of segments.sort((a, b) => a.end - b.end)) {
      // Rounding must not cut a stream that fits exactly.
      if (keptBytes + bytes > maxBytes + 1)
        return { playlists: [], note: cutNote(keptSeconds, totalSeconds, maxBytes) };
      keptBytes += bytes;
      keptSeconds += bytes / rate || 0;
      if (reference !== url) links.add('requisites', reference, base);
    }
    if (isOverfull) {
      return { playlists: [], note: `The stream is cut at ${links.maxLinks} segments (maxLinksPerPage).` };
    }
  }
  return { playlists: [], note: isLive ? LIVE_NOTE : null };
}
