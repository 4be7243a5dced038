import { hasLiveWriter } from '../collection/collection.ts';
import { WATCH_LOCK_NAME } from '../collection/watch-store.ts';
import { Watches } from '../engine/watch/watches.ts';
import { type Session, Workspace } from '../engine/workspace/workspace.ts';
import { UsageError } from '../protocol/errors.ts';
import { dateTime, plural } from '../protocol/format.ts';
import { BLANK_WATCH, type Check, describeSchedule, type WatchSettings, type WatchView } from '../protocol/watch.ts';
import { printable, quoted, warn } from '../system/process.ts';
import { EXIT, onInterrupt, say, toJson, writeLines } from './output.ts';
import { type SubjectFlags, subjectFromFlags } from './subject-flags.ts';

const LISTED_CHECKS = 20;

export interface WatchFlags extends SubjectFlags {
  every?: string;
  cron?: string;
  timeZone?: string;
  hours?: string;
  when?: string[];
  webhook?: string;
  webhookFormat?: 'json' | 'slack';
  email?: string[];
  emailFrom?: string;
  smtp?: string;
  desktop?: boolean;
  monitorUrl?: string;
  now?: boolean;
  runs?: number;
  save?: boolean;
  status?: boolean;
  off?: boolean;
  accept?: boolean;
  test?: boolean;
  json?: boolean;
}

/** The settings that the flags name. */
async function changesFromFlags(flags: WatchFlags, { subject, when }: WatchSettings): Promise<Partial<WatchSettings>> {
  const { every, cron, timeZone, hours, webhook, webhookFormat, smtp, emailFrom, desktop, monitorUrl } = flags;
  const named = { timeZone, hours, webhook, webhookFormat, smtp, emailFrom, desktop, monitorUrl, when: flags.when };
  const changes: Partial<WatchSettings> = { ...named, emailTo: flags.email?.join(', ') };
  if (every !== undefined || cron !== undefined) Object.assign(changes, { every: every ?? '', cron: cron ?? '' });
  if (changes.emailTo === '') changes.smtp ??= '';
  if ((flags.recipe ?? flags.select ?? flags.ignore) !== undefined) {
    const { select, ignore } = flags.recipe ? flags : { ...subject, ...flags };
    changes.subject = await subjectFromFlags({ recipe: flags.recipe, select, ignore });
    changes.when ??= changes.subject.recipe ? when : [];
  }
  return Object.fromEntries(Object.entries(changes).filter(([, value]) => value !== undefined));
}

function checkLine({ atMs, run, text }: Omit<Check, 'deliveries'>): string {
  return `${dateTime(atMs)}  ${run === null ? 'No run' : `Run ${run}`}: ${text}`;
}

function nextLine({ nextRunAtMs, pendingRun, closedUntilMs }: WatchView): string {
  if (nextRunAtMs === null) return 'The watch is off.';
  if (pendingRun === null) return `The next run is at ${dateTime(nextRunAtMs)}.`;
  return `Run ${pendingRun} ${closedUntilMs === null ? 'is under way' : `waits until ${dateTime(closedUntilMs)}`}.`;
}

function statusLines(view: WatchView, dir: string): string[] {
  const history = view.history
    .slice(0, LISTED_CHECKS)
    .flatMap((check) => [
      checkLine(check),
      ...check.deliveries.map(({ channel, state, error }) => `  ${channel}: ${state}${error ? `. ${error}.` : ''}`),
    ]);
  const idle =
    view.isOn && !view.isKept ? [`Nothing is keeping the schedule. Start: andante watch ${quoted(dir)}`] : [];
  return [`${describeSchedule(view.settings)}. ${nextLine(view)}`, ...idle, ...history];
}

async function requireSecrets(session: Session, { missingSecrets }: WatchView): Promise<void> {
  const missing = [...missingSecrets, ...(await session.request('missingSecrets', {}))];
  if (missing.length === 0) return;
  const lines = missing.map(({ name, purpose }) => `  ${name}: ${purpose}`);
  const advice = missingSecrets.length > 0 ? ', or give --webhook or --smtp again' : '';
  throw new UsageError(
    [
      'This watch needs secrets, whose values are never stored:',
      ...lines,
      `Set these environment variables${advice}.`,
    ].join('\n'),
  );
}

