import type { FetchError } from './fetch-error.ts';

/** How long a request may be silent before its proxy is asked whether it is there. */
const SILENCE_MS = 1000;
const FIRST_PING_WAIT_MS = 2000;
/** A proxy that has left this many pings in a row unanswered may just ignore them, and gets the full time-outs. */
const MOST_MISSES = 3;

/** Resolves to the failure that the proxy has shown, if any. */
type Ping = (waitMs: number) => Promise<FetchError | null>;

interface ProxyState {
  heardAtMs: number;
  misses: number;
  /** One ping serves all the requests that wait. */
  pinging: Promise<FetchError | null> | null;
}

export interface ProxyWatch {
  /** Aborts with the request's own signal, and once the proxy is found frozen. */
  signal: AbortSignal;
  failure: FetchError | null;
  /** The head has come. */
  answered(): void;
  end(): void;
}

/** Finds a frozen proxy within seconds, so that its requests can go by another exit without sitting out a time-out. */
export class FrozenProxies {
  private readonly states = new Map<string, ProxyState>();

  watch(exit: string, stopped: AbortSignal, ping: Ping): ProxyWatch {
    const state = this.states.get(exit) ?? { heardAtMs: -Infinity, misses: 0, pinging: null };
    this.states.set(exit, state);
    const request = new AbortController();
    const stop = (): void => request.abort(stopped.reason);
    let isWaiting = true;
    const check = async (): Promise<void> => {
      // A proxy that brings other answers needs no asking yet.
      if (performance.now() - state.heardAtMs < SILENCE_MS) return void timer.refresh();
      const failure = await this.failureOf(state, ping);
      if (!isWaiting || !failure) return;
      watch.failure = failure;
      request.abort(failure);
    };
    const timer = setTimeout(check, SILENCE_MS);
    const watch: ProxyWatch = {
      signal: request.signal,
      failure: null,
      answered() {
        isWaiting = false;
        clearTimeout(timer);
        state.heardAtMs = performance.now();
      },
      end() {
        isWaiting = false;
        clearTimeout(timer);
        stopped.removeEventListener('abort', stop);
      },
    };
    stopped.addEventListener('abort', stop);
    if (stopped.aborted) stop();
    return watch;
  }

  private async failureOf(state: ProxyState, ping: Ping): Promise<FetchError | null> {
    const askedAtMs = performance.now();
    state.pinging ??= ping(FIRST_PING_WAIT_MS * 2 ** Math.min(state.misses, MOST_MISSES)).then((failure) => {
      state.pinging = null;
      if (failure?.kind !== 'exit') {
        if (!failure) state.misses = 0;
        return null;
      }
      return state.misses++ < MOST_MISSES && state.heardAtMs < askedAtMs ? failure : null;
    });
    return state.pinging;
  }
}
