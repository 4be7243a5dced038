// The protocol's requests about a watch. They only edit its file; whichever process keeps the schedule reads that.
import { randomUUID } from 'node:crypto';
import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Collection, hasLiveWriter } from '../../collection/collection.ts';
import { readMeta } from '../../collection/meta.ts';
import { lastFinishedRun, lastRun } from '../../collection/runs.ts';
import { hasWatch, WATCH_LOCK_NAME, WatchStore } from '../../collection/watch-store.ts';
import { messageOf, UsageError } from '../../protocol/errors.ts';
import type { Handlers } from '../../protocol/requests.ts';
import type { WatchSettings, WatchView, watchSchemas } from '../../protocol/watch.ts';
import { realFolder, type Secrets, type SecretsByCollection, type SecretValues } from '../../settings/secrets.ts';
import type { Clock } from '../../system/clock.ts';
import type { Alert } from './alert.ts';
import { channelsOf, missingSecrets, secretsFolder, sendAlert, splitChannelSecrets } from './channels.ts';
import { compileConditions } from './conditions.ts';
import { takeNotices } from './outbox.ts';
import { Schedule } from './schedule.ts';

const SHOWN_CHECKS = 500;

async function checkedSettings(given: WatchSettings): Promise<{ settings: WatchSettings; values: SecretValues }> {
  // cheerio is loaded only for those who watch.
  (await import('../../analysis/changes/compare.ts')).checkSubject(given.subject);
  const when = given.when.filter(Boolean);
  compileConditions(when, given.subject.recipe);
  const monitor = given.monitorUrl ? URL.parse(given.monitorUrl) : undefined;
  if (monitor === null || (monitor && !/^https?:$/.test(monitor.protocol)))
    throw new UsageError("The monitor's address must begin with https:// or http://.");
  const timeZone = given.timeZone || Intl.DateTimeFormat().resolvedOptions().timeZone;
  // The address that `serve` prints ends in its token.
  return splitChannelSecrets({
    ...given,
    when,
    timeZone,
    monitorUrl: monitor ? monitor.origin + monitor.pathname : '',
  });
}

function runsOf(dir: string): { lastStartMs: number; finishedRun: number | null } {
  using collection = Collection.openForReading(dir);
  const last = lastRun(collection.db);
  if (!last) throw new UsageError(`A watch repeats the last crawl, and ${dir} has none. Crawl into it first.`);
  if (readMeta(collection.db, 'enlistment')?.runId === last.id)
    throw new UsageError("This is one worker's part of a fleet, which cannot be watched by itself.");
  return { lastStartMs: last.startedAtMs, finishedRun: lastFinishedRun(collection.db) };
}

export function watchHandlers(
  opened: () => { dir: string; secrets: SecretsByCollection; clock: Clock },
): Handlers<typeof watchSchemas> {
  const dirOf = (): string => opened().dir;
  const ownSecrets = (dir = dirOf()): Secrets => opened().secrets.of(secretsFolder(dir));
  const withStore = <Result>(use: (store: WatchStore) => Result): Result | null => {
    if (!hasWatch(dirOf())) return null;
    using store = new WatchStore(dirOf());
    return use(store);
  };
  const view = (store: WatchStore): WatchView | null => {
    const [state, nowMs] = [store.read(), opened().clock.nowMs()];
    if (!state) return null;
    const { settings, isOn, isRequested, dueAtMs, pendingRun, baselineRun } = state;
    const schedule = new Schedule(settings);
    const openMs = schedule.openFromMs(nowMs);
    return {
      ...{ settings, isOn, pendingRun, baselineRun, isKept: hasLiveWriter(dirOf(), WATCH_LOCK_NAME) },
      nextRunAtMs: !isOn ? null : isRequested ? nowMs : schedule.openFromMs(Math.max(nowMs, dueAtMs)),
      closedUntilMs: openMs > nowMs ? openMs : null,
      missingSecrets: missingSecrets(settings, ownSecrets()),
      history: store.history(SHOWN_CHECKS),
    };
  };
  return {
    watch: () => withStore(view),
    takeNotices: () => withStore(takeNotices) ?? [],
    async setWatch({ settings: given }) {
      const dir = dirOf();
      const { settings, values } = await checkedSettings(given);
      const [schedule, { lastStartMs, finishedRun }] = [new Schedule(settings), runsOf(dir)];
      using store = new WatchStore(dir);
      ownSecrets(dir).provide(values);
      opened().secrets.adopt({ dir: secretsFolder(dir), config: settings });
      store.write((old) => {
        const isAsBefore = (...keys: (keyof WatchSettings)[]): boolean =>
          keys.every((key) => isDeepStrictEqual(old?.settings[key], JSON.parse(JSON.stringify(settings[key]))));
        const keepsTime = old?.isOn && isAsBefore('every', 'cron', 'timeZone');
        return {
          ...{ isRequested: false, pendingRun: null, trimmedRun: 0, ...old },
          ...{ settings, isOn: true, folder: realFolder(dir) },
          dueAtMs: keepsTime ? old.dueAtMs : schedule.firstDueMs(lastStartMs, opened().clock.nowMs()),
          // A recipe that was mended for a new layout finds nothing in the old one.
          baselineRun: old && isAsBefore('subject') ? old.baselineRun : finishedRun,
        };
      });
      store.makeAllDue();
    },
    steerWatch({ action }) {
      const state = withStore((store) => store.read());
      if (!state || (action === 'run-now' && !state.isOn))
        throw new UsageError('This collection is not being watched.');
      const changes = {
        off: () => ({ isOn: false, isRequested: false, pendingRun: null }),
        'run-now': () => ({ isRequested: true }),
        accept: () => ({ baselineRun: runsOf(dirOf()).finishedRun }),
      };
      withStore((store) => store.update(changes[action]()));
    },
    async testAlert({ settings: given }) {
      const { settings, values } = await checkedSettings(given);
      const secrets = ownSecrets().child();
      secrets.provide(values);
      const collection = basename(dirOf());
      const alert: Alert = {
        ...{ id: randomUUID(), type: 'test', collection, run: null, comparedWith: null },
        ...{
          time: new Date(opened().clock.nowMs()).toISOString(),
          title: `${collection}: a test of this watch's alerts`,
        },
        ...{ total: 0, changes: [], trouble: null },
      };
      const channels = channelsOf(settings).filter((channel) => channel !== 'desktop');
      if (channels.length === 0) throw new UsageError('There is no webhook or e-mail address to test.');
      return Promise.all(
        channels.map(async (channel) => ({
          channel,
          error: await sendAlert(channel, alert, settings, secrets).then(() => null, messageOf),
        })),
      );
    },
  };
}
