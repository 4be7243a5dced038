import { Random } from '../random.ts';
import { mix, svg, times } from './svg.ts';

export interface Dish {
  base: 'rice' | 'noodles' | 'broth';
  baseColour: string;
  toppingColour: string;
}

/** A bowl seen from above, 800 by 600. */
export function dishPicture(name: string, { base, baseColour, toppingColour }: Dish): string {
  const random = new Random(name);
  const cloth = random.pick(['#f0c987', '#b9d2c0', '#efb7a3', '#bccbe0', '#e8dcc3', '#d8c1d6']);
  const glaze = random.pick(['#27405e', '#fbf7ee', '#30302f', '#a63d2f', '#3f6b5c']);
  const place = (degrees: number, radius: number, shape: string): string =>
    `<g transform="rotate(${degrees}) translate(${radius}) rotate(${random.integer(-18, 18)})">${shape}</g>`;
  const scatter = (count: number, maxRadius: number, shape: string): string =>
    times(count, () => {
      const radius = Math.round(Math.sqrt(random.fraction()) * maxRadius);
      return place(random.integer(0, 359), radius, `<g transform="rotate(${random.integer(0, 179)})">${shape}</g>`);
    });

  const texture = {
    rice: () => scatter(130, 180, `<ellipse rx="9" ry="3.5" fill="${mix(baseColour, '#b08d57', 0.2)}"/>`),
    noodles: () =>
      scatter(
        46,
        110,
        `<path d="M-62 0a64 56 0 0 1 124 0" fill="none" stroke="${mix(baseColour, '#5a3410', 0.25)}" stroke-width="12"/><path d="M-62 0a64 56 0 0 1 124 0" fill="none" stroke="${mix(baseColour, '#fff6dc', 0.6)}" stroke-width="9" stroke-linecap="round"/>`,
      ),
    broth: () => scatter(30, 170, '<circle r="9" fill="#fff" opacity=".16"/>'),
  }[base]();
  const turn = random.integer(0, 359);
  const slice = `<rect x="-52" y="-19" width="104" height="38" rx="15" fill="${toppingColour}" stroke="${mix(toppingColour, '#3a1c08', 0.3)}" stroke-width="3"/><path d="M-26-10l10 20m10-20l10 20m10-20l10 20" stroke="#fff" stroke-width="3" stroke-linecap="round" opacity=".4"/>`;
  const leaf =
    '<path d="M-48 0q44-42 96 0q-52 42-96 0z" fill="#4d8a45" stroke="#356532" stroke-width="2"/><path d="M-44 0h80" stroke="#a9d18e" stroke-width="2"/>';
  const radish = '<circle r="27" fill="#fdf4f1" stroke="#d6455d" stroke-width="5"/>';

  return svg(
    800,
    600,
    `<rect width="800" height="600" fill="${cloth}"/>${times(16, (n) => `<rect x="${n * 52}" width="18" height="600" fill="#fff" opacity=".16"/>`)}
<g transform="translate(700 300) rotate(${random.integer(3, 9)})" fill="#6d4526"><path d="M-16-240h12l-3 480h-6zM10-240h12l-7 480h-6z"/></g>
<g transform="translate(380 300)"><circle cx="12" cy="16" r="246" opacity=".14"/><circle r="244" fill="${glaze}"/>
<circle r="228" fill="none" stroke="${mix(glaze, '#9c8f7a', 0.5)}" stroke-width="3"/><circle r="206" fill="${mix(glaze, '#000000', 0.14)}"/><circle r="196" fill="${baseColour}"/>${texture}
${times(3, (n) => place(turn + 150 + n * 22, 118, leaf))}${times(5, (n) => place(turn + n * 24, 108, slice))}${times(3, (n) => place(turn + 248 + n * 20, 128, radish))}
${scatter(13, 58, '<circle r="8" fill="#e4f1c6" stroke="#63a14b" stroke-width="4"/>')}${scatter(26, 110, '<ellipse rx="3" ry="1.5" fill="#2d2420"/>')}</g>`,
  );
}
