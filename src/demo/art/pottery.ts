import { Random } from '../random.ts';
import { mix, svg, times } from './svg.ts';

/** Outlines that stand on the origin. `behind` is a handle or spout. */
const FORMS = {
  mug: { body: 'M-92-210h184v180q0 30-30 30h-124q-30 0-30-30z', behind: 'M88-170c88-14 88 124 0 112' },
  bowl: { body: 'M-190-160h380c-4 84-56 130-120 146v14h-140v-14c-64-16-116-62-120-146z', behind: '' },
  vase: {
    body: 'M-46-350h92c-22 70 74 110 74 210c0 70-34 116-60 140h-120c-26-24-60-70-60-140c0-100 96-140 74-210z',
    behind: '',
  },
  jug: {
    body: 'M-104-300h166c-8 70 44 110 44 200q0 100-40 100h-132q-40 0-40-100c0-80 50-130 2-200z',
    behind: 'M62-256c116-20 116 130 36 150',
  },
  teapot: {
    body: 'M-16-238h32v22q44 4 52 24c78 40 78 150 12 192h-160c-66-42-66-152 12-192q8-20 52-24z',
    behind: 'M100-152c104-36 104 104 6 98M-110-62c-60-10-46-84-84-104',
  },
  planter: { body: 'M-140-240h280v44h-14l-22 196h-208l-22-196h-14z', behind: '' },
  bottle: {
    body: 'M-24-370h48v100c0 40 60 44 60 110v140q0 20-20 20h-128q-20 0-20-20v-140c0-66 60-70 60-110z',
    behind: '',
  },
  jar: {
    body: 'M-20-280h40v22h66v26h-10q40 14 40 60v140q0 32-32 32h-168q-32 0-32-32v-140q0-46 40-60h-10v-26h66z',
    behind: '',
  },
} as const;

type Form = keyof typeof FORMS;
export const FORM_NAMES = Object.keys(FORMS) as Form[];
export const FINISHES = ['dipped', 'banded', 'fluted', 'speckled', 'tidal', 'plain'] as const;

export interface Piece {
  form: Form;
  finish: (typeof FINISHES)[number];
  colour: string;
}

const CLAY = '#e6d5bd';

export function productPicture(piece: Piece): string {
  return svg(600, 600, backdrop(600, mix(piece.colour, '#f3eee6', 0.86)) + drawPiece(piece, 300, 0));
}

export function shelfPicture(pieces: Piece[]): string {
  return svg(
    900,
    600,
    backdrop(900, '#ebe1d3') + pieces.map((piece, n) => drawPiece(piece, 190 + n * 245, n)).join(''),
  );
}

function backdrop(width: number, colour: string): string {
  return `<linearGradient id="light"><stop stop-color="#fff" stop-opacity=".04"/><stop offset=".26" stop-color="#fff" stop-opacity=".26"/><stop offset=".55" stop-opacity="0"/><stop offset="1" stop-opacity=".24"/></linearGradient>
<radialGradient id="shadow"><stop stop-opacity=".3"/><stop offset="1" stop-opacity="0"/></radialGradient>
<rect width="${width}" height="600" fill="${colour}"/><rect y="430" width="${width}" height="170" fill="${mix(colour, '#6b5a48', 0.12)}"/>`;
}

function drawPiece({ form, finish, colour }: Piece, x: number, id: number): string {
  const random = new Random(form + colour);
  const { body, behind } = FORMS[form];
  const decoration = {
    dipped: () => `<path d="M-200-62q200 22 400-6v70h-400z" fill="${CLAY}"/>`,
    banded: () => times(4, (n) => `<rect x="-200" y="${-132 + n * 22}" width="400" height="7" fill="${CLAY}"/>`),
    fluted: () => times(20, (n) => `<rect x="${n * 20 - 194}" y="-380" width="7" height="380" opacity=".11"/>`),
    speckled: () =>
      times(
        220,
        () =>
          `<circle cx="${random.integer(-190, 190)}" cy="${random.integer(-370, 0)}" r="${random.integer(1, 2)}" opacity=".35"/>`,
      ),
    tidal: () =>
      times(
        3,
        (n) => `<path d="M-200 ${-130 + n * 40}q50-34 100 0t100 0t100 0t100 0V0h-400z" fill="#fff" opacity=".2"/>`,
      ),
    plain: () => '',
  }[finish]();
  return `<g transform="translate(${x} 480)"><ellipse cx="24" rx="180" ry="20" fill="url(#shadow)"/>
<clipPath id="form${id}"><path d="${body}"/></clipPath>
<path d="${behind}" fill="none" stroke="${mix(colour, '#000000', 0.12)}" stroke-width="22" stroke-linecap="round"/>
<path d="${body}" fill="${colour}"/><g clip-path="url(#form${id})">${decoration}<rect x="-200" y="-9" width="400" height="9" fill="${CLAY}"/></g>
<path d="${body}" fill="url(#light)"/></g>`;
}
