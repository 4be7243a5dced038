import { WatchStore } from '../../collection/watch-store.ts';
import { messageOf } from '../../protocol/errors.ts';
import { formatDuration } from '../../protocol/format.ts';
import type { Notice } from '../../protocol/watch.ts';
import type { Secrets } from '../../settings/secrets.ts';
import type { Clock } from '../../system/clock.ts';
import { type Alert, noticeOf } from './alert.ts';
import { channelsOf, RefusedAlert, type Sent, sendAlert } from './channels.ts';

const FIRST_RETRY_MS = 2000;
const LONGEST_RETRY_MS = 3_600_000;
const GIVE_UP_AFTER_MS = 7 * 86_400_000;
const MAX_NOTICES = 3;

/** Sends one collection's waiting alerts. One counts as sent only once it was taken, so a kill can repeat it. */
export class Outbox {
  private readonly sending = new Map<Sent, Promise<void>>();
  private readonly closing = new AbortController();

  constructor(
    private readonly dir: string,
    private readonly secrets: Secrets,
    private readonly clock: Clock,
    private readonly log: (text: string) => void,
  ) {}

  /** Tries what is due. A channel that hangs holds up no other. */
  async flush(): Promise<void> {
    for (const channel of ['webhook', 'email'] as const) {
      if (this.sending.has(channel) || this.closing.signal.aborted) continue;
      const sent = this.sendDue(channel).catch((error: unknown) => this.log(messageOf(error)));
      this.sending.set(
        channel,
        sent.finally(() => this.sending.delete(channel)),
      );
    }
    await Promise.all(this.sending.values());
  }

  async close(): Promise<void> {
    this.closing.abort();
    await Promise.all(this.sending.values());
  }

  private async sendDue(channel: Sent): Promise<void> {
    const { clock, closing } = this;
    using store = new WatchStore(this.dir);
    while (!closing.signal.aborted) {
      const [due, state] = [store.nextDue<Alert>(channel, clock.nowMs()), store.read()];
      if (!due || !state?.isOn) return;
      const { id, alert, attempts } = due;
      if (!channelsOf(state.settings).includes(channel)) {
        store.settle(id, 'abandoned', 'This channel was taken out of the watch');
        continue;
      }
      try {
        await sendAlert(channel, alert, state.settings, this.secrets, closing.signal);
        store.settle(id, 'sent');
      } catch (error) {
        if (closing.signal.aborted) return;
        const askedMs = error instanceof RefusedAlert ? error.retryAfterMs : 0;
        const waitMs = Math.min(LONGEST_RETRY_MS, Math.max(askedMs, FIRST_RETRY_MS * 2 ** attempts));
        const isTooOld = clock.nowMs() - Date.parse(alert.time) > GIVE_UP_AFTER_MS;
        if (isTooOld) store.settle(id, 'abandoned', messageOf(error));
        else store.postpone(id, clock.nowMs() + waitMs, messageOf(error));
        this.log(
          `${messageOf(error)}. ${isTooOld ? 'The alert is given up' : `Trying again in ${formatDuration(waitMs)}`}.`,
        );
      }
    }
  }
}

/** The newest few of the desktop notices that wait. All of them then count as sent. */
export function takeNotices(store: WatchStore): Notice[] {
  const notices: Notice[] = [];
  for (let due = store.nextDue<Alert>('desktop', 0); due; due = store.nextDue<Alert>('desktop', 0))
    if (store.settle(due.id, 'sent')) notices.push(noticeOf(due.alert));
  return notices.slice(-MAX_NOTICES);
}
