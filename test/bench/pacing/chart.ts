// Draws docs/images/pacing.svg from a simulated run: npx tsx test/bench/pacing/chart.ts
import { writeFileSync } from 'node:fs';
import { tokenBucket } from '../../../src/demo/limits.ts';
import { Simulation } from '../../support/simulation.ts';

const [SECONDS, LIMIT, TOP_RATE] = [180, 8, 20];
const x = (seconds: number) => (48 + (seconds / SECONDS) * 690).toFixed(1);
const y = (rate: number) => (250 - (rate / TOP_RATE) * 210).toFixed(1);
const label = (atX: string | number, atY: string | number, text: string, attributes = '') =>
  `<text x="${atX}" y="${atY}" ${attributes}>${text}</text>`;
const level = (rate: number, attributes: string) => `<path d="M${x(0)} ${y(rate)}H${x(SECONDS)}" ${attributes}/>`;

const limit = tokenBucket({ ratePerSecond: LIMIT, burst: 12, retryAfterSeconds: 2 });
const simulation = new Simulation({ site: { limit } }, { maxRate: TOP_RATE });
const points: string[] = [];
for (let seconds = 0; seconds <= SECONDS; seconds += 0.25) {
  points.push(`${x(seconds)},${y(simulation.view().allowedRate ?? 0)}`);
  await simulation.run(0.25);
}
const refusals = simulation.exchanges.filter(({ answer }) => answer.status === 429);

// The colours are mid-tones, so that the chart reads on light and dark pages alike.
const lines = [
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 280" font-family="sans-serif" font-size="13" fill="#7b838d">',
  '<title>Allowed rate against a hidden limit of 8 requests a second</title>',
  ...[0, 5, 10, 15, 20].map(
    (rate) => level(rate, 'stroke="#7b838d" opacity=".25"') + label(40, y(rate), `${rate}`, 'text-anchor="end" dy="4"'),
  ),
  ...[0, 30, 60, 90, 120, 150, 180].map((seconds) => label(x(seconds), 270, `${seconds} s`, 'text-anchor="middle"')),
  level(LIMIT, 'stroke="#7b838d" stroke-dasharray="5 4"'),
  `<polyline points="${points.join(' ')}" fill="none" stroke="#2f81f7" stroke-width="2" stroke-linejoin="round"/>`,
  ...refusals.map(({ sentMs }) => `<path d="M${x(sentMs / 1000)} 46l-5 -9h10z" fill="#d9622b"/>`),
  label(20, 18, 'Requests a second'),
  label(380, 18, '— allowed rate', 'fill="#2f81f7"'),
  label(510, 18, '- - hidden limit'),
  label(640, 18, '▼ a 429', 'fill="#d9622b"'),
  '</svg>\n',
];
writeFileSync(new URL('../../../docs/images/pacing.svg', import.meta.url), lines.join('\n'));
