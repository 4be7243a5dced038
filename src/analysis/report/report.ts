import { escapeUTF8 as escapeHtml } from 'entities';
import type { Collection } from '../../collection/collection.ts';
import { hasUrls, runEvents } from '../../collection/conduct-queries.ts';
import type { Database } from '../../collection/database.ts';
import { readHistory, WHOLE_RUN } from '../../collection/history.ts';
import { userAgentsOf } from '../../collection/periods.ts';
import {
  type Counts,
  type RunRecord,
  readExitTallies,
  readRun,
  readTallies,
  requireRunId,
} from '../../collection/runs.ts';
import { UrlQueries } from '../../collection/urls.ts';
import type { ReportChoice } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import { type Finding, thingsToCheck } from '../../protocol/findings.ts';
import { formatBytes, formatCost, formatCount, formatDuration, formatShare, plural } from '../../protocol/format.ts';
import type { HistoryPoint } from '../../protocol/rows.ts';
import { costOf, pagesSaved } from '../../protocol/status.ts';
import { challengesOf, shownValidShare, totalOf, validShare } from '../../protocol/verdicts.ts';
import { RunSettings } from '../../settings/resolve.ts';
import { splitSecrets } from '../../settings/secrets.ts';
import { audit } from '../audit/audit.ts';
import { worstTenMinutes } from '../refusals.ts';
import { TargetConduct } from './conduct.ts';
import {
  AMBER,
  BLUE,
  chart,
  eventLog,
  fold,
  GREEN,
  htmlPage,
  LISTED_EVENTS,
  PURPLE,
  perSecond,
  table,
  utc,
} from './html.ts';

const DETAILED_TARGETS = 50;
const NAMED_TARGETS = 5;

function overview(db: Database, runId: number, target: string): string {
  const history = readHistory(db, runId, target, { lastMs: null, maxPoints: 300 });
  const valid = ({ verdicts }: HistoryPoint): number | null =>
    totalOf(verdicts) === 0 ? null : (validShare(verdicts) ?? 0) * 100;
  const charts = [
    chart('Requests', '/s', history, [
      ['all', BLUE, perSecond],
      ['429s', AMBER, ({ verdicts, seconds }) => verdicts.throttled / seconds],
      ['challenges', PURPLE, ({ verdicts, seconds }) => challengesOf(verdicts) / seconds],
    ]),
    target === WHOLE_RUN ? chart('Valid success rate', '%', history, [['valid', GREEN, valid]]) : '',
    chart('Latency', ' ms', history, [['latency', BLUE, ({ latencyMs }) => latencyMs]]),
    target === WHOLE_RUN
      ? chart('URLs', '', history, [
          ['queued', BLUE, ({ queued }) => queued],
          ['done', GREEN, ({ done }) => done],
        ])
      : '',
  ];
  return `<h2>Progress</h2><div class="charts">${charts.join('')}</div>`;
}

function targetTable(targets: TargetConduct[]): string {
  const rows = targets.map(({ target, counts, worst, peakPerSecond }) => [
    ...[target, totalOf(counts.verdicts), pagesSaved(counts), formatBytes(counts.bytes)],
    ...[formatShare(shownValidShare(counts)), counts.verdicts.throttled, challengesOf(counts.verdicts)],
    ...[worst?.count ?? 0, peakPerSecond],
  ]);
  const head = ['Target', 'Requests', 'Pages', 'Received', 'Valid', '429s', 'Challenges'];
  return table([...head, 'Most refusals in 10 min', 'Peak in 1 s'], rows, 'targets');
}

/** Empty for a run that only went direct. */
function exits(db: Database, runId: number): string {
  const tallies = [...readExitTallies(db, runId)];
  if (tallies.every(([, { address }]) => address === '')) return '';
  const rows = tallies.map(([label, tally]) => {
    const { country, verdicts, failures, bytes, downCause } = tally;
    return [
      ...[downCause === undefined ? label : `${label} (down when last tried)`, country ?? '–'],
      ...[
        totalOf(verdicts),
        formatShare(validShare(verdicts)),
        failures,
        formatBytes(bytes),
        formatCost(costOf(tally)),
      ],
    ];
  });
  return `<h2>Exits</h2>${table(['Exit', 'Country', 'Requests', 'Valid', 'Own failures', 'Traffic', 'Cost'], rows, 'exits')}`;
}

function auditSection(findings: Finding[]): string {
  const items = findings.map(({ title, explanation, examples, fix }) => {
    const urls = examples.length > 0 ? `<pre>${escapeHtml(examples.join('\n'))}</pre>` : '';
    return `<h3>${escapeHtml(title)}</h3><p>${escapeHtml(explanation)}</p>${urls}<p><b>Fix:</b> ${escapeHtml(fix)}</p>`;
  });
  return `<h2>Audit: ${thingsToCheck(findings)}</h2>${items.join('\n')}`;
}

