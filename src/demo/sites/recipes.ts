import { mix, svg, times } from '../art/svg.ts';
import { challengeWall } from '../limits.ts';
import { capitalise, each, fill, pairs, paragraphs, Random, sentences, slug } from '../prose.ts';
import { type DemoPage, Site } from '../site.ts';

type Language = 'en' | 'ja';
type Words = Record<Language, string>;
type Base = 'rice' | 'noodles' | 'broth';

const KINDS: (Words & { base: Base; colour: string; staple: Words })[] = [
  { en: 'rice bowl', ja: '丼', base: 'rice', colour: '#fbf6ea', staple: { en: 'rice', ja: 'ごはん' } },
  { en: 'udon', ja: 'うどん', base: 'noodles', colour: '#dfb571', staple: { en: 'udon', ja: 'うどん' } },
  { en: 'soba', ja: 'そば', base: 'noodles', colour: '#8f6f4c', staple: { en: 'soba', ja: 'そば' } },
  { en: 'soup', ja: 'スープ', base: 'broth', colour: '#d9a04f', staple: { en: 'barley', ja: '押し麦' } },
];
const TOPPINGS: (Words & { colour: string })[] = [
  { en: 'salmon', ja: '鮭', colour: '#f08a5d' },
  { en: 'tofu', ja: '豆腐', colour: '#eed9a4' },
  { en: 'aubergine', ja: 'なす', colour: '#5f3a63' },
  { en: 'pumpkin', ja: 'かぼちゃ', colour: '#f0a22e' },
  { en: 'chicken', ja: '鶏肉', colour: '#cf9352' },
  { en: 'mushroom', ja: 'きのこ', colour: '#8a6144' },
  { en: 'mackerel', ja: 'さば', colour: '#8c9aa3' },
  { en: 'leek', ja: '長ねぎ', colour: '#bcd08a' },
];
const FLAVOURS: Words[] = [
  { en: 'miso', ja: '味噌' },
  { en: 'ginger', ja: '生姜' },
  { en: 'sesame', ja: 'ごま' },
  { en: 'yuzu', ja: 'ゆず' },
  { en: 'chilli', ja: '唐辛子' },
  { en: 'garlic', ja: 'にんにく' },
];

const TEXT = {
  en: {
    headings: { ingredients: 'Ingredients', method: 'Method', more: 'Cook next', other: '日本語で読む' },
    timing: '{minutes} minutes · Serves 2',
    story: [
      'this is what we cook when {it has rained all day|the last train was late|the fridge is nearly bare} and nobody wants to wash more than one pan.',
      'the {flavour} does most of the work, turning plain {topping} into something {deep and savoury|bright and warming|worth sitting down for}.',
      'we tested it {4-9} times, and the simplest version won.',
      'leftovers keep for {two|three} days and make a very good lunch, {hot or cold|with an egg on top|with a few pickles}.',
    ],
    ingredients: [
      '{18-30}0 g {topping}',
      '{12-20}0 g {staple}',
      '{2-3} tsp {flavour}',
      '{2-3} tbsp soy sauce',
      '{2-6}00 ml dashi',
      '2 spring onions',
      '3 radishes and a few greens',
    ],
    steps: [
      'Cut the {topping} into thick slices, salt it lightly and leave it for {5-10} minutes. Pat it dry, so that it browns instead of steaming.',
      'Meanwhile cook the {staple} until just tender. Stir the {flavour} and soy sauce together with a spoonful of the dashi.',
      'Heat a little oil in a {heavy|wide} pan and fry the {topping} for {3-5} minutes a side. Add the sauce and let it bubble until glossy.',
      'Warm the rest of the dashi and spoon as much as you like over the {staple}. Top with the {topping}, the greens, the radishes and {plenty of|finely sliced} spring onion.',
    ],
  },
  ja: {
    headings: { ingredients: '材料', method: '作り方', more: 'こちらもおすすめ', other: 'Read in English' },
    timing: '{minutes}分・2人分',
    story: [
      '{雨の続く日|帰りが遅くなった夜|冷蔵庫がさびしい日}でも、フライパンひとつで気軽に作れる一品です。',
      '{flavour}の香りが{topping}のうまみを引き立て、{最後のひと口まで飽きずに|体の芯から温まりながら}食べられます。',
      '台所で{4-9}回ほど試作を重ねましたが、いちばん手順の少ない作り方がいちばんおいしく仕上がりました。',
      '残った分は冷蔵庫で{二|三}日ほど保存できます。翌日は{卵をのせて|漬物を添えて}お昼ごはんにするのもおすすめです。',
    ],
    ingredients: [
      '{topping} {18-30}0g',
      '{staple} {12-20}0g',
      '{flavour} 小さじ{2-3}',
      'しょうゆ 大さじ{2-3}',
      'だし {2-6}00ml',
      '青ねぎ 2本',
      'ラディッシュ 3個、青菜 少々',
    ],
    steps: [
      '{topping}は食べやすい厚さに切り、軽く塩をふって{5-10}分ほどおきます。出てきた水気をていねいにふき取っておくと、蒸れずにきれいな焼き色がつきます。',
      'その間に{staple}を用意します。小さな器に{flavour}としょうゆを入れ、だしを大さじ一杯加えて、なめらかになるまでよく混ぜ合わせておきます。',
      'フライパンに油を薄くひいて中火で熱し、{topping}を片面{3-5}分ずつ焼きます。合わせた調味料を回し入れ、焦がさないように照りが出るまで煮からめます。',
      '残りのだしを温め、器に盛った{staple}に好みの量をかけます。{topping}、青菜、薄切りのラディッシュを彩りよくのせ、小口切りの青ねぎを散らしてできあがりです。',
      '味が濃いと感じたら、だしを少しずつ足して調えてください。器をあらかじめ湯で温めておくと、食べ終わるまで冷めにくくなります。',
    ],
  },
};

