// Finds the answer to a POST, or to any other request that is told from the rest by its body.
import type { Collection } from '../../collection/collection.ts';
import { readRequest, requestDigestOf } from '../../collection/read-request.ts';
import { answersAround } from '../../collection/replay-queries.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { byPreference, type Moment, quality } from '../choose-capture.ts';
import { areSameFields, type Field, formFields, nearUrls } from './near-match.ts';

const MAX_NEAR_URLS = 500;
const ANSWERS_PER_SEEK = 500;
const MAX_BODIES_READ = 1000;
const MAX_PARSED_BYTES = 1024 * 1024;
const MAX_JSON_DEPTH = 64;
const MAX_REMEMBERED_BYTES = 16 * 1024 * 1024;

export interface Match {
  capture: CaptureRow;
  isNear: boolean;
}

/** A leaf's path holds its type, since 7 and "7" may be different questions. */
function jsonFields(value: unknown, path: string, name: string, depth: number): Field[] {
  if (typeof value !== 'object' || value === null || depth > MAX_JSON_DEPTH)
    return [[`${path}\0${typeof value}\0${name}`, typeof value === 'string' ? value : JSON.stringify(value)]];
  const own = `${path}\0${name}${Array.isArray(value) ? '[]' : '{}'}`;
  const inner = Object.entries(value).flatMap(([key, member]) => jsonFields(member, own, key, depth + 1));
  return [[`${own}\0.`, ''], ...inner];
}

function parseJson(text: string): unknown {
  // A double would round a long id into its neighbour.
  const exact = text.replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g, (token) =>
    /^-?\d{16,}$/.test(token) ? `"${token}n"` : token,
  );
  try {
    return JSON.parse(exact);
  } catch {
    return undefined;
  }
}

/** By its looks, since scripts often send JSON as plain text. What has no structure is one field. */
export function bodyFields(body: Uint8Array): Field[] {
  // As Latin-1, so that no two bodies read alike.
  const text = Buffer.from(body).toString('latin1');
  const json = /^\s*[[{]/.test(text) ? parseJson(text) : undefined;
  if (json !== undefined) return jsonFields(json, '', '', 0);
  // A browser makes up a new boundary for each form.
  const boundary = /^--[^\r\n]+(?=\r\n)/.exec(text)?.[0];
  if (boundary) {
    return text.split(boundary).map((part) => {
      const [head = '', name] = /^\r\ncontent-disposition: form-data; name="([^"]*)"\r\n\r\n/i.exec(part) ?? [];
      return [name ?? 'part', part.slice(head.length).replace(/\r\n$/, '')];
    });
  }
  return /^[\w%.[\]-]+=\S*$/.test(text) ? formFields(text) : [['body', text]];
}

/** By digest. A page asks one endpoint many questions, and each is compared with the same bodies. */
const remembered = { bodies: new Map<string, Field[]>(), bytes: 0 };

async function archivedFields(collection: Collection, capture: CaptureRow): Promise<Field[] | undefined> {
  const known = remembered.bodies.get(capture.requestDigest ?? '');
  if (known) return known;
  const body = (await readRequest(collection, capture).catch(() => null))?.body;
  if (!body || body.length > MAX_PARSED_BYTES) return undefined;
  if (remembered.bytes > MAX_REMEMBERED_BYTES) Object.assign(remembered, { bodies: new Map(), bytes: 0 });
  const fields = bodyFields(body);
  remembered.bodies.set(requestDigestOf(body), fields);
  remembered.bytes += body.length + 200;
  return fields;
}

/** The same bytes, or else the same fields. Another question's answer is never given. */
export async function matchBody(
  collection: Collection,
  { method, url, body }: { method: string; url: string; body: Uint8Array },
  moment: Moment,
): Promise<Match | null> {
  const { db } = collection;
  const askedMs = Date.now();
  const urls = [url, ...nearUrls(db, url, moment.timeMs, askedMs).slice(0, MAX_NEAR_URLS)];
  const answers = (digest: string | null): CaptureRow[] =>
    urls
      .flatMap((near) => answersAround(db, { method, url: near, digest }, moment.timeMs, ANSWERS_PER_SEEK))
      .sort(byPreference(moment));
  const digest = requestDigestOf(body);
  const matchOf = (capture: CaptureRow): Match => ({
    capture,
    isNear: capture.url !== url || capture.requestDigest !== digest,
  });
  const [exact] = answers(digest);
  const isSettled = exact && quality(exact) > 1 && (!moment.page || exact.run === moment.page.run);
  if (!isSettled && body.length <= MAX_PARSED_BYTES) {
    const fields = bodyFields(body);
    for (const capture of answers(null).slice(0, MAX_BODIES_READ)) {
      if (exact && byPreference(moment)(capture, exact) >= 0) break;
      const archived = await archivedFields(collection, capture);
      if (archived && areSameFields(fields, archived, { askedMs, archivedMs: capture.timeMs })) return matchOf(capture);
    }
  }
  return exact ? matchOf(exact) : null;
}
