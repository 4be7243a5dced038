// The parts that a report is made of. It has no scripts, and nothing to load.
import { escapeUTF8 as escapeHtml } from 'entities';
import type { LoggedEvent } from '../../collection/conduct-queries.ts';
import { formatCount } from '../../protocol/format.ts';
import type { HistoryPoint } from '../../protocol/rows.ts';
import { totalOf } from '../../protocol/verdicts.ts';
import { PRODUCT_TOKEN, VERSION } from '../../system/process.ts';

const [WIDTH, HEIGHT, LEFT, BOTTOM, TOP] = [440, 150, 52, 20, 8];
const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });

type ChartLine = [name: string, color: string, valueAt: (point: HistoryPoint) => number | null];

function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return ([1, 2, 4, 6, 8, 10].find((step) => step * power >= value) ?? 10) * power;
}

/** Plain SVG, since the report has to stand alone and be made without a window. */
export function chart(title: string, unit: string, history: HistoryPoint[], series: ChartLine[]): string {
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

export const LISTED_EVENTS = 100;
export const [BLUE, GREEN, AMBER, PURPLE] = ['#3f74e0', '#2e9668', '#e39a16', '#8a55d6'] as const;
const STYLE = `:root{color-scheme:light dark}body{font:14px/1.5 system-ui,sans-serif;max-width:960px;margin:40px auto;padding:0 20px;font-variant-numeric:tabular-nums}
h1{margin-bottom:0}h2{margin-top:36px}h3{margin:28px 0 6px}table{border-collapse:collapse;width:100%}td,th{padding:4px 8px;border-bottom:1px solid #8884;text-align:right}
td:first-child,th:first-child,.words td{text-align:left;overflow-wrap:anywhere}.charts{display:grid;grid-template-columns:1fr 1fr;gap:16px 32px}figure{margin:0}
figcaption span{margin-left:12px;font-size:12px}figcaption i{display:inline-block;width:8px;height:8px;margin-right:4px}svg text{font-size:11px;fill:currentColor}
.grid{stroke:#8884}pre{white-space:pre-wrap;overflow-wrap:anywhere;background:#8881;padding:8px}summary{cursor:pointer}
details{margin:6px 8px}.words td:first-child{white-space:nowrap;width:1%;padding-right:24px;vertical-align:top}
.facts td:first-child{white-space:nowrap}.facts td{vertical-align:top;overflow-wrap:anywhere}.periods{margin:12px 0;font-size:13px}
@media(max-width:640px){.charts{grid-template-columns:1fr}}@media print{.charts{break-inside:avoid}h2,h3{break-after:avoid}}`;

export function table(head: string[], rows: (string | number)[][], className = ''): string {
  const cells = (row: (string | number)[], tag: string): string =>
    `<tr>${row.map((cell) => `<${tag}>${escapeHtml(typeof cell === 'number' ? formatCount(cell) : cell)}</${tag}>`).join('')}</tr>`;
  return `<table class="${className}">${head.length > 0 ? cells(head, 'th') : ''}${rows.map((row) => cells(row, 'td')).join('\n')}</table>`;
}

export const utc = (atMs: number): string => `${new Date(atMs).toISOString().slice(0, 19).replace('T', ' ')} UTC`;
export const perSecond = ({ verdicts, seconds }: HistoryPoint): number => totalOf(verdicts) / seconds;

export function fold(summary: string, body: string): string {
  return `<details><summary>${escapeHtml(summary)}</summary>${body}</details>`;
}

export function eventLog(title: string, events: LoggedEvent[]): string {
  const rows = events.map(({ atMs, text }) => [utc(atMs), text]);
  const count = `${events.length === LISTED_EVENTS ? 'the first ' : ''}${events.length}`;
  return events.length > 0 ? fold(`${title} (${count})`, table([], rows, 'words')) : '';
}

export function htmlPage(title: string, body: string): string {
  return `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${escapeHtml(title)}</title><style>${STYLE}</style><h1>${escapeHtml(title)}</h1>
${body}
<p>Made by ${PRODUCT_TOKEN} ${VERSION} on ${utc(Date.now())}.</p></html>\n`;
}
