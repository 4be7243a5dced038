// What `andante serve` adds to the protocol, and how messages cross a WebSocket.
import * as z from 'zod';
import { strictObject as input, string } from 'zod';
import { recipeSchema } from './analysis.ts';
import { desktopSchemas, type ReplaySlot } from './desktop.ts';
import { UsageError } from './errors.ts';
import type { requestSchemas } from './requests.ts';
import { configSchema } from './settings-schema.ts';
import type { EngineEvent } from './views.ts';

/** The WebSocket subprotocol. Its number changes when old clients would misread the messages. */
export const SUBPROTOCOL = 'andante.1';
/** A browser cannot set headers on a WebSocket, so it offers the token, in hex, as a second subprotocol. */
export const TOKEN_SUBPROTOCOL = 'token.';
/**
 * A third subprotocol, for a client that keeps a collection of its own. After it comes the one to begin with: its folder
 * in hex, nothing for none, or `CURRENT_VIEW`. A client without it follows the server's current collection until it opens one.
 */
export const VIEW_SUBPROTOCOL = 'view.';
export const CURRENT_VIEW = 'current';
export const MAX_REQUEST_BYTES = 32 * 1024 * 1024;
export const HEARTBEAT_MS = 10_000;

export const CHANGES_COLLECTION_SHOWN: string[] = ['start', 'open', 'joinFleet', 'watchFleet', 'close'];

/** The address of a file that is being uploaded or downloaded, relative to the server's. It stands in for a job's path. */
const transfer = string();

export const remoteSchemas = {
  home: desktopSchemas.home,
  leave: desktopSchemas.leave,
  suggestFolder: desktopSchemas.suggestFolder,
  decodeFile: desktopSchemas.decodeFile,
  keepCookies: desktopSchemas.keepCookies,
  newTransfer: { input: input({ name: string().min(1).max(300) }), output: transfer },
  /** False after a job that was cancelled. */
  hasTransfer: { input: input({ transfer }), output: z.boolean() },
  readConfig: { input: input({ transfer }), output: configSchema },
  writeConfig: { input: desktopSchemas.saveConfig.input.extend({ transfer }), output: z.void() },
  readRecipe: { input: input({ transfer }), output: recipeSchema },
  writeRecipe: { input: input({ transfer, recipe: recipeSchema }), output: z.void() },
};

type AllSchemas = typeof requestSchemas & typeof remoteSchemas;
export type RemoteRequestName = keyof AllSchemas;
export type RemoteInput<Name extends RemoteRequestName> = z.infer<AllSchemas[Name]['input']>;
export type RemoteOutput<Name extends RemoteRequestName> = z.infer<AllSchemas[Name]['output']>;

interface Welcome {
  root: string;
  /** Otherwise `root` is a folder of collections. */
  isOneCollection: boolean;
  /** Authorises requests to the simple replay, and nothing else, for as long as this connection lasts. */
  replayKey: string;
}

/** What the simple replay has been asked for. It cannot be read off a sandboxed frame. */
export type ReplayEvent =
  /** `pageId` is the capture whose link this address was made for. */
  | {
      type: 'replay-visit';
      slot: ReplaySlot;
      url: string;
      captureId: number | null;
      isRendered: boolean;
      pageId?: number;
    }
  | { type: 'replay-miss'; slot: ReplaySlot; url: string }
  | { type: 'replay-near'; slot: ReplaySlot; url: string; archivedUrl: string };

export type ServerEvent = EngineEvent | ReplayEvent;
export type ServerMessage =
  | { id: number; result?: unknown; error?: string }
  | { event: ServerEvent }
  | { welcome: Welcome }
  | { heartbeat: true };

export const clientMessageSchema = input({ id: z.number().int(), name: string(), input: z.unknown() });

/** One resource of the simple replay: a `page` fills the view, a `frame` is inside one, and a `part` is neither. */
export interface ReplayAddress {
  key: string;
  slot: ReplaySlot;
  as: 'page' | 'frame' | 'part';
  timeMs: number;
  captureId: number | null;
  /** The capture of the page that refers to it. */
  pageId?: number;
  url: string;
}

/** Relative, so that it holds under a reverse proxy's path, and free of all that CSS or a `srcset` would escape. */
export function replayHref({ key, slot, as, timeMs, captureId, pageId, url }: ReplayAddress): string {
  const named = captureId === null ? null : { capture: String(captureId) };
  const from = pageId === undefined ? null : { from: String(pageId) };
  return `replay?${new URLSearchParams({ key, slot, as, time: String(timeMs), ...named, ...from, url })}`;
}

export const isServerAddress = (text: string): boolean => /^(http|ws)s?:\/\//i.test(text);

/** Splits the address that `andante serve` prints. */
export function parseAddress(text: string): { base: string; token: string | null } {
  const typed = text.trim();
  const url = URL.parse(typed.includes('://') ? typed.replace(/^ws/i, 'http') : `http://${typed}`);
  if (!url || !/^https?:$/.test(url.protocol))
    throw new UsageError('That is not the address of a server. Paste the line that "andante serve" printed.');
  // Not read as a query, where a token's + would become a space.
  const token =
    /^#token=(.+)/
      .exec(url.hash)?.[1]
      ?.replace(/%([2-7][\da-f])/gi, (_all, hex) => String.fromCharCode(Number.parseInt(hex, 16))) ?? null;
  return { base: url.origin + url.pathname.replace(/\/?(index\.html)?$/, '/'), token };
}

type Fields = Record<string, unknown>;

/** JSON text. Where a field of `input` or `result` holds bytes: four bytes of length, that much JSON, then the bytes. */
export function encodeMessage(message: object): string | Uint8Array<ArrayBuffer> {
  const part = 'input' in message ? 'input' : 'result';
  const payload = (message as Fields)[part];
  const fields = typeof payload === 'object' && payload !== null ? Object.entries(payload) : [];
  const [field, bytes] = fields.find(([, value]) => value instanceof Uint8Array) ?? [];
  if (field === undefined) return JSON.stringify(message);
  const rest = { ...message, [part]: { ...(payload as Fields), [field]: undefined }, bytesIn: field };
  const head = new TextEncoder().encode(JSON.stringify(rest));
  const frame = new Uint8Array(4 + head.length + bytes.length);
  new DataView(frame.buffer).setUint32(0, head.length);
  frame.set(head, 4);
  frame.set(bytes, 4 + head.length);
  return frame;
}

export function decodeMessage(data: string | Uint8Array): unknown {
  if (typeof data === 'string') return JSON.parse(data);
  const end = 4 + new DataView(data.buffer, data.byteOffset, data.byteLength).getUint32(0);
  const { bytesIn, ...message } = JSON.parse(new TextDecoder().decode(data.subarray(4, end)));
  const part = 'input' in message ? 'input' : 'result';
  return { ...message, [part]: { ...message[part], [bytesIn]: data.subarray(end) } };
}
