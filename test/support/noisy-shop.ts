import { randomBytes, randomInt, randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from './crawl.ts';
import { INLINE_ICON, type Route, startSite, typed } from './site.ts';

const NAMES = ['Kettle', 'Teapot', 'Mug', 'Saucer', 'Strainer', 'Tray', 'Caddy', 'Spoon', 'Cosy'];
const PER_PAGE = 4;

export const RECIPES = {
  list: 'match: /list\neach: li.product\nkey: sku\nfields:\n  sku: "@data-sku"\n  name: h3\n  price: { select: .price, type: number }\n',
  api: 'match: /api/\neach: json:$.items[*]\nkey: sku\nfields:\n  sku: json:$.sku\n  name: json:$.name\n  price: json:$.price\n',
};

export function recipeFile(text: string) {
  const path = join(tempDir(), 'recipe.yaml');
  writeFileSync(path, text);
  return path;
}

/** List pages, product pages and a paged API, each with a clock, a token and other noise that is new at every request. */
export async function startShop() {
  const shop = {
    products: NAMES.map((name, index) => ({ sku: `S${index + 1}`, name, price: 12 + index, inStock: true })),
    priceClass: 'price',
    /** Answers in the shop's place, unless it gives undefined. */
    override: (() => undefined) as Route,
  };
  let visits = 100;
  const picks = new Map<string, number>();
  const nextPick = (title: string) => {
    const pick = ((picks.get(title) ?? picks.size) + 1) % 3;
    picks.set(title, pick);
    return `<a href="/">${NAMES[pick]}</a> from $${pick}`;
  };
  const html = (title: string, body: string) => `<!doctype html><html lang="en"><title>${title}</title>${INLINE_ICON}
    <meta name="csrf" content="${randomUUID()}"><script>window.nonce = "${randomUUID()}"</script>
    <header><a href="/">Shop</a> ${randomInt(9)} in the basket</header>
    <div class="strip">Order number ${visits++} ships today</div>
    <div><h1>${title}</h1><p>${`All about ${title}, told at some length. `.repeat(20)}</p>${body}
    <p>${randomInt(2, 99)} people are viewing this. Reference ${randomBytes(16).toString('hex')}</p></div>
    <aside>Try our ${NAMES[randomInt(NAMES.length)]}</aside>
    <p class="pick">${nextPick(title)}</p><div>Made ${new Date().toISOString()}</div>`;
  const site = await startSite(async (path, request, response) => {
    const answer = await shop.override(path, request, response);
    if (answer !== undefined) return answer;
    const { pathname, searchParams } = new URL(path, 'http://shop');
    const number = Number(searchParams.get('page') ?? 1);
    const items = shop.products.slice((number - 1) * PER_PAGE, number * PER_PAGE);
    const next = number * PER_PAGE < shop.products.length ? `${pathname}?page=${number + 1}` : null;
    if (pathname === '/') return html('Home', '<a href="/list">Catalogue</a> <a href="/api/products">API</a>');
    if (pathname === '/api/products') {
      const reply = typed('application/json', JSON.stringify({ requestId: randomUUID(), at: Date.now(), items }));
      return { ...reply, headers: { ...reply.headers, ...(next && { Link: `<${next}>; rel="next"` }) } };
    }
    const priceOf = ({ price }: { price: number }) => `<p class="${shop.priceClass}">$${price.toFixed(2)}</p>`;
    if (pathname === '/list') {
      const rows = items.map(
        (item) =>
          `<li class="product" data-sku="${item.sku}"><h3><a href="/product/${item.sku}">${item.name}</a></h3>${priceOf(item)}`,
      );
      return html(`List ${number}`, `<ul>${rows.join('')}</ul>${next ? `<nav><a href="${next}">Next</a></nav>` : ''}`);
    }
    const item = shop.products.find(({ sku }) => pathname === `/product/${sku}`);
    if (!item) return undefined;
    const offers = { price: item.price, availability: item.inStock ? 'InStock' : 'OutOfStock' };
    const data = { '@type': 'Product', name: item.name, offers, dateModified: new Date().toISOString() };
    return html(item.name, `${priceOf(item)}<script type="application/ld+json">${JSON.stringify(data)}</script>`);
  });
  return Object.assign(shop, site, {
    product: (name: string) => shop.products.find((product) => product.name === name),
    remove(name: string) {
      shop.products = shop.products.filter((product) => product.name !== name);
    },
  });
}
