import * as z from 'zod';
import { boolean, strictObject as input, number, object, string } from 'zod';
import {
  jobResultSchema,
  pageScopeSchema,
  ROW_FORMATS,
  recipeSchema,
  reportChoiceSchema,
  urlFilterSchema,
} from './analysis.ts';
import { linkFilterSchema } from './links.ts';
import type { RawRequest } from './requests.ts';
import { configSchema } from './settings-schema.ts';
import type { EngineEvent } from './views.ts';
import { noticeSchema } from './watch.ts';

const nothing = input({});
const none = z.void();
const pixels = number().min(-100_000).max(100_000);

/** A notice that stays in the window until it is dismissed. `remark` says why the system did not show it. */
export const keptNoticeSchema = noticeSchema.extend({ id: string(), atMs: number(), remark: string().optional() });
export type KeptNotice = z.infer<typeof keptNoticeSchema>;
export const MAX_KEPT_NOTICES = 100;

/** Two views can be on show at once, to compare captures. */
const slot = z.enum(['main', 'second']);
export type ReplaySlot = z.infer<typeof slot>;
/** Null when the user closes the dialog. */
const jobOutput = jobResultSchema.nullable();

/** The most that a replay lists as missing. */
export const MAX_MISSING_URLS = 500;

const replayStateSchema = object({
  url: string(),
  /** The capture that is on show; null when the address is not archived. */
  captureId: number().nullable(),
  isLoading: boolean(),
  canGoBack: boolean(),
  canGoForward: boolean(),
  /** What the page asked for that is not archived. */
  missing: z.array(string()),
  /** The same for POSTs and the like, which cannot be queued. */
  missingQueries: z.array(object({ method: string(), url: string() })),
  /** What it asked for that was answered by a near match. */
  near: z.array(object({ url: string(), archivedUrl: string() })),
  /** The page on show is its rendered DOM. */
  isRendered: boolean(),
  failure: string().nullable(),
});
export type ReplayState = z.infer<typeof replayStateSchema>;

/** The server that the monitor is showing, in place of an engine of its own. */
const attachmentSchema = object({
  /** Without the token. */
  address: string(),
  /** A `lost` connection is tried again; a `refused` one is not. */
  state: z.enum(['connecting', 'connected', 'lost', 'refused']),
  problem: string().nullable(),
  /** The collection, or the folder of collections, that it serves. */
  root: string(),
  isOneCollection: boolean(),
});
export type Attachment = z.infer<typeof attachmentSchema>;

const listedCollectionSchema = object({
  dir: string(),
  name: string(),
  bytes: number(),
  openedAtMs: number(),
  /** In words, such as "Crawling" or "Can be resumed". */
  state: string(),
  /** While any process is crawling into it. */
  live: object({ saved: number(), queued: number(), rate: number() }).optional(),
});
export type ListedCollection = z.infer<typeof listedCollectionSchema>;

/** What the shell around the monitor does: dialogs, files that the user picks, and the replay view. */
export const desktopSchemas = {
  attachment: { input: nothing, output: attachmentSchema.nullable() },
  /** The token is in the address unless it is given apart. */
  attach: { input: input({ address: string(), token: string() }), output: none },
  detach: { input: nothing, output: none },
  /** The names of the secrets that the app remembers. */
  storedSecrets: { input: nothing, output: object({ names: z.array(string()), isOnDisk: boolean() }) },
  forgetSecrets: { input: nothing, output: none },
  home: { input: nothing, output: object({ recent: z.array(listedCollectionSchema) }) },
  /** Shows no collection. Unlike `close`, it leaves a crawl running. */
  leave: { input: nothing, output: none },
  /** A further window or tab, on this collection or on the start screen. */
  newWindow: { input: input({ dir: string().nullable() }), output: none },
  dismissNotices: { input: input({ ids: z.array(string()) }), output: none },
  /** A folder that does not exist yet, named after `name`. */
  suggestFolder: { input: input({ name: string().max(300) }), output: string() },
  chooseFolder: { input: input({ purpose: z.enum(['open', 'create']) }), output: string().nullable() },
  revealCollection: { input: nothing, output: none },
  decodeFile: { input: input({ bytes: z.instanceof(Uint8Array) }), output: string() },
  /** Stores a cookies.txt on the server, and gives its path there. */
  keepCookies: { input: input({ bytes: z.instanceof(Uint8Array) }), output: string() },
  loadConfig: { input: nothing, output: configSchema.nullable() },
  saveConfig: { input: input({ config: z.record(string(), z.unknown()) }), output: string().nullable() },
  loadRecipe: { input: nothing, output: recipeSchema.nullable() },
  saveRecipe: { input: input({ recipe: recipeSchema }), output: string().nullable() },
  runRecipe: { input: input({ recipe: recipeSchema, format: z.enum(ROW_FORMATS) }), output: jobOutput },
  exportMarkdown: { input: input({ scope: pageScopeSchema, format: z.enum(['zip', 'jsonl']) }), output: jobOutput },
  exportMarkdownFolder: { input: input({ scope: pageScopeSchema }), output: jobOutput },
  exportUrls: { input: urlFilterSchema, output: jobOutput },
  exportLinks: { input: linkFilterSchema, output: jobOutput },
  exportArchive: { input: nothing, output: jobOutput },
  saveReport: { input: reportChoiceSchema, output: jobOutput },
  /** Null asks which. With no collection open, they go into a new one. */
  importFiles: { input: input({ paths: z.array(string()).nullable() }), output: jobOutput },
  replayShow: {
    input: input({ slot, url: string(), timeMs: number(), captureId: number().int().nullable(), scripts: boolean() }),
    output: none,
  },
  /** Null hides the view. With `pageWidth`, the page is laid out at that width and scaled down to fit. */
  replayPlace: {
    input: input({
      slot,
      bounds: input({ x: pixels, y: pixels, width: pixels, height: pixels }).nullable(),
      pageWidth: pixels.nullable(),
    }),
    output: none,
  },
  replayGo: { input: input({ to: z.enum(['back', 'forward']) }), output: none },
  replaySave: { input: input({ format: z.enum(['png', 'pdf']) }), output: string().nullable() },
  /** Waits for a click on an element of the page, and gives a field for it. Null when it is called off. */
  /** Resolves with a selector that counts its way down to the element that was clicked. */
  replayPick: { input: input({ isOn: boolean() }), output: string().nullable() },
  /** Whether archived scripts may run: always inside Chromium's sandbox, and without it only by the user's `choice`. */
  replayScripts: {
    input: input({ choice: z.enum(['allowed', 'refused']).optional() }),
    output: z.enum(['sandboxed', 'undecided', 'allowed', 'refused']),
  },
  replayClose: { input: input({ slot }), output: none },
};

