import { EventEmitter } from 'node:events';
import { hasLiveWriter } from '../../collection/collection.ts';
import { hasWatch, WATCH_LOCK_NAME, WatchStore } from '../../collection/watch-store.ts';
import { messageOf } from '../../protocol/errors.ts';
import type { Check, Notice } from '../../protocol/watch.ts';
import { realFolder } from '../../settings/secrets.ts';
import { type Clock, systemClock } from '../../system/clock.ts';
import type { Workspace } from '../workspace/workspace.ts';
import type { Alert } from './alert.ts';
import { secretsFolder } from './channels.ts';
import { takeNotices } from './outbox.ts';
import { Watcher } from './watcher.ts';

/** Another process may edit a watch, so its file is read again and again. */
const TICK_MS = 1000;
const TICKS_PER_LISTING = 10;

interface WatchesEvents {
  check: [dir: string, check: Omit<Check, 'deliveries'>, alerts: Alert[]];
  log: [dir: string, text: string];
  /** Desktop notices are taken only while somebody listens for them. */
  notice: [dir: string, notice: Notice];
  /** The collections whose schedule this process keeps have changed. */
  kept: [dirs: string[]];
}

interface WatchesOptions {
  clock?: Clock;
  /** A collection's address in the monitor that this process serves. */
  monitorUrl?(dir: string): string;
  /** Collections to look at, beside those that are added or opened. It is asked now and then. */
  dirs?(): string[];
  /** Merely opening a copy, or somebody else's collection, must not start crawls and send alerts. */
  skipsMoved?: boolean;
}

/** Keeps the schedules of the collections that it is told of, and of those that are opened in the workspace. */
export class Watches extends EventEmitter<WatchesEvents> {
  private readonly dirs = new Set<string>();
  private readonly watchers = new Map<string, Watcher>();
  private readonly closing = new Set<Promise<void>>();
  private readonly lastErrors = new Map<string, string>();
  private readonly clock: Clock;
  private cancelTimer: () => void;
  private ticks = 0;

  constructor(
    private readonly workspace: Workspace,
    private readonly options: WatchesOptions = {},
  ) {
    super();
    this.clock = options.clock ?? systemClock;
    workspace.on('message', ({ type }, { dir }) => type === 'snapshot' && dir !== null && this.add(dir));
    this.cancelTimer = this.clock.at(this.clock.nowMs(), () => this.tick());
  }

  add(...dirs: string[]): void {
    for (const dir of dirs) this.dirs.add(realFolder(dir));
  }

  keeps(dir: string): boolean {
    return this.watchers.has(realFolder(dir));
  }

  /** Call it before the workspace stops its crawls, so that they go on at the next start. */
  async close({ sendsFirst = false } = {}): Promise<void> {
    this.cancelTimer();
    // The first flush may be one that had begun before the last alert was made.
    for (const { outbox } of sendsFirst ? this.watchers.values() : []) await outbox.flush().then(() => outbox.flush());
    for (const dir of this.watchers.keys()) this.drop(dir);
    await Promise.all(this.closing);
  }

  private tick(): void {
    this.cancelTimer = this.clock.at(this.clock.nowMs() + TICK_MS, () => this.tick());
    if (this.ticks++ % TICKS_PER_LISTING === 0) this.addListed();
    for (const dir of this.dirs) {
      try {
        this.look(dir);
        this.lastErrors.delete(dir);
      } catch (error) {
        if (this.lastErrors.get(dir) !== messageOf(error)) this.emit('log', dir, messageOf(error));
        this.lastErrors.set(dir, messageOf(error));
      }
    }
  }

  private addListed(): void {
    try {
      this.add(...(this.options.dirs?.() ?? []));
    } catch {
      // A folder that cannot be listed just now is listed the next time.
    }
  }

  private look(dir: string): void {
    using store = hasWatch(dir) ? new WatchStore(dir) : null;
    const state = store?.read();
    if (!store || !state?.isOn || (this.options.skipsMoved && state.folder !== dir)) {
      this.drop(dir, true);
      return;
    }
    if (this.listenerCount('notice') > 0) for (const notice of takeNotices(store)) this.emit('notice', dir, notice);
    if (!this.watchers.has(dir) && !hasLiveWriter(dir, WATCH_LOCK_NAME)) {
      const watcher = new Watcher(this.workspace, dir, {
        clock: this.clock,
        secrets: this.workspace.secrets.of(secretsFolder(dir)),
        monitorUrl: this.options.monitorUrl?.(dir) ?? null,
        log: (text) => this.emit('log', dir, text),
        onCheck: (check, alerts) => this.emit('check', dir, check, alerts),
      });
      this.emit('kept', [...this.watchers.set(dir, watcher).keys()]);
    }
    this.watchers.get(dir)?.tick(state);
  }

  private drop(dir: string, isOff = false): void {
    const watcher = this.watchers.get(dir);
    if (!watcher) return;
    this.watchers.delete(dir);
    const closed: Promise<void> = watcher.close(isOff).finally(() => this.closing.delete(closed));
    this.closing.add(closed);
    if (isOff) this.emit('kept', [...this.watchers.keys()]);
  }
}
