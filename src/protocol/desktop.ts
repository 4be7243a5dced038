import { z } from 'zod';
import type { RawRequest } from './requests.ts';
import { configSchema } from './settings.ts';
import type { EngineEvent } from './views.ts';

const { string, number, boolean, strictObject: input, object } = z;
const nothing = input({});
const none = z.void();
const pixels = number().min(-100_000).max(100_000);

const replayStateSchema = object({
  url: string(),
  /** The capture that is on show; null when the address is not archived. */
  captureId: number().nullable(),
  isLoading: boolean(),
  canGoBack: boolean(),
  canGoForward: boolean(),
  /** What the page asked for that is not archived. */
  missing: z.array(string()),
  failure: string().nullable(),
});
export type ReplayState = z.infer<typeof replayStateSchema>;

/** What only the desktop shell can do: dialogs, files that the user picks, and the replay view. */
export const desktopSchemas = {
  home: {
    input: nothing,
    output: object({
      recent: z.array(object({ dir: string(), name: string(), bytes: number(), openedAtMs: number() })),
    }),
  },
  /** A folder that does not exist yet, named after `name`. */
  suggestFolder: { input: input({ name: string().max(300) }), output: string() },
  chooseFolder: { input: input({ purpose: z.enum(['open', 'create']) }), output: string().nullable() },
  revealCollection: { input: nothing, output: none },
  decodeFile: { input: input({ bytes: z.instanceof(Uint8Array) }), output: string() },
  loadConfig: { input: nothing, output: configSchema.nullable() },
  saveConfig: { input: input({ config: z.record(string(), z.unknown()) }), output: string().nullable() },
  replayShow: { input: input({ url: string(), timeMs: number(), captureId: number().int().nullable() }), output: none },
  /** Null hides the view. */
  replayPlace: {
    input: input({ bounds: input({ x: pixels, y: pixels, width: pixels, height: pixels }).nullable() }),
    output: none,
  },
  replayGo: { input: input({ to: z.enum(['back', 'forward', 'reload']) }), output: none },
  replayScripts: { input: input({ enabled: boolean() }), output: none },
  replayClose: { input: nothing, output: none },
};

export type DesktopName = keyof typeof desktopSchemas;
export type DesktopInput<Name extends DesktopName> = z.infer<(typeof desktopSchemas)[Name]['input']>;
export type DesktopOutput<Name extends DesktopName> = z.infer<(typeof desktopSchemas)[Name]['output']>;

/** Everything that can be done from a menu or a shortcut. The menu and the window both read this. */
export const ACTIONS = {
  newCrawl: { label: 'New Crawl…', keys: 'CmdOrCtrl+N' },
  open: { label: 'Open Collection…', keys: 'CmdOrCtrl+O' },
  demo: { label: 'Try the Demo', keys: undefined },
  togglePause: { label: 'Pause or Resume', keys: 'CmdOrCtrl+P' },
  stop: { label: 'Stop', keys: 'CmdOrCtrl+.' },
  showMonitor: { label: 'Monitor', keys: 'CmdOrCtrl+1' },
  showFrontier: { label: 'Frontier', keys: 'CmdOrCtrl+2' },
  showArchive: { label: 'Archive', keys: 'CmdOrCtrl+3' },
  showSettings: { label: 'Settings', keys: 'CmdOrCtrl+,' },
} as const;
export type ActionName = keyof typeof ACTIONS;

export type WindowEvent =
  | EngineEvent
  | { type: 'replay'; state: ReplayState }
  | { type: 'action'; name: ActionName }
  | { type: 'engine-died'; message: string };

/** Errors cross as values, because Electron would wrap their messages in its own words. */
export type Reply = { result: unknown } | { error: string };

/** All that the window can reach. */
export interface Bridge {
  engine(request: RawRequest): Promise<Reply>;
  desktop(request: RawRequest): Promise<Reply>;
  subscribe(listener: (event: WindowEvent) => void): void;
}