const STYLE = `
:root { --paper: #fff9ee; --ink: #33261c; --muted: #7a6958; --line: #efe0c8; --accent: #d1432b; --radius: 999px; }
h1, h2, .brand { font-weight: 800; letter-spacing: -.03em; }
:lang(ja) h1, :lang(ja) h2 { letter-spacing: 0; }
main.wrap { padding-top: 16px; }
.hero { align-items: center; gap: 0; overflow: hidden; border-radius: 28px; background: #ffedcb; }
.hero > div { padding: 32px 48px; }
.hero h1 { font-size: clamp(30px, 4.2vw, 50px); line-height: 1.08; }
.hero img { width: 100%; height: 100%; object-fit: cover; }
.card img { margin-bottom: 12px; border-radius: 18px; }
.card b { display: block; line-height: 1.35; }
.method { --columns: 1fr 2fr; margin-top: 40px; }
.method p + h2 { margin-top: 28px; }
.method aside { padding: 28px; border: 1px solid var(--line); border-radius: 20px; background: #fff; }
.method ul, .method ol { margin: 0; padding: 0; list-style: none; }
.method ul li { padding: 8px 0; border-top: 1px dashed var(--line); }
.method ol li { position: relative; margin: 18px 0; padding-left: 48px; counter-increment: step; }
.method ol li::before { content: counter(step); position: absolute; left: 0; width: 32px; border-radius: 50%; background: var(--accent); color: #fff; font-weight: 700; line-height: 32px; text-align: center; }
`;

interface Recipe {
  language: Language;
  kind: string;
  title: string;
  words: Record<string, string>;
  path: string;
  translationPath: string;
  image: string;
}

