import { EventEmitter } from 'node:events';
import { rankedCaptures } from '../../analysis/choose-capture.ts';
import { hasHadDeletion } from '../../collection/prune/retention.ts';
import type { Run } from '../../crawl/run.ts';
import type { UrlCounts } from '../../frontier/run-urls.ts';
import type { ExitView } from '../../protocol/exits.ts';
import { FINAL_SKIP } from '../../protocol/families.ts';
import { plural } from '../../protocol/format.ts';
import { nextTry } from '../../protocol/next-try.ts';
import type { Output } from '../../protocol/requests.ts';
import type { UrlRow } from '../../protocol/rows.ts';
import type { Decision, EngineEvent, RunView, Snapshot, Tally, TargetView } from '../../protocol/views.ts';
import { parseSeedUrl } from '../../settings/seed-url.ts';

export const UPDATE_EVERY_MS = 250;
/** With thousands of busy targets each is refreshed less often, so that an update stays small. */
const MAX_TARGETS_PER_UPDATE = 400;
const TARGETS_PER_BRIEF_UPDATE = 25;
const MAX_DECISIONS_PER_UPDATE = 200;

type QueueTally = Pick<Tally, 'queued' | 'failed' | 'skipped'>;
/** A tally without the counts of URLs, which come from the queues. */
export type Activity = Omit<Tally, keyof QueueTally>;

/** Where a run's figures come from: this process, or the workers of a fleet. */
export interface Figures {
  run(counts: UrlCounts): Omit<RunView, 'id' | 'atMs' | 'totals'> & { totals: Activity };
  target(name: string, counts: UrlCounts): Omit<TargetView, 'name' | keyof QueueTally>;
  /** Whether its view changes by time alone, as a rate falls and a hold ends, with no event to say so. */
  isMoving(view: TargetView): boolean;
  exits(): ExitView[] | Promise<ExitView[]>;
  inFlight(): UrlRow[] | Promise<UrlRow[]>;
}

const queueTally = ({ queued, failed, skipped }: UrlCounts): QueueTally => ({ queued, failed, skipped });
const sentence = (text: string | null): string => (text ? `${text.replace(/\.$/, '')}.` : '');

const destinationOf = ({ reason }: UrlRow): string | undefined => /^Redirects to (\S+)$/.exec(reason ?? '')?.[1];
const FATES: Record<UrlRow['state'], string> = {
  'in-flight': 'is being fetched right now',
  queued: 'is queued',
  waiting: 'is waiting for robots.txt',
  retrying: 'will be tried again',
  done: 'was fetched',
  failed: 'failed',
  skipped: 'was skipped',
};

/** What clients are told of a run. Changes go out in batches, four a second at most; a quiet, paused run sends none. */
export class Board extends EventEmitter<{ update: [EngineEvent & { type: 'update' }] }> {
  private readonly changed = new Set<string>();
  private readonly urgent = new Set<string>();
  private readonly decisions: Decision[] = [];
  private hasNewConfig = false;
  private timer: NodeJS.Timeout | undefined;
  private isTimerStopped = false;
  private lastState = '';

  /** `isBrief`: no monitor is watching, so updates hold only a few targets. */
  constructor(
    private readonly run: Pick<Run, 'collection' | 'record' | 'settings' | 'queues' | 'clock'>,
    private readonly figures: Figures,
    private readonly isBrief = (): boolean => false,
  ) {
    super();
  }

  runView(): RunView {
    const { record, queues, clock } = this.run;
    const counts = queues.counts(null);
    const view = this.figures.run(counts);
    return { id: record.id, atMs: clock.nowMs(), ...view, totals: { ...view.totals, ...queueTally(counts) } };
  }

  targetView(name: string): TargetView {
    const counts = this.run.queues.counts(name);
    return Object.assign({ name }, this.figures.target(name, counts), queueTally(counts));
  }

  targetViews(): TargetView[] {
    const { collection, queues } = this.run;
    return collection.db.transaction(() => queues.targets().map((name) => this.targetView(name)), 'DEFERRED');
  }

  outline(): Output<'outline'> {
    return { config: this.run.settings.config, targets: this.run.queues.targets() };
  }

  snapshot(withTargets = true): Omit<Snapshot, 'collection'> {
    return { run: this.runView(), config: this.run.settings.config, targets: withTargets ? this.targetViews() : [] };
  }

  async exits(): Promise<ExitView[]> {
    return this.figures.exits();
  }

  async inFlight(): Promise<UrlRow[]> {
    return this.figures.inFlight();
  }