function settingText(value: unknown): string {
  if (typeof value === 'string') return value;
  if (typeof value === 'number') return value.toLocaleString('en-US');
  if (typeof value === 'boolean') return value ? 'yes' : 'no';
  return Object.keys(value ?? {}).length === 0 ? 'none' : JSON.stringify(value);
}

function settingsSection(db: Database, run: RunRecord): string {
  const settings = new RunSettings(splitSecrets(run.config).config, run.rulesVersion).current;
  const { seeds: _seeds, caFile: _caFile, browser: _browser, ...rest } = settings;
  const shown = Object.entries({ ...rest, proxies: settings.proxies.length });
  const rows = shown.map(([key, value]) => [key, settingText(value)]);
  return `<h2>Settings</h2>${eventLog('Pauses and changes', runEvents(db, run.id, LISTED_EVENTS))}
${fold('As last saved, which may be after the last request', table([], rows, 'words'))}`;
}

async function wholeReport({ db, name }: Collection, run: RunRecord, targets: TargetConduct[]): Promise<string> {
  const sum = (of: (counts: Counts) => number): number => targets.reduce((total, { counts }) => total + of(counts), 0);
  const [pages, requests] = [sum(pagesSaved), sum(({ verdicts }) => totalOf(verdicts))];
  const { queued, failed } = new UrlQueries(db, run.id).counts(null);
  const isListed = hasUrls(db, run.id);
  const agents = userAgentsOf(db, run.id).map((agent) => `<code>${escapeHtml(agent)}</code>`);
  const detailed: string[] = [];
  for (const conduct of targets.slice(0, DETAILED_TARGETS))
    detailed.push(`<h3>${escapeHtml(conduct.target)}</h3>${await conduct.html(false)}`);
  const others = `<p>For the ${DETAILED_TARGETS} busiest targets. Any other can have a report of its own.</p>`;
  return htmlPage(
    `${name}, run ${run.id}`,
    `<p>Started ${utc(run.startedAtMs)} and crawled for ${formatDuration(run.activeMs)}${agents.length > 0 ? `, as ${agents.join(' and as ')}` : ''}.<br>
${plural(pages, 'page')} saved in ${plural(requests, 'request')} and ${formatBytes(sum(({ bytes }) => bytes))}.
${isListed ? `${plural(failed, 'URL')} failed, and ${formatCount(queued)} remain queued.` : 'Its list of URLs is no longer kept.'}</p>
${isListed ? auditSection(audit(db, run)) : ''}
${overview(db, run.id, WHOLE_RUN)}
<h2>Targets</h2>${targetTable(targets)}
${exits(db, run.id)}
<h2>Conduct</h2>${targets.length > DETAILED_TARGETS ? others : ''}
${detailed.join('\n')}
${settingsSection(db, run)}`,
  );
}

/** For the site's owner. It is made of that target's own records, so nothing else has to be taken out. */
async function siteReport(db: Database, run: RunRecord, conduct: TargetConduct): Promise<string> {
  return htmlPage(
    `Crawl of ${conduct.target}`,
    `<p>Run ${run.id}, started ${utc(run.startedAtMs)}.</p>${targetTable([conduct])}
<h2>Conduct</h2>${await conduct.html(true)}
${overview(db, run.id, conduct.target)}`,
  );
}

/** `typed` is a target's name, or a host or URL in any spelling. */
function findTarget(targets: TargetConduct[], typed: string, runId: number): TargetConduct {
  const text = typed.trim();
  const host = URL.parse(text.includes('://') ? text : `http://${text}`)?.hostname.replace(/\.$/, '');
  const found = targets.find(({ target }) => target === text.toLowerCase() || target === host);
  if (found) return found;
  const names = targets.slice(0, NAMED_TARGETS).map(({ target }) => target);
  const more = targets.length > NAMED_TARGETS ? ` and ${formatCount(targets.length - NAMED_TARGETS)} more` : '';
  const known = names.length > 0 ? `It has ${names.join(', ')}${more}.` : 'It has sent no request.';
  throw new UsageError(`Run ${runId} has no target "${typed}". ${known}`);
}

/** A run, by default the last, as one HTML file. */
export async function runReport(collection: Collection, choice: ReportChoice): Promise<string> {
  const { db } = collection;
  if (choice.run !== undefined) requireRunId(db, choice.run);
  const run = readRun(db, choice.run ?? db.lastId('runs'));
  if (!run) throw new UsageError('This collection has no run to report on.');
  const worst = worstTenMinutes(db, run.id);
  const targets = [...readTallies(db, run.id)]
    .sort(([, a], [, b]) => totalOf(b.verdicts) - totalOf(a.verdicts))
    .map(([target, counts]) => new TargetConduct(collection, run, target, counts, worst.get(target)));
  return choice.target === undefined
    ? wholeReport(collection, run, targets)
    : siteReport(db, run, findTarget(targets, choice.target, run.id));
}
