import { landscape, type Sky, type Terrain } from '../art/landscape.ts';
import { slowsUnderLoad } from '../limits.ts';
import { capitalise, daysAgo, each, fill, list, pairs, paragraphs, Random, sentences, slug } from '../prose.ts';
import { type DemoPage, Site } from '../site.ts';

const ALBUMS: { name: string; terrain: Terrain; features: string[] }[] = [
  { name: 'Mountains', terrain: 'peaks', features: list('Ridge, Pass, Crag') },
  { name: 'Forests', terrain: 'forest', features: list('Wood, Pines, Glen') },
  { name: 'Coasts', terrain: 'coast', features: list('Sound, Bay, Inlet') },
  { name: 'Uplands', terrain: 'hills', features: list('Moor, Downs, Fell') },
];
const NAMES = list('Raven, Copper, Winter, Hollow, Silver, Juniper, Far');
const LIGHTS: [Sky, string][] = [
  ['dawn', 'first light'],
  ['noon', 'a clear day'],
  ['sunset', 'last light'],
  ['mist', 'morning mist'],
  ['amber', 'the golden hour'],
  ['night', 'moonrise'],
];

const NOTES = [
  'it is a walk of {4-14} kilometres to {place}, the last of them {without a path|through wet bracken|over loose stone}.',
  'we had come {twice|three times|every month} that year and gone home with nothing, because the cloud never lifted.',
  'that day the wind dropped {just as we arrived|after an hour of waiting|without warning}, and the far ridges separated one by one.',
  'a long lens flattens the distance, so that each line of land reads as a single tone, a little paler than the one in front.',
  'the light held for about {3-12} minutes, which was enough for {two|five|seven} frames and half a flask of tea.',
  'the tripod stood on {a sheep wall|a flat boulder|frozen turf}, weighted with a rucksack to keep it still.',
  'almost nothing was changed afterwards, apart from {a slight crop on the left|lifting the deepest shadows|removing one speck of dust}.',
  'if you go, {late autumn|early spring|midwinter} is best, when the air is clean and the sun stays low all day.',
  'prints are made on {cotton rag|matt bamboo|baryta} paper in an edition of {12-50}, and each is numbered on the back.',
];

const SCRIPT = `// The arrow keys step through an album.
document.addEventListener('keydown', (event) => {
  const relation = { ArrowLeft: 'prev', ArrowRight: 'next' }[event.key];
  if (relation) document.querySelector('a[rel="' + relation + '"]')?.click();
});
document.querySelector('.hint')?.removeAttribute('hidden');
`;

const STYLE = `
:root { color-scheme: dark; --paper: #0f1013; --ink: #ecebe7; --muted: #9a9aa2; --line: #27282e; --accent: #f0b866; --card: 300px; --radius: 2px; }
h1, h2 { font-weight: 300; letter-spacing: -.02em; }
.brand { font-size: 15px; font-weight: 500; letter-spacing: .28em; text-transform: uppercase; }
main.wrap { padding-top: 8px; }
.cover { position: relative; display: block; }
.cover img, .print { width: 100%; aspect-ratio: 2.1; object-fit: cover; }
.cover div { position: absolute; inset: auto 0 0; padding: 80px 40px 20px; background: linear-gradient(transparent, #0009); color: #fff; }
.grid { gap: 28px 16px; }
.card img { margin-bottom: 10px; }
.card b { display: block; font-size: 14px; font-weight: 500; }
.steps { display: flex; justify-content: space-between; margin: 12px 0 32px; }
.split { --columns: 2fr 1fr; }
.split p { color: #c3c2c0; }
td { font-family: var(--mono); font-size: 13px; text-align: right; }
`;

interface Photo {
  album: string;
  terrain: Terrain;
  sky: Sky;
  place: string;
  title: string;
  date: string;
  path: string;
  image: string;
}

