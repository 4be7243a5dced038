import type { HiddenLimit } from './limits.ts';
import { chunks, each } from './prose.ts';

export interface Resource {
  type: string;
  body: string;
}

export interface DemoPage {
  title: string;
  main: string;
  /** More markup for the head. */
  head?: string;
  lang?: string;
}

export interface DemoRequest {
  method: string;
  path: string;
  cookie: string;
  body: string;
}

/** An answer that depends on who asks, or on what they send. */
export interface Reply {
  status: number;
  headers?: Record<string, string>;
  resource: Resource;
}

interface SiteOptions {
  host: string;
  name: string;
  /** Shown in the footer. */
  about: string;
  /** Shapes on a 32 by 32 grid, for the favicon and the masthead. */
  logo: string;
  style: string;
  navigation: [label: string, path: string][];
  /** Lines for robots.txt, after `User-agent: *`. */
  robots: string[];
  hasSitemap?: boolean;
  createLimit(): HiddenLimit;
  /** Sees each request first. Null leaves it to the table of paths. */
  intercept?(request: DemoRequest): Reply | null;
}

export const HTML_TYPE = 'text/html; charset=utf-8';

/** One practice site: a table of paths whose content is generated when it is asked for. */
export class Site {
  readonly #routes = new Map<string, (origin: string) => Resource>();
  readonly #pagePaths: string[] = [];

