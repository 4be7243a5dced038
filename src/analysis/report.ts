import { escapeUTF8 as escapeHtml } from 'entities';
import type { Collection } from '../collection/collection.ts';
import type { Database } from '../collection/database.ts';
import { readHistory, WHOLE_RUN } from '../collection/history.ts';
import {
  type Counts,
  lastRun,
  listRobotsFiles,
  politenessLog,
  readExitTallies,
  readTallies,
} from '../collection/runs.ts';
import { UrlQueries } from '../collection/urls.ts';
import { parseRobots } from '../frontier/robots-rules.ts';
import { UsageError } from '../protocol/errors.ts';
import { costOf } from '../protocol/exits.ts';
import { type Finding, thingsToCheck } from '../protocol/findings.ts';
import {
  formatBytes,
  formatCost,
  formatCount,
  formatDuration,
  formatRate,
  formatShare,
  plural,
} from '../protocol/format.ts';
import type { HistoryPoint } from '../protocol/rows.ts';
import type { Settings } from '../protocol/settings.ts';
import { challengesOf, totalOf, validShare } from '../protocol/verdicts.ts';
import { pagesSaved } from '../protocol/views.ts';
import { resolveSettings, targetSettings, userAgentOf } from '../settings/resolve.ts';
import { splitSecrets } from '../settings/secrets.ts';
import { PRODUCT_TOKEN, VERSION } from '../system/process.ts';
import { audit } from './audit/audit.ts';
import { type WorstSpell, worstTenMinutes } from './refusals.ts';

const [WIDTH, HEIGHT, LEFT, BOTTOM, TOP] = [440, 150, 52, 20, 8];
const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });

type ChartLine = [name: string, color: string, valueAt: (point: HistoryPoint) => number | null];

function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return ([1, 2, 4, 6, 8, 10].find((step) => step * power >= value) ?? 10) * power;
}

/** Plain SVG, since the report has to stand alone and be made without a window. */
function chart(title: string, unit: string, history: HistoryPoint[], series: ChartLine[]): string {
  const timesMs = history.map(({ atMs }) => atMs);
  const lines = series.map(([name, color, valueAt]) => ({ name, color, values: history.map(valueAt) }));
  const max = roundUp(Math.max(0, ...lines.flatMap(({ values }) => values.map((value) => value ?? 0))));
  const x = (index: number): string =>
    (LEFT + (index / Math.max(1, timesMs.length - 1)) * (WIDTH - LEFT - 4)).toFixed(1);
  const y = (value: number): string => (HEIGHT - BOTTOM - (value / max) * (HEIGHT - BOTTOM - TOP)).toFixed(1);
  const stamp = (atMs = 0): string => new Date(atMs).toISOString().replace('T', ' ');
  const isOneDay = stamp(timesMs[0]).slice(0, 10) === stamp(timesMs.at(-1)).slice(0, 10);
  const time = (atMs: number | undefined): string =>
    atMs ? stamp(atMs).slice(isOneDay ? 11 : 0, isOneDay ? 19 : 16) : '';
  const grid = [0, max / 2, max].map(
    (value) =>
      `<path d="M${LEFT} ${y(value)}H${WIDTH}" class="grid"/><text x="${LEFT - 6}" y="${y(value)}" dy="4" text-anchor="end">${compact.format(value)}${unit}</text>`,
  );
  const drawn = lines.map(({ color, values }) => {
    const points = values.flatMap((value, index) => (value === null ? [] : `${x(index)},${y(value)}`));
    return `<polyline fill="none" stroke="${color}" stroke-width="1.5" points="${points.join(' ')}"/>`;
  });
  const legend =
    lines.length > 1 ? lines.map(({ name, color }) => `<span><i style="background:${color}"></i>${name}</span>`) : [];
  return `<figure><figcaption><b>${escapeHtml(title)}</b>${legend.join('')}</figcaption>
<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${escapeHtml(title)}">${grid.join('')}${drawn.join('')}
<text x="${LEFT}" y="${HEIGHT - 4}">${time(timesMs[0])}</text><text x="${WIDTH}" y="${HEIGHT - 4}" text-anchor="end">${time(timesMs.at(-1))} UTC</text></svg></figure>`;
}

