// The report has to stand alone and be made without a window, so its few charts are plain SVG.
import { escapeUTF8 as escapeHtml } from 'entities';

const [WIDTH, HEIGHT, LEFT, BOTTOM, TOP] = [440, 150, 52, 20, 8];
const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });

interface ChartLine {
  name: string;
  color: string;
  values: (number | null)[];
}

function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return ([1, 2, 4, 6, 8, 10].find((step) => step * power >= value) ?? 10) * power;
}

export function svgChart(title: string, unit: string, timesMs: number[], lines: ChartLine[]): string {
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
