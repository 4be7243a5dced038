// Sites that are empty, or do not work, without their scripts.
import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { ROOT } from '../../../scripts/bundles.ts';
import { installFromNpm } from '../../../src/system/find-electron.ts';
import { APACHE_PACKAGES, serveApache } from './apache.ts';
import { article, markerFor, TOPICS } from './content.ts';
import { type RunningSite, startSite } from './site.ts';

export interface ScriptBuiltSite extends RunningSite {
  /** In the order of `markers`. `label` is the text of the links to the page. */
  pages: { url: string; label: string; marker: string }[];
}

const DOCSIFY_PAGE = `<!DOCTYPE html>
<html lang="en">
<head><meta charset="UTF-8"><title>Handbook</title><link rel="stylesheet" href="lib/themes/vue.css"></head>
<body>
  <div id="app"></div>
  <script>window.$docsify = { name: 'Handbook', loadSidebar: true, alias: { '/.*/_sidebar.md': '/_sidebar.md' } }</script>
  <script src="lib/docsify.min.js"></script>
</body>
</html>`;
const APP_SHELL = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Loading</title>
<link rel="stylesheet" href="/app.css"><div id="root"></div><script src="/app.js"></script></html>`;
const APP_STYLE = 'body { font: 16px sans-serif } li { height: 160px } img { width: 120px; height: 120px }';
const APP_ITEMS = 40;
const APP_BATCH = 8;
const LIGHT_PAGES = 1000;
const LIGHT_SCRIPT = `fetch('/data' + location.pathname).then((answer) => answer.json()).then(({ title, text, links }) => {
  document.title = title;
  const list = links.map((path) => '<li><a href="' + path + '">' + path + '</a>').join('');
  root.innerHTML = '<h1>' + title + '</h1><p>' + text + '</p><ul>' + list + '</ul>';
});`;

/** Installs a package as a test tool, unless it is there, and returns the node_modules that holds it. */
function provideTool(name: string, version: string): string {
  const dir = join(ROOT, 'node_modules', '.cache', 'test-tools', name);
  if (!existsSync(join(dir, 'node_modules', name, 'package.json'))) {
    mkdirSync(dir, { recursive: true });
    installFromNpm(dir, `${name}@${version}`);
  }
  return join(dir, 'node_modules');
}

const factsOf = (origin: string, pages: ScriptBuiltSite['pages']) => ({
  url: `${origin}/`,
  needsScripts: true,
  pages,
  markers: pages.map(({ marker }) => marker),
});

/** docsify 4: one empty page, whose script fetches a sidebar and eleven Markdown files, at #/ routes. */
export function startDocsify(): Promise<ScriptBuiltSite> {
  return startSite('docsify', APACHE_PACKAGES, async (setting) => {
    const { home, origin } = setting;
    const chapters = TOPICS.slice(0, 10).map((label) => ({ label, name: `guide/${label.toLowerCase()}` }));
    for (const { label, name } of chapters) home.write(`www/${name}.md`, `# ${label}\n\n${article(name)}\n`);
    home.write('www/README.md', `# Handbook\n\n${article('home')}\n`);
    home.write('www/_sidebar.md', chapters.map(({ label, name }) => `- [${label}](${name}.md)\n`).join(''));
    home.write('www/index.html', DOCSIFY_PAGE);
    await home.run('cp', '-r', join(provideTool('docsify', '4.13.1'), 'docsify', 'lib'), 'www/lib');
    await serveApache(setting);
    return factsOf(origin, [
      { url: `${origin}/`, label: 'Handbook', marker: markerFor('home') },
      ...chapters.map(({ label, name }) => ({ url: `${origin}/#/${name}`, label, marker: markerFor(name) })),
    ]);
  });
}

/**
 * VitePress 1 with its default theme and 21 pages. Each has its text in the HTML, but a click loads it from a chunk
 * that no markup names. Only the chunks of visible links are prefetched, and the sidebar's parts are collapsed.
 */
