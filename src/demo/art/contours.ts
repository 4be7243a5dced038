import { Random } from '../prose.ts';
import { mix, type Point, smoothLoop, svg, times } from './svg.ts';

/** A 600 by 400 map of one hill, tinted by height, with a circular walk on it. */
export function contourMap(name: string, low: string, high: string): string {
  const random = new Random(name);
  const [x, y] = [random.integer(220, 380), random.integer(160, 240)];
  const wobble = (): number[] => Array.from({ length: 14 }, () => 0.7 + random.fraction() * 0.6);
  const ring = (shape: number[], radius: number, [centreX, centreY]: Point): Point[] =>
    shape.map((reach, index) => {
      const angle = (index / shape.length) * 2 * Math.PI;
      return [centreX + Math.cos(angle) * radius * reach * 1.4, centreY + Math.sin(angle) * radius * reach];
    });
  const [foot, summit] = [wobble(), wobble()];
  const contours = times(14, (level) => {
    const shape = foot.map((reach, index) => reach + (((summit[index] ?? 1) - reach) * level) / 14);
    const outline = smoothLoop(ring(shape, 330 - level * 24, [x, y]));
    return `<path d="${outline}" fill="${mix(low, high, level / 13)}" stroke="#3d3420" stroke-opacity="${level % 4 ? 0.16 : 0.36}"/>`;
  });
  const route = smoothLoop(ring(wobble(), 118, [300, 200]));
  const [startX, startY] = route.slice(1).split(/[ Q]/);
  return svg(
    600,
    400,
    `<rect width="600" height="400" fill="${low}"/>${contours}<path d="M${x} ${y - 6}l6 11h-12z" fill="#3d3420"/>
<g fill="none" stroke-linecap="round"><path d="${route}" stroke="#fff" stroke-width="9"/><path d="${route}" stroke="#d4452b" stroke-width="4" stroke-dasharray="10 8"/></g>
<circle cx="${startX}" cy="${startY}" r="9" fill="#d4452b" stroke="#fff" stroke-width="4"/>`,
  );
}
