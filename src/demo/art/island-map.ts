import { Random } from '../random.ts';
import { type Point, smoothLoop, svg, times } from './svg.ts';

const BANDS: [scale: number, colour: string][] = [
  [1.3, '#c6e0ee'],
  [1.14, '#d9edf6'],
  [1, '#f1e9c9'],
  [0.92, '#cfe0b0'],
  [0.7, '#b1cd96'],
  [0.48, '#d3c595'],
  [0.27, '#bba176'],
];

/** A relief map, 600 by 450. */
export function islandMap(name: string): string {
  const random = new Random(name);
  const phase = random.fraction() * 7;
  const [lobes, stretch, tiltDegrees] = [random.integer(1, 5), random.integer(0, 35) / 100, random.integer(-35, 35)];
  const radii = Array.from({ length: 26 }, (_, index) => {
    return 112 + 28 * Math.sin(phase + (index / 26) * 2 * Math.PI * lobes) + random.integer(-20, 20);
  });
  const bands = BANDS.map(([scale, colour]) => {
    const points = radii.map((radius, index): Point => {
      const angle = (index / radii.length) * 2 * Math.PI;
      const distance = (radius + random.integer(-5, 5)) * scale;
      return [300 + Math.cos(angle) * distance * (1.05 + stretch), 215 + Math.sin(angle) * distance * (1 - stretch)];
    });
    return `<path d="${smoothLoop(points)}" fill="${colour}"${scale === 1 ? ' stroke="#4f86a8" stroke-width="1.5"' : ''}/>`;
  });
  const grid = times(7, (n) => `M${75 + n * 75} 0v450M0 ${75 + n * 75}h600`);
  return svg(
    600,
    450,
    `<rect width="600" height="450" fill="#b2d4e8"/><g transform="rotate(${tiltDegrees} 300 215)">${bands.join('')}</g><path d="${grid}" stroke="#4f86a8" opacity=".18"/>
<g fill="#2c4a60" font-family="Georgia, P052, serif"><path d="M300 206l8 14h-16zM556 46l9 34l-9-7l-9 7zM470 420h100v4h-100z"/>
<text x="556" y="38" text-anchor="middle" font-size="16">N</text><text x="520" y="412" text-anchor="middle" font-size="14">1 km</text>
<text x="26" y="424" font-size="24" font-style="italic">${name}</text></g>`,
  );
}