export function startVitePress(): Promise<ScriptBuiltSite> {
  return startSite('VitePress', APACHE_PACKAGES, async (setting) => {
    const { home, origin } = setting;
    const modules = provideTool('vitepress', '1.6.4');
    symlinkSync(modules, home.path('node_modules'));
    const chapters = TOPICS.slice(0, 20).map((text) => ({ text, link: `/guide/${text.toLowerCase()}` }));
    for (const { text, link } of chapters) home.write(`docs${link}.md`, `# ${text}\n\n${article(link)}\n`);
    home.write('docs/index.md', `# Handbook\n\n${article('home')}\n`);
    const sidebar = [0, 5, 10, 15].map((start) => ({
      text: `Part ${start / 5 + 1}`,
      collapsed: true,
      items: chapters.slice(start, start + 5),
    }));
    const config = { title: 'Handbook', outDir: '../www', themeConfig: { sidebar } };
    home.write('docs/.vitepress/config.mjs', `export default ${JSON.stringify(config)};`);
    await home.run(process.execPath, join(modules, 'vitepress', 'bin', 'vitepress.js'), 'build', 'docs');
    await serveApache(setting);
    return factsOf(origin, [
      { url: `${origin}/`, label: 'Handbook', marker: markerFor('home') },
      ...chapters.map(({ text, link }) => ({ url: `${origin}${link}.html`, label: text, marker: markerFor(link) })),
    ]);
  });
}

/**
 * A React app with pushState routes. All its data comes from POSTs to one URL, which differ only in their JSON bodies.
 * The list of its 40 items grows by eight each time that its end is seen, and their pictures are lazy.
 */
export function startReactApp(): Promise<ScriptBuiltSite> {
  return startSite('The React app', [], async ({ home, origin, port }) => {
    const { outputFiles } = await build({
      entryPoints: [fileURLToPath(new URL('react-app.tsx', import.meta.url))],
      bundle: true,
      minify: true,
      write: false,
      jsx: 'automatic',
    });
    const items = Array.from({ length: APP_ITEMS }, (_, id) => ({
      id,
      name: `${TOPICS[id % TOPICS.length]} no. ${id}`,
    }));
    await home.listen(port, async (request, response) => {
      const send = (type: string, body: string): void => void response.setHeader('Content-Type', type).end(body);
      const path = request.url ?? '';
      if (request.method === 'POST' && path === '/query') {
        const asked = await json(request).catch(() => null);
        const { id, after = 0 } = (asked as { variables?: { id?: number; after?: number } } | null)?.variables ?? {};
        const list = { items: items.slice(after, after + APP_BATCH), hasMore: after + APP_BATCH < APP_ITEMS };
        send(
          'application/json',
          JSON.stringify(id === undefined ? list : { ...items[id], text: article(`item ${id}`) }),
        );
      } else if (path === '/app.js') send('text/javascript', outputFiles[0].text);
      else if (path === '/app.css') send('text/css', APP_STYLE);
      else if (/^\/pictures\/\d+\.svg$/.test(path)) {
        const hue = Number(path.replace(/\D/g, '')) * 9;
        send(
          'image/svg+xml',
          `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" style="background:hsl(${hue} 60% 50%)"/>`,
        );
      } else send('text/html', APP_SHELL); // As such apps' servers do, even for robots.txt.
    });
    return factsOf(
      origin,
      items.map(({ id, name }) => ({ url: `${origin}/items/${id}`, label: name, marker: markerFor(`item ${id}`) })),
    );
  });
}

/** 1,000 empty pages in a tree. One shared script fills each from a JSON file of its own. */
export function startLightSite(): Promise<RunningSite> {
  return startSite('The light site', [], async ({ home, origin, port }) => {
    await home.listen(port, ({ url: path = '' }, response) => {
      const send = (type: string, body: string): void => void response.setHeader('Content-Type', type).end(body);
      const [isPage, data, number = 0] = /^(\/data)?\/(?:pages\/(\d+))?$/.exec(path) ?? [];
      const children = [1, 2, 3, 4, 5].map((step) => Number(number) * 5 + step).filter((child) => child < LIGHT_PAGES);
      const links = ['/', ...children.map((child) => `/pages/${child}`)];
      if (path === '/app.js') send('text/javascript', LIGHT_SCRIPT);
      else if (path === '/app.css') send('text/css', 'body { font: 16px sans-serif }');
      else if (!isPage) response.writeHead(404).end();
      else if (!data) send('text/html', APP_SHELL);
      else
        send('application/json', JSON.stringify({ title: `Page ${number}`, text: article(`page ${number}`), links }));
    });
    return {
      url: `${origin}/`,
      needsScripts: true,
      markers: Array.from({ length: LIGHT_PAGES }, (_, number) => markerFor(`page ${number}`)),
    };
  });
}
