// How a run behaved towards one target, by what it sent.
import { escapeUTF8 as escapeHtml } from 'entities';
import { captureById } from '../../collection/capture-index.ts';
import type { Collection } from '../../collection/collection.ts';
import { ConductQueries, type LoggedEvent } from '../../collection/conduct-queries.ts';
import { readHistory } from '../../collection/history.ts';
import { listPeriods, type Period } from '../../collection/periods.ts';
import { readRequest } from '../../collection/read-request.ts';
import type { Counts, RunRecord } from '../../collection/runs.ts';
import { parseRobots } from '../../frontier/robots-rules.ts';
import { formatCount, formatRate, plural } from '../../protocol/format.ts';
import { headerValue } from '../../protocol/headers.ts';
import { totalOf } from '../../protocol/verdicts.ts';
import { PRODUCT_TOKEN } from '../../system/process.ts';
import type { WorstSpell } from '../refusals.ts';
import { AMBER, BLUE, chart, eventLog, fold, LISTED_EVENTS, perSecond, table, utc } from './html.ts';

const LISTED_ROBOTS_FILES = 5;
const MAX_ROBOTS_CHARACTERS = 4000;
const SAMPLED_REQUESTS = 200;

/** One target's part in a run. */
export class TargetConduct {
  private readonly queries: ConductQueries;
  private readonly periods: Period[];
  /** False for a run of Andante 0.1, and for one whose database was rebuilt. The archive then has to tell. */
  private readonly isRecorded: boolean;

  constructor(
    private readonly collection: Collection,
    private readonly run: RunRecord,
    readonly target: string,
    readonly counts: Counts,
    readonly worst?: WorstSpell,
  ) {
    this.queries = new ConductQueries(collection.db, run.id, target);
    this.periods = listPeriods(collection.db, run.id, target);
    const [first] = this.periods;
    this.isRecorded = first ? !first.followsUnrecorded : totalOf(counts.verdicts) === counts.verdicts['network-error'];
  }

  /** The most requests within any 1,000 ms. */
  get peakPerSecond(): number {
    return Math.max(this.counts.peakPerSecond ?? 0, this.isRecorded ? 0 : this.queries.peakPerSecond());
  }

  /** `isForOwner`: it is for the site's owner, and so leaves out whatever may name another host, an exit or a file. */
  async html(isForOwner: boolean): Promise<string> {
    const { queries, target, worst, periods } = this;
    const files = queries.robotsFiles();
    const delaySeconds = Math.max(
      0,
      ...files.map(({ body }) => parseRobots(body, PRODUCT_TOKEN).crawlDelaySeconds ?? 0),
    );
    const unanswered = periods.reduce((sum, { requests }) => sum + requests, 0) - totalOf(this.counts.verdicts);
    const facts = [
      ['User-Agent', await this.userAgents()],
      ['Most requests in any one second', this.peakPerSecond],
      ['Worst ten minutes', worst ? `${plural(worst.count, 'refusal')} from ${utc(worst.fromMs)}` : 'no refusals'],
      ['Times slowed down', queries.slowdowns()],
      ['Retry-After holds obeyed', queries.retryAfters()],
      ['robots.txt', this.robots(files)],
      ['Crawl-delay', files.length === 0 ? 'not known' : delaySeconds > 0 ? `${delaySeconds} s` : 'none asked'],
      ...(unanswered > 0 ? [['Also sent, with no answer recorded', unanswered]] : []),
    ];
    const history = readHistory(this.collection.db, this.run.id, target, { lastMs: null, maxPoints: 200 });
    const paceChart = chart('Pace', '/s', history, [
      ['actual', BLUE, perSecond],
      ['learned limit', AMBER, ({ learnedLimit }) => learnedLimit],
    ]);
    const events = isForOwner
      ? queries.events(['cut', 'hold', 'park'], LISTED_EVENTS).map(forOwner)
      : queries.events(['cut', 'hold', 'park', 'user'], LISTED_EVENTS);
    const texts = files
      .filter(({ body }) => body.toString('latin1').trim())
      .slice(0, LISTED_ROBOTS_FILES)
      .map(({ origin, body }) => {
        const text = body.toString();
        const more = text.length > MAX_ROBOTS_CHARACTERS ? '\n…' : '';
        return fold(`${origin}/robots.txt`, `<pre>${escapeHtml(text.slice(0, MAX_ROBOTS_CHARACTERS))}${more}</pre>`);
      });
    const log = eventLog(isForOwner ? 'Cuts and holds' : 'Cuts, holds and changes', events);
    return `<div class="charts">${table([], facts, 'facts')}${paceChart}</div>${this.periodTable()}${log}${texts.join('')}`;
  }