export type DesktopName = keyof typeof desktopSchemas;
export type DesktopInput<Name extends DesktopName> = z.infer<(typeof desktopSchemas)[Name]['input']>;
export type DesktopOutput<Name extends DesktopName> = z.infer<(typeof desktopSchemas)[Name]['output']>;

/** Everything that can be done from a menu or a shortcut. The menu and the window both read this. */
export const ACTIONS = {
  newCrawl: { label: 'New Crawl…', keys: 'CmdOrCtrl+N' },
  newWindow: { label: 'New Window', keys: 'CmdOrCtrl+Shift+N' },
  open: { label: 'Open Collection…', keys: 'CmdOrCtrl+O' },
  demo: { label: 'Try the Demo', keys: undefined },
  watchFleet: { label: 'Watch a Fleet…', keys: undefined },
  attach: { label: 'Attach to a Server…', keys: undefined },
  detach: { label: 'Detach from the Server', keys: undefined },
  secrets: { label: 'Stored Secrets…', keys: undefined },
  import: { label: 'Import WARC or WACZ…', keys: 'CmdOrCtrl+I' },
  export: { label: 'Export WACZ or CDXJ…', keys: 'CmdOrCtrl+E' },
  report: { label: 'Save a Run Report…', keys: undefined },
  verify: { label: 'Verify the Collection', keys: undefined },
  reindex: { label: 'Rebuild the Index', keys: undefined },
  crawlAgain: { label: 'Crawl Again', keys: undefined },
  togglePause: { label: 'Pause or Resume', keys: 'CmdOrCtrl+P' },
  stop: { label: 'Stop', keys: 'CmdOrCtrl+.' },
  showMonitor: { label: 'Monitor', keys: 'CmdOrCtrl+1' },
  showFrontier: { label: 'Frontier', keys: 'CmdOrCtrl+2' },
  showArchive: { label: 'Archive', keys: 'CmdOrCtrl+3' },
  showExtract: { label: 'Extract', keys: 'CmdOrCtrl+4' },
  showLinks: { label: 'Links', keys: undefined },
  showExits: { label: 'Exits', keys: 'CmdOrCtrl+5' },
  showSettings: { label: 'Settings', keys: 'CmdOrCtrl+,' },
} as const;
export type ActionName = keyof typeof ACTIONS;

/** Each menu's actions, in groups. */
export const MENUS = {
  File: [
    ['newCrawl', 'newWindow', 'open', 'demo'],
    ['watchFleet', 'attach', 'detach', 'secrets'],
    ['import', 'export', 'report'],
  ],
  Crawl: [
    ['togglePause', 'stop', 'crawlAgain'],
    ['verify', 'reindex'],
  ],
  View: [['showMonitor', 'showFrontier', 'showArchive', 'showExtract', 'showLinks', 'showExits', 'showSettings']],
} satisfies Record<string, ActionName[][]>;

/** The monitor's own page may load its own files, and nothing else. */
export const MONITOR_POLICY =
  "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

export type WindowEvent =
  | EngineEvent
  | { type: 'replay'; slot: ReplaySlot; state: ReplayState }
  | { type: 'action'; name: ActionName }
  | { type: 'attachment'; attachment: Attachment | null }
  | { type: 'notices'; notices: KeptNotice[] }
  | { type: 'engine-died'; message: string };

/** Errors cross as values, because Electron would wrap their messages in its own words. */
export type Reply = { result: unknown } | { error: string };

/** All that the window can reach. */
export interface Bridge {
  engine(request: RawRequest): Promise<Reply>;
  desktop(request: RawRequest): Promise<Reply>;
  /** What `importFiles` knows a dropped file by: on the desktop, its path. */
  pathOf(file: File): string;
  /** Each `WindowEvent` comes as JSON, because the bridge copies objects many times more slowly than text. */
  subscribe(listener: (json: string) => void): void;
}