export function createRecipes(): Site {
  const site = new Site({
    host: 'recipes.localhost',
    name: 'Hitosara ひと皿',
    about:
      'One bowl, one pan, most nights of the week. 毎日のごはんを、ひと皿で。旬の食材と台所にある調味料だけで作れる、かんたんな家庭料理を英語と日本語で紹介しています。',
    logo: '<circle cx="16" cy="16" r="16" fill="#d1432b"/><path d="M6 15h20a10 10 0 0 1-20 0z" fill="#fff9ee"/><path d="M12 12l12-6M15 13l11-4" stroke="#fff9ee" stroke-width="1.5" stroke-linecap="round"/>',
    style: STYLE,
    navigation: [...KINDS.map(({ en }): [string, string] => [capitalise(en), `/${slug(en)}/`]), ['日本語', '/ja/']],
    robots: ['Disallow:'],
    createLimit: () => challengeWall({ ratePerSecond: 3, burst: 10, penaltyMs: 6000 }),
  });

  const random = new Random('recipes');
  const recipes = random.sample(pairs(pairs(KINDS, TOPPINGS), FLAVOURS), 176).flatMap(([[kind, topping], flavour]) => {
    const titles = {
      en: capitalise(`${flavour.en} ${topping.en} ${kind.en}`),
      ja: `${topping.ja}の${flavour.ja}${kind.ja}`,
    };
    const paths = { en: `/recipes/${slug(titles.en)}`, ja: `/ja/${encodeURIComponent(titles.ja)}` };
    const image = `/images/${slug(titles.en)}.svg`;
    const minutes = String(random.integer(4, 8) * 5);
    site.image(image, () => dishPicture(image, kind.base, kind.colour, topping.colour));
    return (['en', 'ja'] as const).map(
      (language): Recipe => ({
        language,
        kind: kind[language],
        title: titles[language],
        words: { topping: topping[language], flavour: flavour[language], staple: kind.staple[language], minutes },
        path: paths[language],
        translationPath: paths[language === 'en' ? 'ja' : 'en'],
        image,
      }),
    );
  });
  const english = recipes.filter(({ language }) => language === 'en');
  const japanese = recipes.filter(({ language }) => language === 'ja');

  site.page('/', () => ({
    title: 'Supper in one bowl',
    main: `<section class="split hero"><div><span class="kicker">Tonight</span><h1>A good supper fits in one bowl</h1>
<p class="lead">${english.length} weeknight recipes from a small kitchen, in English and Japanese.</p><a class="button" href="${english[0]?.path}">Cook this one</a></div>
<img src="${english[0]?.image}" alt="${english[0]?.title}" width="800" height="600"></section>
<section class="more"><h2>New this month</h2>${cards(english.slice(1, 13))}</section>`,
  }));
  for (const { en } of KINDS) {
    const own = english.filter(({ kind }) => kind === en);
    site.listing(`/${slug(en)}/`, `${capitalise(en)} recipes`, own, 24, cards);
  }
  site.listing('/ja/', 'レシピ一覧', japanese, 44, cards, { lang: 'ja' });
  for (const recipe of recipes) site.page(recipe.path, () => recipePage(recipe, recipes));
  return site;
}

function timing({ language, words, path }: Recipe): string {
  return fill(TEXT[language].timing, new Random(path), words);
}

function cards(recipes: Recipe[]): string {
  const card = (recipe: Recipe): string =>
    `<a class="card" href="${recipe.path}"><img src="${recipe.image}" alt="" width="800" height="600"><b>${recipe.title}</b> <span class="meta">${timing(recipe)}</span></a>`;
  return `<div class="grid">${each(recipes, card)}</div>`;
}

function recipePage(recipe: Recipe, recipes: Recipe[]): DemoPage {
  const { language, kind, title, words, image, translationPath } = recipe;
  const { headings, story, ingredients, steps } = TEXT[language];
  // Seeded alike in both languages, so that the quantities agree.
  const items = (templates: string[]): string =>
    each(templates, (text, index) => `<li>${fill(text, new Random(image + index), words)}</li>`);
  const random = new Random(image);
  const [opening, ...rest] = sentences(story, story.length, random, words);
  const others = recipes.filter((other) => other.language === language && other !== recipe);
  return {
    title,
    lang: language,
    main: `<article><header class="split hero"><div><span class="kicker">${kind}</span><h1>${title}</h1><p class="lead">${opening}</p>
<p class="meta">${timing(recipe)} · <a href="${translationPath}">${headings.other}</a></p></div><img src="${image}" alt="${title}" width="800" height="600"></header>
<div class="split method"><aside><h2>${headings.ingredients}</h2><ul>${items(ingredients)}</ul></aside>
<div>${paragraphs(rest, 3)}<h2>${headings.method}</h2><ol>${items(steps)}</ol></div></div></article>
<section class="more"><h2>${headings.more}</h2>${cards(random.sample(others, 4))}</section>`,
  };
}

/** A bowl seen from above, 800 by 600. */
function dishPicture(name: string, base: Base, baseColour: string, toppingColour: string): string {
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
