import { Random } from '../prose.ts';
import { mix, svg, times } from './svg.ts';

export const SKIES = {
  dawn: { high: '#5d7fb0', low: '#ffd3b0', sun: '#fff4dc', land: '#26304f' },
  noon: { high: '#4f9fcb', low: '#e6f3ee', sun: '#fffdf0', land: '#143f42' },
  sunset: { high: '#8a3d68', low: '#ffb566', sun: '#fff0c4', land: '#2b1533' },
  mist: { high: '#9db5b2', low: '#f1eee0', sun: '#ffffff', land: '#233d38' },
  amber: { high: '#d9774a', low: '#fbe3a6', sun: '#fffaf0', land: '#47211f' },
  night: { high: '#0b1533', low: '#48699b', sun: '#f1f0e2', land: '#070c1c' },
} as const;

export type Sky = keyof typeof SKIES;
export type Terrain = 'peaks' | 'forest' | 'coast' | 'hills' | 'town';

const WIDTH = 900;
const HEIGHT = 600;
const SHORE_Y = 440;

/** A 900 by 600 scene of ridges that fade into the sky. */
export function landscape(name: string, terrain: Terrain, sky: Sky): string {
  const random = new Random(name);
  const { high, low, sun, land } = SKIES[sky];
  const [sunX, sunY, sunRadius] = [random.integer(180, 720), random.integer(130, 220), random.integer(26, 50)];
  const haze = mix(low, high, 0.45);
  const hasWater = terrain === 'coast' || terrain === 'town';
  const layers = hasWater ? 3 : 5;

  const stars = times(sky === 'night' ? 70 : 0, () => {
    return `<circle cx="${random.integer(0, WIDTH)}" cy="${random.integer(0, 300)}" r="${random.integer(5, 14) / 10}" fill="#fff" opacity=".7"/>`;
  });
  const ridges = times(layers, (layer) => {
    const colour = mix(haze, land, (0.18 + (0.82 * layer) / 4) ** 1.15);
    const heights = ridge(
      random,
      300 + layer * (hasWater ? 50 : 58),
      terrain === 'peaks' ? 150 - layer * 20 : 62,
      terrain,
    );
    const outline = heights.map((y, index) => `L${((index * WIDTH) / 64).toFixed(0)} ${y.toFixed(1)}`).join('');
    const trees = terrain === 'forest' && layer > 1 ? pines(random, heights, layer) : '';
    return `<g fill="${colour}"><path d="M0 ${HEIGHT}${outline}V${HEIGHT}Z"/>${trees}</g>`;
  });
  const glints = times(11, (row) => {
    const half = random.integer(14, 40) + row * 4;
    return `<rect x="${sunX - half + random.integer(-12, 12)}" y="${SHORE_Y + 10 + row * 13}" width="${half * 2}" height="3" rx="1.5" fill="${sun}" opacity="${(0.7 - row * 0.055).toFixed(2)}"/>`;
  });
  const water = `<rect y="${SHORE_Y}" width="${WIDTH}" height="160" fill="url(#water)"/>${glints}
<g transform="translate(${((sunX + random.integer(220, 380)) % 780) + 50} ${random.integer(490, 540)})"><path d="M-30 0h60l-10 11h-42z" fill="${land}"/><path d="M2-4v-66l28 66zM-3-4v-52l-22 52z" fill="${mix(sun, haze, 0.2)}"/></g>`;

  return svg(
    WIDTH,
    HEIGHT,
    `<linearGradient id="sky" x2="0" y2="1"><stop stop-color="${high}"/><stop offset=".58" stop-color="${low}"/></linearGradient>
<linearGradient id="water" x2="0" y2="1"><stop stop-color="${mix(low, high, 0.35)}"/><stop offset="1" stop-color="${mix(high, land, 0.45)}"/></linearGradient>
<radialGradient id="glow"><stop stop-color="${sun}" stop-opacity=".55"/><stop offset="1" stop-color="${sun}" stop-opacity="0"/></radialGradient>
<rect width="${WIDTH}" height="${HEIGHT}" fill="url(#sky)"/>${stars}
<circle cx="${sunX}" cy="${sunY}" r="${sunRadius * 4}" fill="url(#glow)"/><circle cx="${sunX}" cy="${sunY}" r="${sunRadius}" fill="${sun}"/>
${ridges}${hasWater ? water : ''}${terrain === 'town' ? waterfront(random, land, low) : ''}`,
  );
}

/** 65 heights: a sum of waves, folded into crests for mountains. */
function ridge(random: Random, baseY: number, amplitude: number, terrain: Terrain): number[] {
  const waves = [1, 2.1, 4.7, 9.3].map((frequency) => ({ frequency, phase: random.fraction() * 7 }));
  return Array.from({ length: 65 }, (_, index) =>
    waves.reduce((y, { frequency, phase }) => {
      const wave = Math.sin((index / 13) * frequency + phase);
      if (terrain === 'peaks') return y + ((Math.abs(Math.asin(wave)) / 1.57 - 0.55) * amplitude * 0.8) / frequency;
      return y + (wave * amplitude * 0.5) / frequency ** 1.7;
    }, baseY),
  );
}

function pines(random: Random, heights: number[], layer: number): string {
  const trees = heights.map((y, index) => {
    if (random.fraction() < layer * 0.13) return '';
    const size = random.integer(2, 4) * (layer - 0.8);
    const tier = (step: number): string =>
      `m0 ${(-size * 1.3).toFixed(0)}l${(size * (1.2 - step * 0.25)).toFixed(0)} ${(size * 2.6).toFixed(0)}h${-2 * Number((size * (1.2 - step * 0.25)).toFixed(0))}z`;
    return `M${((index * WIDTH) / 64).toFixed(0)} ${(y - size * 0.6).toFixed(0)}${times(3, tier)}`;
  });
  return `<path d="${trees.join('')}"/>`;
}

function waterfront(random: Random, land: string, light: string): string {
  let x = random.integer(-20, 180);
  const houses = times(random.integer(12, 17), () => {
    const [left, width, height] = [x, random.integer(3, 4) * 13 + 6, random.integer(44, 100)];
    x += width;
    const wall = mix(random.pick(['#c8553d', '#e9c46a', '#f4ead5', '#4f7c8a', '#8a5a44']), land, 0.38);
    const windows = times(Math.floor(height / 24) * 2, (index) => {
      const fill = random.fraction() < 0.5 ? light : land;
      return `<rect x="${left + 10 + (index % 2) * (width - 28)}" y="${SHORE_Y - height + 6 + (index >> 1) * 21}" width="8" height="11" fill="${fill}"/>`;
    });
    return `<path d="M${left} ${SHORE_Y}v${-height}h${width}v${height}z" fill="${wall}"/><path d="M${left - 2} ${SHORE_Y - height}l${width / 2 + 2} -22l${width / 2 + 2} 22z" fill="${land}"/>${windows}`;
  });
  return `${houses}<rect y="${SHORE_Y - 2}" width="${WIDTH}" height="8" fill="${land}"/>`;
}