const DETAILED_TARGETS = 50;
const LISTED_EVENTS = 100;
const LISTED_ROBOTS_FILES = 5;
const MAX_ROBOTS_CHARACTERS = 4000;
const [BLUE, GREEN, AMBER, PURPLE] = ['#3f74e0', '#2e9668', '#e39a16', '#8a55d6'] as const;
const STYLE = `:root{color-scheme:light dark}body{font:14px/1.5 system-ui,sans-serif;max-width:960px;margin:40px auto;padding:0 20px;font-variant-numeric:tabular-nums}
h1{margin-bottom:0}h2{margin-top:36px}h3{margin:28px 0 6px}table{border-collapse:collapse;width:100%}td,th{padding:4px 8px;border-bottom:1px solid #8884;text-align:right}
td:first-child,th:first-child,.words td{text-align:left;overflow-wrap:anywhere}.charts{display:grid;grid-template-columns:1fr 1fr;gap:16px 32px}figure{margin:0}
figcaption span{margin-left:12px;font-size:12px}figcaption i{display:inline-block;width:8px;height:8px;margin-right:4px}svg text{font-size:11px;fill:currentColor}
.grid{stroke:#8884}pre{white-space:pre-wrap;overflow-wrap:anywhere;background:#8881;padding:8px}summary{cursor:pointer}
details{margin:6px 8px}.words td:first-child{white-space:nowrap;width:1%;padding-right:24px;vertical-align:top}
@media(max-width:640px){.charts{grid-template-columns:1fr}}@media print{.charts{break-inside:avoid}h2,h3{break-after:avoid}}`;

function table(head: string[], rows: (string | number)[][], className = ''): string {
  const cells = (row: (string | number)[], tag: string): string =>
    `<tr>${row.map((cell) => `<${tag}>${escapeHtml(typeof cell === 'number' ? formatCount(cell) : cell)}</${tag}>`).join('')}</tr>`;
  return `<table class="${className}">${head.length > 0 ? cells(head, 'th') : ''}${rows.map((row) => cells(row, 'td')).join('\n')}</table>`;
}

const utc = (atMs: number): string => `${new Date(atMs).toISOString().slice(0, 19).replace('T', ' ')} UTC`;
const perSecond = ({ verdicts, seconds }: HistoryPoint): number => totalOf(verdicts) / seconds;

function overview(history: HistoryPoint[]): string {
  const valid = ({ verdicts }: HistoryPoint): number | null =>
    totalOf(verdicts) === 0 ? null : (validShare(verdicts) ?? 0) * 100;
  return [
    chart('Requests', '/s', history, [
      ['all', BLUE, perSecond],
      ['429s', AMBER, ({ verdicts, seconds }) => verdicts.throttled / seconds],
      ['challenges', PURPLE, ({ verdicts, seconds }) => challengesOf(verdicts) / seconds],
    ]),
    chart('Valid success rate', '%', history, [['valid', GREEN, valid]]),
    chart('Latency', ' ms', history, [['latency', BLUE, ({ latencyMs }) => latencyMs]]),
    chart('URLs', '', history, [
      ['queued', BLUE, ({ queued }) => queued],
      ['done', GREEN, ({ done }) => done],
    ]),
  ].join('');
}

function conduct(
  db: Database,
  runId: number,
  settings: Settings,
  target: string,
  counts: Counts,
  worst?: WorstSpell,
): string {
  const own = targetSettings(settings, target);
  const robots = listRobotsFiles(db, runId, target, LISTED_ROBOTS_FILES);
  const delaySeconds = Math.max(
    0,
    ...robots.map(({ body }) => parseRobots(body, PRODUCT_TOKEN).crawlDelaySeconds ?? 0),
  );
  const { disallowed, slowdowns, retryAfters, events } = politenessLog(db, runId, target, LISTED_EVENTS);
  const paceChart = chart('Pace', '/s', readHistory(db, runId, target, { lastMs: null, maxPoints: 200 }), [
    ['actual', BLUE, perSecond],
    ['learned limit', AMBER, ({ learnedLimit }) => learnedLimit],
  ]);
  const facts = [
    ['Most requests in one second', counts.peakPerSecond ?? 'not recorded'],
    ['Ceiling', `${formatRate(own.maxRate)}, ${own.concurrency} in flight`],
    ['Worst ten minutes', worst ? `${plural(worst.count, 'refusal')} from ${utc(worst.fromMs)}` : 'no refusals'],
    ['Refusal budget', own.refusalBudget === null ? 'none' : `${own.refusalBudget} in ten minutes`],
    ['Times slowed down', slowdowns],
    ['Retry-After holds obeyed', retryAfters],
    [
      'robots.txt',
      own.ignoreRobots ? 'switched off by the operator' : `obeyed; ${plural(disallowed, 'URL')} left alone`,
    ],
    ['Crawl-delay', delaySeconds > 0 ? `${delaySeconds} s` : 'none asked'],
  ];
  const fold = (summary: string, body: string): string =>
    `<details><summary>${escapeHtml(summary)}</summary>${body}</details>`;
  const files = robots
    .filter(({ body }) => body.toString('latin1').trim())
    .map(({ origin, body }) => {
      const text = body.toString();
      const more = text.length > MAX_ROBOTS_CHARACTERS ? '\n…' : '';
      return fold(`${origin}/robots.txt`, `<pre>${escapeHtml(text.slice(0, MAX_ROBOTS_CHARACTERS))}${more}</pre>`);
    });
  const eventRows = events.map(({ atMs, text }) => [utc(atMs), text]);
  const logTitle = `Cuts, holds and changes (${events.length === LISTED_EVENTS ? 'the first ' : ''}${events.length})`;
  const log = events.length > 0 ? fold(logTitle, table([], eventRows, 'words')) : '';
  return `<h3>${escapeHtml(target)}</h3><div class="charts">${table([], facts)}${paceChart}</div>${log}${files.join('')}`;
}