  /** What happened to a URL, or which rule would stop it. */
  async why(typed: string): Promise<Output<'why'>> {
    const { collection, clock } = this.run;
    const { urls, admission } = this.run.queues;
    const unknown = { depth: null, referrers: [], capture: null, isForbidden: false };
    const parsed = parseSeedUrl(typed);
    if ('problem' in parsed) return { ...unknown, answer: sentence(parsed.problem) };
    const found = (await urls.find(parsed.url)) ?? (await urls.find(admission.asLink(parsed.url)));
    const capture = rankedCaptures(collection, found?.row.url ?? parsed.url, clock.nowMs())[0] ?? null;
    if (!found) {
      const rule = admission.ruleAgainst(parsed.url, clock.nowMs());
      const unmet = hasHadDeletion(collection.dir)
        ? 'It was deleted, or no page saved in this run links to it.'
        : 'No page saved in this run links to it.';
      const outlook = rule
        ? `If one did, it would be skipped. ${sentence(rule)}`
        : 'No rule known so far would stop it; add it to have it fetched.';
      return {
        ...unknown,
        capture,
        isForbidden: FINAL_SKIP.test(rule ?? ''),
        answer: `${unmet} ${outlook}`,
      };
    }
    const { row, referrers } = found;
    const view = this.targetView(row.target);
    const { stateText, queued } = view;
    const target = `${row.target} has ${plural(queued, 'URL')} queued: ${sentence(stateText)}`;
    const answers: Record<UrlRow['state'], string> = {
      'in-flight': 'It is being fetched right now.',
      queued: `It is queued. ${target}`,
      waiting: `It is waiting for robots.txt. ${target}`,
      retrying: `It will be tried again ${nextTry(row, view, this.runView(), clock.nowMs())}. Last time: ${sentence(row.reason)}`,
      done: `It was ${capture?.verdict === 'ok' ? 'saved' : 'fetched'}. ${sentence(row.reason)} ${await this.afterRedirect(row)}`,
      failed: `It failed. ${sentence(row.reason)}`,
      skipped: `It was skipped. ${sentence(row.reason)}`,
    };
    const state = (await this.inFlight()).some(({ id }) => id === row.id) ? 'in-flight' : row.state;
    const isForbidden = state === 'skipped' && FINAL_SKIP.test(row.reason ?? '');
    return { answer: answers[state].trim(), depth: row.depth, referrers, capture, isForbidden };
  }

  /** Where a redirect has led in the end, and what became of that. Empty for any other URL. */
  private async afterRedirect(first: UrlRow): Promise<string> {
    const { urls, admission } = this.run.queues;
    const [chain, seen] = [[] as UrlRow[], new Set([first.url])];
    for (let next = destinationOf(first); next !== undefined; ) {
      const { row } = (await urls.find(next)) ?? (await urls.find(admission.asLink(next))) ?? {};
      if (!row || seen.has(row.url)) break;
      seen.add(row.url);
      chain.push(row);
      next = destinationOf(row);
    }
    const last = chain.at(-1);
    if (!last) return '';
    const onward = chain.slice(1).map(({ url }) => `That redirects to ${url}. `);
    return `${onward.join('')}That ${FATES[last.state]}. ${sentence(last.reason)}`;
  }

  markChanged(targets: Iterable<string>): void {
    for (const target of targets) this.changed.add(target);
    if (!this.isTimerStopped) this.timer ??= setTimeout(() => this.publish(), UPDATE_EVERY_MS);
  }

  /** The settings have changed, and the user should see these targets follow at once. */
  markReconfigured(targets: string[]): void {
    this.hasNewConfig = true;
    for (const target of targets.slice(0, MAX_TARGETS_PER_UPDATE)) this.urgent.add(target);
    this.markChanged(targets);
  }

  addDecision(decision: Decision): void {
    this.decisions.push(decision);
    this.markChanged(decision.target === null ? [] : [decision.target]);
  }

  publish(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    const { changed, urgent } = this;
    const run = this.runView();
    if (run.state !== this.lastState) for (const target of this.run.queues.targets()) changed.add(target);
    this.lastState = run.state;
    for (const target of changed) {
      if (urgent.size >= (this.isBrief() ? TARGETS_PER_BRIEF_UPDATE : MAX_TARGETS_PER_UPDATE)) break;
      urgent.add(target);
    }
    const targets = [...urgent].map((name) => this.targetView(name));
    for (const name of urgent) changed.delete(name);
    urgent.clear();
    const decisions = this.decisions.splice(0).slice(-MAX_DECISIONS_PER_UPDATE);
    const config = this.hasNewConfig ? this.run.settings.config : undefined;
    this.hasNewConfig = false;
    this.emit('update', { type: 'update', run, targets, decisions, config });
    if (run.state === 'crawling')
      this.markChanged(targets.filter((view) => this.figures.isMoving(view)).map(({ name }) => name));
    else if (changed.size > 0) this.markChanged([]);
  }

  /** From now on updates go out only when `publish` is called. */
  stopTimer(): void {
    this.isTimerStopped = true;
    clearTimeout(this.timer);
  }
}
