import type { WebContents } from 'electron';

const PROBE_EVERY_MS = 1000;
const MAX_UNANSWERED = 8;

/**
 * Chromium calls a page unresponsive only when it ignores input, so a script that spins would otherwise leave a blank
 * view, and a busy core, for as long as nobody clicks. Probes are counted and not timed, since the machine may sleep.
 */
export function watchForHang(contents: WebContents, onHang: () => void): void {
  let unanswered = 0;
  let timer: NodeJS.Timeout | undefined;
  const stop = (): void => clearInterval(timer);
  const hung = (): void => {
    stop();
    onHang();
  };
  const probe = (): void => {
    if (contents.isDestroyed()) stop();
    else if (++unanswered > MAX_UNANSWERED) hung();
    else
      contents.mainFrame.executeJavaScript('0').then(
        () => {
          unanswered = 0;
        },
        () => {},
      );
  };
  contents.on('did-navigate', () => {
    stop();
    unanswered = 0;
    timer = setInterval(probe, PROBE_EVERY_MS);
  });
  contents.on('unresponsive', hung).on('render-process-gone', stop).on('destroyed', stop);
}
