import { createRequire } from 'node:module';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { parentPort, type TransferListItem, Worker } from 'node:worker_threads';
import { type BirpcReturn, createBirpc } from 'birpc';
import type { Task } from '../protocol/analysis.ts';
import { messageOf, UsageError } from '../protocol/errors.ts';

type WorkerName = 'engine' | 'inspect' | 'query' | 'job' | 'text';

/** What the two sides of a thread offer each other. */
interface WorkerSide {
  call(call: unknown, transfer: TransferListItem[]): unknown;
  exit(): void;
}
interface ParentSide {
  event(event: unknown): void;
}

/** An error loses its class on the way between threads. */
interface SentError {
  message: string;
  isUsage?: boolean;
}

const NO_TIMEOUT = -1;
const EXIT_GRACE_MS = 30_000;

/** A worker thread that answers calls. It starts on the first call, and again after it has died. */
export class Thread<Call, Result> {
  /** The calls under way. */
  load = 0;
  private running: { worker: Worker; rpc: BirpcReturn<WorkerSide, ParentSide>; exited: Promise<unknown> } | null = null;

  constructor(
    private readonly name: WorkerName,
    private readonly hooks: { onEvent?(event: unknown): void; onDeath?(message: string): void } = {},
  ) {}

  async call(call: Call, transfer: TransferListItem[] = []): Promise<Result> {
    this.load++;
    try {
      return (await this.start().call(call, transfer)) as Result;
    } catch (error) {
      const { message, isUsage } = error as SentError;
      throw isUsage ? new UsageError(message) : new Error(message);
    } finally {
      this.load--;
    }
  }

  start(): WorkerSide {
    if (this.running) return this.running.rpc;
    const path = createRequire(import.meta.url).resolve(`#workers/${this.name}`);
    const worker = new Worker(path, { execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 24 } });
    const rpc = createBirpc<WorkerSide, ParentSide>(
      // Outside birpc's own call, which would swallow what a listener throws.
      { event: (event) => queueMicrotask(() => this.hooks.onEvent?.(event)) },
      {
        post: (message) => worker.postMessage(message, message.a?.[1]),
        on: (listener) => void worker.on('message', listener),
        timeout: NO_TIMEOUT,
      },
    );
    let cause = 'it exited';
    worker.on('error', (error) => {
      cause = messageOf(error);
    });
    worker.on('exit', () => {
      if (this.running?.worker !== worker) return;
      const message = `The ${this.name} thread stopped: ${cause}`;
      this.rejectCalls(message);
      this.hooks.onDeath?.(message);
    });
    const exited = new Promise<unknown>((resolve) => worker.once('exit', resolve));
    this.running = { worker, rpc, exited };
    return rpc;
  }

  async stop(): Promise<void> {
    const { running } = this;
    if (!running) return;
    // It ends itself between two turns. `terminate` can abort the whole process while it loads, or is inside SQLite.
    void running.rpc.exit.asEvent();
    this.rejectCalls(`The ${this.name} thread was closed`);
    const timer = setTimeout(() => running.worker.terminate(), EXIT_GRACE_MS);
    await running.exited;
    clearTimeout(timer);
  }

  private rejectCalls(message: string): void {
    this.running?.rpc.$close(new Error(message));
    this.running = null;
  }
}

/** The worker's side of a `Thread`. Returns the function that sends events. */
export function answerCalls<Call>(answer: (call: Call) => Promise<unknown>): (event: unknown) => void {
  const port = parentPort;
  if (!port) throw new Error('This file runs as a worker thread only.');
  const sendable = (error: unknown): SentError => ({ message: messageOf(error), isUsage: error instanceof UsageError });
  const rpc = createBirpc<ParentSide, WorkerSide>(
    { call: (call) => answer(call as Call), exit: () => process.exit() },
    {
      post: (message) => port.postMessage(message.e ? { ...message, e: sendable(message.e) } : message),
      on: (listener) => void port.on('message', listener),
      // A result that cannot be cloned then fails its call, and not the thread.
      onGeneralError: () => true,
    },
  );
  return rpc.event.asEvent;
}

const TURN_MS = 50;

/**
 * A function for a long loop to await: it yields to the event loop now and then, and throws once the task is cancelled.
 */
export function createYielder({ signal }: Task): () => Promise<void> {
  let turnedAtMs = performance.now();
  return async () => {
    if (performance.now() - turnedAtMs > TURN_MS) {
      await nextTurn();
      turnedAtMs = performance.now();
    }
    signal?.throwIfAborted();
  };
}
