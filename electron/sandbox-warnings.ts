import { app, clipboard, dialog } from 'electron';
import { canUseSandbox, sandboxAdvice, sandboxError, unsandboxedWarning, whyNoSandbox } from '../src/system/sandbox.ts';

/** Given by electron/start-andante. */
export const EXPLAIN_SWITCH = '--andante-explain-sandbox';

/** Says why the app cannot start, and shows no page. */
export async function explainSandbox(): Promise<void> {
  const detail = sandboxError(process.execPath).message;
  console.error(detail);
  await app.whenReady();
  const buttons = ['Copy and Quit', 'Quit'];
  const { response } = await dialog.showMessageBox({ type: 'error', message: 'Andante cannot start', detail, buttons });
  if (response === 0) await clipboard.writeText(detail);
  app.exit(1);
}

/** Null if the sandbox is on. An AppImage's launcher turns it off by itself where it finds no user namespaces. */
export function missingSandboxWarning(): { text: string; isAskedFor: boolean } | null {
  if (!app.commandLine.hasSwitch('no-sandbox')) return null;
  const reason = whyNoSandbox();
  if (reason) return { text: unsandboxedWarning(reason), isAskedFor: true };
  const warning = unsandboxedWarning('the app was started with --no-sandbox');
  const advice = canUseSandbox(process.execPath) ? '' : `\n${sandboxAdvice(process.execPath)}`;
  return { text: warning + advice, isAskedFor: false };
}