  constructor(readonly options: SiteOptions) {
    this.file('/style.css', 'text/css; charset=utf-8', () => BASE_STYLE + options.style);
    this.image(
      '/favicon.svg',
      () => `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">${options.logo}</svg>`,
    );
    // The only absolute URLs of the practice web: both formats demand them.
    this.file('/robots.txt', 'text/plain; charset=utf-8', (origin) => {
      const sitemap = options.hasSitemap ? ['', `Sitemap: ${origin}/sitemap.xml`] : [];
      return ['User-agent: *', ...options.robots, ...sitemap, ''].join('\n');
    });
    if (options.hasSitemap) this.file('/sitemap.xml', 'application/xml', (origin) => this.#sitemap(origin));
  }

  get(path: string, origin: string): Resource | null {
    return this.#routes.get(path)?.(origin) ?? null;
  }

  file(path: string, type: string, render: (origin: string) => string): void {
    this.#routes.set(path, (origin) => ({ type, body: render(origin) }));
  }

  image(path: string, render: () => string): void {
    this.file(path, 'image/svg+xml', render);
  }

  page(path: string, render: () => DemoPage): void {
    this.#pagePaths.push(path);
    this.file(path, HTML_TYPE, () => this.#layout(render(), path));
  }

  /** Another view of the page at `path`. It brings nothing new, so the crawl learns to hold its family. */
  sideView(href: string, path: string, render: () => DemoPage): void {
    this.file(href, HTML_TYPE, () => {
      const view = render();
      return this.#layout({ ...view, head: `<link rel="canonical" href="${path}">${view.head ?? ''}` }, path);
    });
  }

  /** Adds `path`, `path`page/2/ and so on. A short last page joins the one before it. `below` follows the pager. */
  listing<Item>(
    path: string,
    title: string,
    items: Item[],
    perPage: number,
    render: (shown: Item[]) => string,
    { lang = 'en', below = '' } = {},
  ): void {
    const pages = chunks(items, perPage);
    if (pages.length > 1 && items.length % perPage > 0 && items.length % perPage < perPage / 2) {
      pages.at(-2)?.push(...(pages.pop() ?? []));
    }
    const pathOf = (index: number): string => (index === 0 ? path : `${path}page/${index + 1}/`);
    for (const [current, shown] of pages.entries()) {
      this.page(pathOf(current), () => {
        const links = each(pages, (_, index) =>
          index === current ? `<b>${index + 1}</b>` : `<a href="${pathOf(index)}">${index + 1}</a>`,
        );
        const pager = pages.length > 1 ? `<nav class="pager" aria-label="Pages">${links}</nav>` : '';
        const main = `<h1>${title}</h1>${render(shown)}${pager}${below}`;
        return { title: current === 0 ? title : `${title}, page ${current + 1}`, lang, main };
      });
    }
  }

  /** A short page in the site's own look, for errors and for corners that robots.txt closes. */
  notice(title: string, text: string): Resource {
    const main = `<section class="notice"><h1>${title}</h1><p>${text}</p><a class="button" href="/">Front page</a></section>`;
    return this.unlisted({ title, main });
  }

  /** A page in the site's own look that has no entry in the table. */
  unlisted(page: DemoPage): Resource {
    return { type: HTML_TYPE, body: this.#layout(page, '') };
  }

  noticePage(path: string, title: string, text: string): void {
    this.#routes.set(path, () => this.notice(title, text));
  }

  #layout({ title, main, head = '', lang = 'en' }: DemoPage, path: string): string {
    const { name, about, navigation } = this.options;
    const links = each(
      navigation,
      ([label, href]) => `<a href="${href}"${path.startsWith(href) ? ' aria-current="true"' : ''}>${label}</a>`,
    );
    return `<!doctype html>
<html lang="${lang}">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title} · ${name}</title>
<link rel="icon" href="/favicon.svg" type="image/svg+xml">
<link rel="stylesheet" href="/style.css">
${head}
</head>
<body>
<header class="masthead"><div class="wrap">
<a class="brand" href="/"><img src="/favicon.svg" alt="" width="32" height="32">${name}</a>
<nav aria-label="Sections">${links}</nav>
</div></header>
<main class="wrap">
${main}
</main>
<footer><div class="wrap">
<p><b>${name}</b> ${about}</p>
<p>Part of Andante’s practice web. Everything here is invented.</p>
</div></footer>
</body>
</html>
`;
  }

  #sitemap(origin: string): string {
    return `<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
${each(this.#pagePaths, (path) => `<url><loc>${origin}${path}</loc></url>`)}
</urlset>
`;
  }
}

/** What all practice sites share. Each sets the colours and fonts, and adds its own layout. */
const BASE_STYLE = `
:root {
  --sans: Inter, system-ui, -apple-system, "Segoe UI", "Hiragino Sans", "Noto Sans CJK JP", sans-serif;
  --serif: "Iowan Old Style", "Palatino Linotype", Palatino, P052, Georgia, serif;
  --mono: ui-monospace, "SF Mono", Consolas, "DejaVu Sans Mono", monospace;
}
* { box-sizing: border-box; }
body { margin: 0; min-height: 100vh; display: flex; flex-direction: column; background: var(--paper); color: var(--ink); font: 16px/1.6 var(--sans); }
a { color: inherit; text-decoration: none; }
a:hover, p a { color: var(--accent); }
p a:hover { text-decoration: underline; }
img { display: block; max-width: 100%; height: auto; }
h1, h2, h3 { margin: 0 0 .5em; font-family: var(--display, inherit); line-height: 1.15; text-wrap: balance; }
h1 { font-size: clamp(28px, 4vw, 42px); }
h2 { font-size: 24px; }
p { margin: 0 0 1em; }
table { width: 100%; border-collapse: collapse; font-size: 14px; }
th, td { padding: 9px 12px 9px 0; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top; }
th { color: var(--muted); font-weight: 500; }
.wrap { width: min(1120px, 100% - 56px); margin-inline: auto; }
main.wrap { flex: 1; padding: 40px 0 64px; }
.masthead .wrap { display: flex; flex-wrap: wrap; align-items: center; justify-content: space-between; gap: 12px 32px; padding: 18px 0; }
.masthead nav { display: flex; flex-wrap: wrap; gap: 6px 24px; font-size: 14px; font-weight: 500; }
.masthead [aria-current] { text-decoration: underline 2px var(--accent); text-underline-offset: 7px; }
.brand { display: flex; align-items: center; gap: 10px; font: 700 21px/1.1 var(--display, var(--sans)); }
footer { border-top: 1px solid var(--line); color: var(--muted); font-size: 13px; }
footer .wrap { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 0 48px; padding: 28px 0 20px; }
footer p { max-width: 560px; }
footer b { display: block; color: var(--ink); }
.kicker { display: block; margin-bottom: 10px; color: var(--accent); font: 600 12px/1.4 var(--sans); letter-spacing: .09em; text-transform: uppercase; }
.lead { max-width: 680px; color: var(--muted); font-size: 18px; }
.meta { color: var(--muted); font: 13px/1.5 var(--sans); }
.button { display: inline-block; padding: 11px 24px; border-radius: var(--radius, 6px); background: var(--accent); color: var(--paper); font: 600 15px/1.5 var(--sans); }
.button:hover { color: var(--paper); filter: brightness(1.1); }
.grid { display: grid; grid-template-columns: repeat(auto-fill, minmax(var(--card, 230px), 1fr)); gap: 32px 24px; margin-top: 24px; }
.split { display: grid; grid-template-columns: var(--columns, 1fr 1fr); gap: 32px 56px; align-items: start; }
.split > * { min-width: 0; }
.card .meta { display: block; margin-top: 2px; }
.more { margin-top: 56px; }
.pager { display: flex; flex-wrap: wrap; justify-content: center; gap: 6px; margin-top: 40px; font: 14px/34px var(--sans); }
.pager > * { min-width: 36px; border: 1px solid var(--line); border-radius: var(--radius, 6px); text-align: center; }
.pager b { border-color: var(--accent); background: var(--accent); color: var(--paper); }
.notice { max-width: 520px; margin: 80px auto; text-align: center; }
@media (max-width: 760px) { .split { grid-template-columns: 1fr; } }
`;
