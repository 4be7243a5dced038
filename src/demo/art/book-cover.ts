import { Random } from '../random.ts';
import { svg, times } from './svg.ts';

const PALETTES = [
  ['#1f3d4d', '#e9b44c', '#f4ecd8'],
  ['#8c2f2b', '#f0a868', '#f8efe0'],
  ['#2f4f3e', '#a9c5a0', '#f4efdc'],
  ['#e9dcc0', '#c4552d', '#26323c'],
  ['#34305a', '#e58f8b', '#f7ede2'],
  ['#dfa536', '#fbf1d9', '#2b2a28'],
] as const;

const TILES = [
  'M0 0h80a80 80 0 0 1-80 80z',
  'M0 0h80l-80 80z',
  'M0 80a40 40 0 0 1 80 0zM0 40a40 40 0 0 1 80 0z',
  'M0 0a80 80 0 0 1 80 80a80 80 0 0 1-80-80z',
];

/** A geometric jacket, 400 by 600. */
export function bookCover(series: string, subject: string): string {
  const random = new Random(series + subject);
  const [ground, accent, ink] = random.pick(PALETTES);
  const tile = random.pick(TILES);
  const pattern = times(16, (index) => {
    const place = `translate(${46 + (index % 4) * 80} ${236 + (index >> 2) * 80}) rotate(${random.integer(0, 3) * 90} 40 40)`;
    return `<path d="${tile}" transform="${place}" fill="${random.pick([accent, accent, ink])}"/>`;
  });
  const words = subject
    .split(' ')
    .map((word, line) => `<text x="46" y="${136 + line * 50}" font-size="46" font-weight="bold">${word}</text>`);
  return svg(
    400,
    600,
    `<rect width="400" height="600" fill="${ground}"/>${pattern}<rect width="14" height="600" opacity=".18"/>
<g fill="${ink}" font-family="Palatino, P052, Georgia, serif"><text x="46" y="78" font-size="26" font-style="italic">${series}</text>${words.join('')}</g>`,
  );
}
