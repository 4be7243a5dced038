import type { BrowserWindow } from 'electron';
import { z } from 'zod';
import type { Reply } from '../src/protocol/desktop.ts';
import { messageOf } from '../src/protocol/errors.ts';
import type { RawRequest } from '../src/protocol/requests.ts';
import { isMonitorUrl } from './window.ts';

/** A type and not a constant, so that the preload bundles none of this file. */
export type Channel = 'andante:engine' | 'andante:desktop' | 'andante:event';

const envelopeSchema = z.strictObject({ name: z.string(), input: z.unknown() });

/** Takes requests from the monitor's own top frame only; each handler checks its payload against the protocol. */
export function handleIpc(
  window: BrowserWindow,
  channel: Channel,
  handle: (request: RawRequest) => Promise<unknown>,
): void {
  window.webContents.ipc.handle(channel, async ({ sender, senderFrame }, payload: unknown): Promise<Reply> => {
    const isMonitor = !window.isDestroyed() && sender === window.webContents && senderFrame === sender.mainFrame;
    if (!isMonitor || !isMonitorUrl(senderFrame?.url ?? '')) return { error: 'Only the monitor may make requests.' };
    try {
      return { result: await handle(envelopeSchema.parse(payload)) };
    } catch (error) {
      return { error: messageOf(error) };
    }
  });
}