  private periodTable(): string {
    const { periods } = this;
    const unrecorded = this.isRecorded
      ? ''
      : `<p>The pace settings ${periods.length > 0 ? 'before these periods' : 'of this run'} were not recorded as it went.</p>`;
    if (periods.length === 0) return unrecorded;
    const hasManyAgents = new Set(periods.map(({ conduct }) => conduct.userAgent)).size > 1;
    const rows = periods.map(({ fromMs, toMs, requests, peakPerSecond, conduct }) => [
      ...[utc(fromMs).slice(0, -4), utc(toMs).slice(utc(toMs).slice(0, 10) === utc(fromMs).slice(0, 10) ? 11 : 0, -4)],
      ...[requests, peakPerSecond],
      `${conduct.maxRate === null ? 'none' : formatRate(conduct.maxRate)}, ${conduct.mode}, ${conduct.concurrency} in flight`,
      conduct.refusalBudget === null ? 'none' : `${conduct.refusalBudget} in ten minutes`,
      conduct.ignoreRobots ? 'switched off' : 'obeyed',
      ...(hasManyAgents ? [conduct.userAgent] : []),
    ]);
    const head = ['From (UTC)', 'To', 'Sent', 'Peak in 1 s', 'Ceiling', 'Refusal budget', 'robots.txt'];
    return table(hasManyAgents ? [...head, 'User-Agent'] : head, rows, 'periods') + unrecorded;
  }

  private async userAgents(): Promise<string> {
    const names = new Set<string>();
    for (const id of this.isRecorded ? [] : this.queries.sampleIds(SAMPLED_REQUESTS)) {
      const capture = captureById(this.collection.db, id);
      const request = capture && (await readRequest(this.collection, capture).catch(() => null));
      names.add((request && headerValue(request.headers, 'user-agent')) ?? '');
    }
    for (const { conduct } of this.periods) names.add(conduct.userAgent);
    names.delete('');
    if (names.size === 0) return this.isRecorded ? 'no request was sent' : 'not recorded';
    const isSample = !this.isRecorded && totalOf(this.counts.verdicts) >= SAMPLED_REQUESTS;
    return `${[...names].join('; ')}${isSample ? ' (in a sample of the archived requests)' : ''}`;
  }

  private robots(files: ReturnType<ConductQueries['robotsFiles']>): string {
    const { periods, queries, isRecorded, target } = this;
    const ignoring = periods.filter(({ conduct }) => conduct.ignoreRobots);
    const mayHaveIgnored =
      !isRecorded && (queries.hasSwitchedRobots() || Boolean(this.run.config.targets?.[target]?.ignoreRobots));
    const wasOff = ignoring.length > 0 || mayHaveIgnored;
    const disallowed = this.countDisallowed(files, wasOff);
    const leftAlone = queries.leftAlone() || (this.counts.disallowed ?? 0);
    const outcome = [
      disallowed > 0 && `${plural(disallowed, 'request')} went to URLs that it disallows`,
      (leftAlone > 0 || !wasOff) && `${plural(leftAlone, 'URL')} left alone`,
    ].filter(Boolean);
    if (!wasOff && files.length === 0) return isRecorded ? 'never read, or since deleted' : 'not recorded';
    if (!wasOff) return [disallowed > 0 ? 'not always followed' : 'obeyed', ...outcome].join('; ');
    const sent = (some: Period[]): string => formatCount(some.reduce((sum, { requests }) => sum + requests, 0));
    const extent = !isRecorded
      ? 'for all or part of the run'
      : ignoring.length === periods.length
        ? 'throughout'
        : `for ${sent(ignoring)} of ${sent(periods)} requests`;
    return [`switched off by the operator ${extent}`, ...outcome].join('; ');
  }

  /** Only the last copy of a file is kept. While it was obeyed, earlier requests went by an earlier copy. */
  private countDisallowed(files: ReturnType<ConductQueries['robotsFiles']>, wasOff: boolean): number {
    const byOrigin = new Map(
      files
        .filter(({ body }) => body.length > 0)
        .map(({ origin, body, fetchedAtMs }) => [origin, { rules: parseRobots(body, PRODUCT_TOKEN), fetchedAtMs }]),
    );
    let count = 0;
    for (const { url, timeMs } of byOrigin.size > 0 ? this.queries.captures() : []) {
      const parsed = new URL(url);
      const file = byOrigin.get(parsed.origin);
      if (file && (wasOff || timeMs > file.fetchedAtMs) && file.rules.forbids(parsed) !== null) count++;
    }
    return count;
  }
}

/** The reason for a park, or for trouble with robots.txt, may quote a proxy's error or a login's URL. */
function forOwner(event: LoggedEvent): LoggedEvent {
  if (event.kind === 'park') return { ...event, text: 'Stopped sending requests.' };
  const text = event.text.replace(/^For the \d+ hosts on its server: /, '').replace(/(could not be read): .*/s, '$1.');
  return { ...event, text };
}
