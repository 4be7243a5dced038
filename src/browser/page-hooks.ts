// What runs in each document before its own scripts. It is sent as source, so it can use nothing from around it.

export interface PageHooks {
  /** While a request waits for its permit, so do the page's time-outs and polls. */
  holdTimers(isHeld: boolean): void;
  /** Resolves when the document has stopped changing, and no timer is about to change it. */
  settle(): Promise<void>;
  /** Whether any script would notice scrolling. */
  watchesScrolling(): boolean;
  notes: Set<string>;
  /** The addresses that were given to `window.open`. */
  opened: Set<string>;
}

export interface HookedWindow {
  __andante?: PageHooks;
}

export function installHooks(): void {
  /** Timers up to this long are waited for. Longer ones, up to the next limit, are run early. */
  const [SHORT_TIMER_MS, EARLY_TIMER_MS, MAX_RUN_EARLY] = [300, 5000, 12];
  /** How long a document has to stay as it is: as a rule, with a short timer pending, and while it is empty. */
  const [QUIET_MS, QUIET_WITH_TIMERS_MS, QUIET_WHILE_EMPTY_MS] = [60, 500, 2000];
  /** After both of these, a document that never rests is taken for an animation. */
  const [RESTLESS_MS, RESTLESS_FRAMES] = [2500, 20];
  const [setTimer, clearTimer, requestFrame] = [setTimeout, clearTimeout, requestAnimationFrame];
  const notes = new Set<string>();
  let [isHeld, watchesScrolling, isRestless, hasChanged, ranEarly] = [false, false, false, false, 0];

  const timers = new Map<number, { delayMs: number; nativeId: number; repeats: boolean; run(): void }>();
  const schedule = (repeats: boolean) => {
    return (handler: unknown, delay = 0, ...args: unknown[]): number => {
      const delayMs = Number(delay) || 0;
      const arm = (): number => Number(setTimer(onDue, delayMs));
      const onDue = (): void => {
        if (isHeld && delayMs > SHORT_TIMER_MS) timer.nativeId = arm();
        else timer.run();
      };
      const run = (): void => {
        clearTimer(timer.nativeId);
        if (repeats) timer.nativeId = arm();
        else timers.delete(id);
        if (typeof handler === 'function') handler.apply(window, args);
        else setTimer(String(handler));
      };
      const timer = { delayMs, nativeId: arm(), repeats, run };
      const id = timer.nativeId;
      timers.set(id, timer);
      return id;
    };
  };
  const cancel = (id: number): void => {
    clearTimer(timers.get(Number(id))?.nativeId ?? id);
    timers.delete(Number(id));
  };
  const timerFunctions = { setTimeout: schedule(false), setInterval: schedule(true) };
  Object.assign(window, timerFunctions, { clearTimeout: cancel, clearInterval: cancel });
  // These two run on the browser's own clock, which cannot be held.
  AbortSignal.timeout = (): AbortSignal => new AbortController().signal;
  Object.defineProperty(XMLHttpRequest.prototype, 'timeout', { get: () => 0, set() {} });

  const refuse = (note: string) => (): null => {
    notes.add(note);
    return null;
  };
  const refuseForm = refuse('A script tried to submit a form, which was not sent');
  HTMLFormElement.prototype.submit = refuseForm;
  addEventListener('submit', (event) => refuseForm() ?? event.preventDefault(), true);
  const opened = new Set<string>();
  const open = (url?: string | URL): null => {
    if (url) opened.add(URL.parse(url, document.baseURI)?.href ?? '');
    return refuse('A pop-up was blocked')();
  };
  Object.assign(window, { open, print() {}, close() {} });
  // Service workers and shared workers belong to no page, and WebRTC goes around every proxy.
  Reflect.deleteProperty(Navigator.prototype, 'serviceWorker');
  for (const name of ['SharedWorker', 'RTCPeerConnection', 'webkitRTCPeerConnection'])
    Reflect.deleteProperty(window, name);

  const observer = new MutationObserver(() => {
    hasChanged = true;
  });
  const observe = (root: Node): void => observer.observe(root, { childList: true, characterData: true, subtree: true });
  const spyOn = (owner: object, name: string, spy: (result: never, ...args: unknown[]) => void): void => {
    const original = Reflect.get(owner, name);
    Reflect.set(owner, name, function (this: unknown, ...args: unknown[]): unknown {
      const result = Reflect.apply(original, this, args);
      spy(result as never, ...args);
      return result;
    });
  };
  observe(document);
  spyOn(Element.prototype, 'attachShadow', observe);
  spyOn(IntersectionObserver.prototype, 'observe', () => {
    watchesScrolling = true;
  });
  spyOn(EventTarget.prototype, 'addEventListener', (_result, type) => {
    watchesScrolling ||= type === 'scroll' || type === 'scrollend';
  });

  /** One frame, and then the time in which the page does what it has put off. */
  const nextIdle = (): Promise<unknown> =>
    new Promise((resolve) => {
      // A frame that is out of sight is not drawn.
      if (window !== top) setTimer(resolve, 20);
      requestFrame(() => requestIdleCallback(resolve, { timeout: 100 }));
    });
  /** False if there is none left to run. */
  const runLongTimer = (): boolean => {
    const due = [...timers.values()].filter(
      ({ delayMs, repeats }) => !repeats && delayMs > SHORT_TIMER_MS && delayMs <= EARLY_TIMER_MS,
    );
    const [first] = due.sort((a, b) => a.delayMs - b.delayMs);
    if (!first || ranEarly++ >= MAX_RUN_EARLY) return false;
    try {
      first.run();
    } catch {
      // The page's own fault.
    }
    return true;
  };
  const quietMs = (): number => {
    const hasParts = document.querySelector('body > * > *, body > :not(div, main, script, noscript)') !== null;
    // biome-ignore lint/performance/useDomNodeTextContent: a script's source is no text
    if (window === top && !hasParts && !document.body?.innerText.trim()) return QUIET_WHILE_EMPTY_MS;
    return [...timers.values()].some(({ delayMs }) => delayMs <= SHORT_TIMER_MS) ? QUIET_WITH_TIMERS_MS : QUIET_MS;
  };
  const settle = async (): Promise<void> => {
    const startMs = performance.now();
    for (let [changedAtMs, quietRounds, rounds] = [startMs, 0, 0]; !isHeld; rounds++) {
      await nextIdle();
      const nowMs = performance.now();
      [changedAtMs, quietRounds] = hasChanged ? [nowMs, 0] : [changedAtMs, quietRounds + 1];
      hasChanged = false;
      if (document.readyState === 'loading') continue;
      const isQuiet = quietRounds >= 2 && nowMs - changedAtMs >= quietMs();
      isRestless ||= !isQuiet && nowMs - startMs > RESTLESS_MS && rounds > RESTLESS_FRAMES;
      if (isQuiet || (isRestless && nowMs - startMs > QUIET_WITH_TIMERS_MS)) {
        if (isHeld || !runLongTimer()) return;
        quietRounds = 0;
      }
    }
  };

  const hooks: PageHooks = {
    holdTimers(value) {
      isHeld = value;
    },
    settle,
    watchesScrolling: () =>
      watchesScrolling || Boolean(window.onscroll || document.onscroll || document.querySelector('[onscroll]')),
    notes,
    opened,
  };
  Object.defineProperty(window, '__andante', { value: hooks });
}