export function createPhotos(): Site {
  const site = new Site({
    host: 'photos.localhost',
    name: 'Low Light',
    about: 'A slow survey of one stretch of country, made on foot and mostly at the wrong time of day.',
    logo: '<rect width="32" height="32" rx="16" fill="#24252b"/><path d="M7 19a9 9 0 0 1 18 0zM9 21h14v1.5H9zM12 24h8v1.5h-8z" fill="#f0b866"/>',
    style: STYLE,
    navigation: ALBUMS.map(({ name }) => [name, `/${slug(name)}/`]),
    robots: ['Disallow: /originals/'],
    createLimit: () => slowsUnderLoad({ capacityPerSecond: 5, baseDelayMs: 40, maxQueueMs: 2500 }),
  });

  const random = new Random('photos');
  const places = ALBUMS.flatMap(({ name, terrain, features }) =>
    pairs(NAMES, features).map((words) => ({ album: name, terrain, place: words.join(' ') })),
  );
  const photos = random.sample(pairs(places, LIGHTS)).map(([{ album, terrain, place }, [sky, light]], index): Photo => {
    const title = `${place}, ${light}`;
    const [path, image] = [`/photo/${slug(title)}`, `/frames/${slug(title)}.svg`];
    return { album, terrain, sky, place, title, path, image, date: daysAgo(index * 3).words };
  });

  site.file('/keys.js', 'text/javascript; charset=utf-8', () => SCRIPT);
  site.page('/', () => {
    const cover = photos.find(({ terrain, sky }) => terrain === 'forest' && sky === 'sunset') as Photo;
    return {
      title: 'Landscapes',
      main: `<a class="cover" href="${cover.path}"><img src="${cover.image}" alt="" width="900" height="600"><div><span class="kicker">Picture of the month</span><h1>${cover.title}</h1></div></a>
<section class="more"><h2>Recent work</h2>${cards(photos.slice(0, 15))}</section>`,
    };
  });
  for (const { name } of ALBUMS) {
    const album = photos.filter((photo) => photo.album === name);
    site.listing(`/${slug(name)}/`, name, album, 18, cards);
    for (const photo of album) {
      site.page(photo.path, () => photoPage(photo, album));
      site.image(photo.image, () => landscape(photo.path, photo.terrain, photo.sky));
    }
  }
  return site;
}

function cards(photos: Photo[]): string {
  const card = ({ path, image, title, album, date }: Photo): string =>
    `<a class="card" href="${path}"><img src="${image}" alt="" width="900" height="600"><b>${title}</b> <span class="meta">${album} · ${date}</span></a>`;
  return `<div class="grid">${each(photos, card)}</div>`;
}

function photoPage(photo: Photo, album: Photo[]): DemoPage {
  const { title, place, image, date, path } = photo;
  const random = new Random(path);
  const index = album.indexOf(photo);
  const exposure = {
    lens: '{85|105|135|200} mm',
    aperture: 'f/{5.6|8|11}',
    shutter: '1/{8|15|60|250} s',
    sensitivity: 'ISO {100|200|400}',
    taken: date,
  };
  return {
    title,
    head: '<script src="/keys.js" defer></script>',
    main: `<img class="print" src="${image}" alt="${title}" width="900" height="600">
<nav class="steps meta"><a rel="prev" href="${album.at(index - 1)?.path}">← Previous</a> <span class="hint" hidden>The arrow keys work too</span> <a rel="next" href="${album[(index + 1) % album.length]?.path}">Next →</a></nav>
<article class="split"><div><h1>${title}</h1>${paragraphs(sentences(NOTES, 6, random, { place }), 3)}</div>
<table>${each(Object.entries(exposure), ([name, value]) => `<tr><th>${capitalise(name)}</th> <td>${fill(value, random)}</td></tr>`)}</table></article>
<section class="more"><h2>The same place, another day</h2>${cards(album.filter((other) => other.place === place && other !== photo).slice(0, 3))}</section>`,
  };
}
