import type { BrowserWindow, IpcMainEvent } from 'electron';
import * as z from 'zod';
import type { Reply } from '../src/protocol/desktop.ts';
import { messageOf } from '../src/protocol/errors.ts';
import type { RawRequest } from '../src/protocol/requests.ts';
import { isMonitorUrl } from './window.ts';

/** A type and not a constant, so that the preload bundles none of this file. */
export type Channel = 'andante:engine' | 'andante:desktop' | 'andante:event' | 'andante:reply';

const envelopeSchema = z.strictObject({ name: z.string(), input: z.unknown() });

/**
 * Takes requests from the monitor's own top frame only; each handler checks its payload against the protocol.
 * Replies are sent as events are. Those of `invoke` take another pipe, and can overtake the events that came before them.
 */
export function handleIpc(
  window: BrowserWindow,
  channel: Channel,
  handle: (request: RawRequest) => Promise<unknown>,
): void {
  const answer = async ({ sender, senderFrame }: IpcMainEvent, payload: unknown): Promise<Reply> => {
    const isMonitor = !window.isDestroyed() && sender === window.webContents && senderFrame === sender.mainFrame;
    if (!isMonitor || !isMonitorUrl(senderFrame?.url ?? '')) return { error: 'Only the monitor may make requests.' };
    try {
      return { result: await handle(envelopeSchema.parse(payload)) };
    } catch (error) {
      return { error: messageOf(error) };
    }
  };
  window.webContents.ipc.on(channel, async (event, id: unknown, payload: unknown) => {
    const reply = await answer(event, payload);
    if (!window.isDestroyed() && !window.webContents.isCrashed())
      event.reply('andante:reply' satisfies Channel, id, reply);
  });
}