/** Until Ctrl-C, the last of `runs`, or the watch's being switched off. */
async function keepWatch(
  workspace: Workspace,
  session: Session,
  dir: string,
  { runs, json }: WatchFlags,
): Promise<number> {
  const watches = new Watches(workspace);
  const view = async (): Promise<WatchView> => (await session.request('watch', {})) as WatchView;
  let stopListening = (): void => {};
  let checks = 0;
  const ending = await new Promise<'interrupted' | 'counted' | 'off'>((resolve) => {
    stopListening = onInterrupt(() => resolve('interrupted'));
    workspace.on('runStarted', ({ runId }) => warn(`${dateTime(Date.now())}  Run ${runId} has begun.`));
    workspace.on('targetParked', ({ target, reason }) => warn(`${target}: ${reason}`));
    watches.on('log', (_, text) => warn(text)).on('kept', (dirs) => dirs.length === 0 && resolve('off'));
    watches.on('check', (_, check, alerts) => {
      const changes = alerts.flatMap((alert) => alert.changes.map(({ text }) => printable(text)));
      void writeLines(json ? [toJson({ ...check, alerts })] : changes);
      warn(checkLine(check));
      if (++checks === runs) resolve('counted');
      else
        view().then(
          (now) => warn(nextLine(now)),
          () => {},
        );
    });
    watches.add(dir);
  });
  const isCrawling = workspace.crawls().length > 0;
  if (isCrawling)
    warn(ending === 'off' ? 'Stopping… The crawl can be resumed.' : 'Stopping… The run goes on when the watch does.');
  await watches.close({ sendsFirst: ending === 'counted' });
  stopListening();
  const { history } = await view();
  const unsent = history
    .flatMap(({ deliveries }) => deliveries)
    .filter(({ state, channel }) => state === 'waiting' && channel !== 'desktop');
  if (unsent.length > 0)
    warn(`${plural(unsent.length, 'message')} could not be sent yet. The watch tries again when it goes on.`);
  if (ending === 'off') warn('The watch has been switched off.');
  if (ending === 'counted') return unsent.length > 0 || history[0]?.outcome === 'trouble' ? EXIT.failed : EXIT.done;
  return isCrawling ? EXIT.interrupted : EXIT.done;
}

async function act(workspace: Workspace, session: Session, dir: string, flags: WatchFlags): Promise<number> {
  await session.request('open', { dir });
  const saved = await session.request('watch', {});
  const changes = await changesFromFlags(flags, saved?.settings ?? BLANK_WATCH);
  const [settings, isEdited] = [{ ...BLANK_WATCH, ...saved?.settings, ...changes }, Object.keys(changes).length > 0];
  if (flags.test) {
    const results = await session.request('testAlert', { settings });
    for (const { channel, error } of results)
      warn(error ? `error: ${error}.` : `The test alert was sent by ${channel}.`);
    return results.some(({ error }) => error) ? EXIT.failed : EXIT.done;
  }
  const onlyLooks = flags.status || flags.off || flags.accept;
  if (onlyLooks && isEdited)
    throw new UsageError('--status, --off and --accept change no setting. Use --save for that.');
  if (!saved && !settings.every && !settings.cron)
    throw new UsageError(`${dir} has no watch yet. Give it a schedule, such as --every 6h or --cron "0 6 * * *".`);
  if (flags.off || flags.accept) await session.request('steerWatch', { action: flags.off ? 'off' : 'accept' });
  if (!onlyLooks) await session.request('setWatch', { settings });
  let view = (await session.request('watch', {})) as WatchView;
  if (onlyLooks || flags.save) {
    if (flags.json) await writeLines([toJson(view)]);
    else await say(statusLines(flags.status ? view : { ...view, history: [] }, dir));
    return EXIT.done;
  }
  const isKeptElsewhere = hasLiveWriter(dir, WATCH_LOCK_NAME);
  if (!isKeptElsewhere) await requireSecrets(session, view);
  if (flags.now) await session.request('steerWatch', { action: 'run-now' });
  if (isKeptElsewhere) {
    warn(
      `Another Andante is keeping this watch${isEdited || flags.now ? ', and takes up the change' : ''}. This one ends.`,
    );
    return (isEdited || flags.now) && !flags.runs ? EXIT.done : EXIT.failed;
  }
  view = (await session.request('watch', {})) as WatchView;
  warn(
    `Watching ${dir}: ${describeSchedule(view.settings).replace(/^./, (first) => first.toLowerCase())}. ${nextLine(view)} Ctrl-C stops.`,
  );
  return keepWatch(workspace, session, dir, flags);
}

export async function runWatch(dir: string, flags: WatchFlags): Promise<number> {
  const workspace = new Workspace({ unattended: true, isBrief: true });
  try {
    return await act(workspace, workspace.session({ isQuiet: true }), dir, flags);
  } finally {
    await workspace.close();
  }
}
