// What passes between the app's main process and the thread that holds its collections.
import type { RawRequest } from './requests.ts';
import type { EngineEvent } from './views.ts';
import type { Notice } from './watch.ts';

/** The cookie key is no part of the protocol, so no client can set it. */
export type EngineCall =
  | { type: 'request'; session: number; request: RawRequest; cookieKey?: Uint8Array | null }
  | { type: 'leave' | 'end'; session: number }
  | { type: 'list'; recent: { dir: string; openedAtMs: number }[] }
  /** Keeps the watches of these collections. */
  | { type: 'watch'; dirs: string[]; cookieKey?: Uint8Array | null }
  | { type: 'close' };

export type ThreadEvent =
  | { type: 'event'; session: number; event: EngineEvent }
  /** For the keychain store. It is no event of an engine's, so no client can hear it. */
  | { type: 'secrets'; dir: string; values: Record<string, string> }
  /** How many crawls this process runs, and how many of those the user has not paused. */
  | { type: 'crawls'; running: number; active: number }
  /** The collections whose watch this process keeps. */
  | { type: 'watches'; dirs: string[] }
  | { type: 'notice'; dir: string; notice: Notice }
  /** News of a crawl that no window shows. */
  | { type: 'news'; title: string; text: string };
