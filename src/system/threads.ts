import { createRequire } from 'node:module';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { parentPort, type TransferListItem, Worker } from 'node:worker_threads';
import type { Task } from '../protocol/analysis.ts';
import { messageOf, UsageError } from '../protocol/errors.ts';

type WorkerName = 'engine' | 'inspect' | 'query' | 'job';
type Reply =
  | { id: number; result?: unknown; error?: { message: string; isUsage: boolean } }
  | { event: unknown }
  | { isReady: true };

interface ThreadHooks {
  onEvent?(event: unknown): void;
  onDeath?(message: string): void;
}

/** A worker thread that answers calls. It starts on the first call, and again after it has died. */
export class Thread<Call, Result> {
  private worker: Worker | null = null;
  private readonly pending = new Map<number, { resolve(result: Result): void; reject(error: Error): void }>();
  private lastId = 0;
  private loaded: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly name: WorkerName,
    private readonly hooks: ThreadHooks = {},
  ) {}

  get load(): number {
    return this.pending.size;
  }

  call(call: Call, transfer: TransferListItem[] = []): Promise<Result> {
    return new Promise((resolve, reject) => {
      const id = ++this.lastId;
      this.start().postMessage({ id, call }, transfer);
      this.pending.set(id, { resolve, reject });
    });
  }

  start(): Worker {
    if (this.worker) return this.worker;
    const path = createRequire(import.meta.url).resolve(`#workers/${this.name}`);
    const worker = new Worker(path, { execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 24 } });
    let cause = 'it exited';
    worker.on('message', (reply: Reply) => this.receive(reply));
    worker.on('error', (error) => {
      cause = messageOf(error);
    });
    worker.on('exit', () => {
      const message = `The ${this.name} thread stopped: ${cause}`;
      if (this.worker !== worker) return;
      this.abandon(message);
      this.hooks.onDeath?.(message);
    });
    this.loaded = new Promise((resolve) => worker.once('message', resolve).once('exit', resolve));
    this.worker = worker;
    return worker;
  }

  async stop(): Promise<void> {
    const { worker, loaded } = this;
    this.abandon(`The ${this.name} thread was closed`);
    // Ending a thread while it links its modules can abort the whole process.
    await loaded;
    await worker?.terminate();
  }

  private abandon(message: string): void {
    this.worker = null;
    for (const { reject } of this.pending.values()) reject(new Error(message));
    this.pending.clear();
  }

  private receive(reply: Reply): void {
    if ('isReady' in reply) return;
    if ('event' in reply) {
      this.hooks.onEvent?.(reply.event);
      return;
    }
    const waiter = this.pending.get(reply.id);
    this.pending.delete(reply.id);
    if (reply.error) waiter?.reject(new (reply.error.isUsage ? UsageError : Error)(reply.error.message));
    else waiter?.resolve(reply.result as Result);
  }
}

/** The worker's side of a `Thread`. Returns the function that sends events. */
export function answerCalls<Call>(answer: (call: Call) => Promise<unknown>): (event: unknown) => void {
  const port = parentPort;
  if (!port) throw new Error('This file runs as a worker thread only.');
  port.on('message', async ({ id, call }: { id: number; call: Call }) => {
    try {
      port.postMessage({ id, result: await answer(call) });
    } catch (error) {
      port.postMessage({ id, error: { message: messageOf(error), isUsage: error instanceof UsageError } });
    }
  });
  port.postMessage({ isReady: true });
  return (event) => port.postMessage({ event });
}

const TURN_MS = 50;

/** A function for a long loop to await: it lets messages in now and then, and throws once the task is cancelled. */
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