/** Empty for a run that only went direct. */
function exits(db: Database, runId: number): string {
  const tallies = [...readExitTallies(db, runId)];
  if (tallies.every(([, { address }]) => address === '')) return '';
  const rows = tallies.map(([label, tally]) => {
    const { country, verdicts, failures, bytes } = tally;
    return [
      label,
      country ?? '–',
      totalOf(verdicts),
      formatShare(validShare(verdicts)),
      failures,
      formatBytes(bytes),
      formatCost(costOf(tally)),
    ];
  });
  return `<h2>Exits</h2>${table(['Exit', 'Country', 'Requests', 'Valid', 'Own failures', 'Traffic', 'Cost'], rows)}`;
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

/** The last run as one HTML file with no scripts and nothing to load. */
export function runReport({ db, name }: Collection): string {
  const run = lastRun(db);
  if (!run) throw new UsageError('This collection has no run to report on.');
  const settings = resolveSettings(splitSecrets(run.config).config);
  const tallies = [...readTallies(db, run.id)].sort(([, a], [, b]) => totalOf(b.verdicts) - totalOf(a.verdicts));
  const sum = (of: (counts: Counts) => number): number => tallies.reduce((total, [, counts]) => total + of(counts), 0);
  const [pages, requests] = [sum(pagesSaved), sum(({ verdicts }) => totalOf(verdicts))];
  const { queued, failed } = new UrlQueries(db, run.id).counts(null);
  const worst = worstTenMinutes(db, run.id);
  const rows = tallies.map(([target, { verdicts, saved, savedMedia, bytes, peakPerSecond }]) => [
    ...[
      target,
      totalOf(verdicts),
      pagesSaved({ saved, savedMedia }),
      formatBytes(bytes),
      formatShare(validShare(verdicts)),
    ],
    ...[verdicts.throttled, challengesOf(verdicts), worst.get(target)?.count ?? 0, peakPerSecond ?? '–'],
  ]);
  const { seeds: _seeds, caFile: _caFile, browser: _browser, ...rest } = settings;
  const shown = { ...rest, proxies: settings.proxies.length };
  const settingRows = Object.entries(shown).map(([key, value]) => [key, settingText(value)]);
  const detailed = tallies
    .slice(0, DETAILED_TARGETS)
    .map(([target, counts]) => conduct(db, run.id, settings, target, counts, worst.get(target)));
  const title = escapeHtml(`${name}, run ${run.id}`);
  return `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'"><title>${title}</title><style>${STYLE}</style>
<h1>${title}</h1><p>Started ${utc(run.startedAtMs)} and crawled for ${formatDuration(run.activeMs)}, as <code>${escapeHtml(userAgentOf(settings))}</code>.<br>
${plural(pages, 'page')} saved in ${plural(requests, 'request')} and ${formatBytes(sum(({ bytes }) => bytes))}.
${plural(failed, 'URL')} failed, and ${formatCount(queued)} remain queued.</p>
${auditSection(audit(db))}
<h2>Progress</h2><div class="charts">${overview(readHistory(db, run.id, WHOLE_RUN, { lastMs: null, maxPoints: 300 }))}</div>
<h2>Targets</h2>${table(['Target', 'Requests', 'Pages', 'Received', 'Valid', '429s', 'Challenges', 'Most refusals in 10 min', 'Peak in 1 s'], rows)}
${exits(db, run.id)}
<h2>Conduct</h2>${tallies.length > DETAILED_TARGETS ? `<p>For the ${DETAILED_TARGETS} busiest targets.</p>` : ''}
${detailed.join('\n')}
<h2>Settings</h2>${table([], settingRows, 'words')}
<p>Made by ${PRODUCT_TOKEN} ${VERSION} on ${utc(Date.now())}.</p></html>\n`;
}
