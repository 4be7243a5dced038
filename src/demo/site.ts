import { BASE_STYLE } from './base-style.ts';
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
}

export const HTML_TYPE = 'text/html; charset=utf-8';

/** One practice site: a table of paths whose content is generated when it is asked for. */
export class Site {
  readonly options: SiteOptions;
  readonly #routes = new Map<string, (origin: string) => Resource>();
  readonly #pagePaths: string[] = [];

  constructor(options: SiteOptions) {
    this.options = options;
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

  /** Adds `path`, `path`page/2/ and so on. A short last page joins the one before it. */
  listing<Item>(
    path: string,
    items: Item[],
    perPage: number,
    render: (shown: Item[], pager: string) => DemoPage,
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
        const page = render(shown, pages.length > 1 ? `<nav class="pager" aria-label="Pages">${links}</nav>` : '');
        return current === 0 ? page : { ...page, title: `${page.title}, page ${current + 1}` };
      });
    }
  }

  /** A short page in the site's own look, for errors and for corners that robots.txt closes. */
  notice(title: string, text: string): Resource {
    const main = `<section class="notice"><h1>${title}</h1><p>${text}</p><a class="button" href="/">Front page</a></section>`;
    return { type: HTML_TYPE, body: this.#layout({ title, main }, '') };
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
