import { SaxesParser } from 'saxes';
import { describe, expect, it } from 'vitest';
import { createSites } from '../../src/demo/server.ts';
import { HTML_TYPE, type Resource, type Site } from '../../src/demo/site.ts';
import { parseRobots } from '../../src/frontier/robots-rules.ts';
import { TrapDetector } from '../../src/frontier/traps/detector.ts';

const ORIGIN = 'http://site.localhost:1';

/** Everything that a polite crawler reaches from the front page. Broken links map to null. */
function walk(site: Site): Map<string, Resource | null> {
  const robots = parseRobots(Buffer.from(site.get('/robots.txt', ORIGIN)?.body ?? ''), 'Andante');
  const found = new Map([['/', site.get('/', ORIGIN)]]);
  for (const resource of found.values()) {
    for (const [, link = ''] of resource?.body.matchAll(/(?:href|src)="([^"]*)"/g) ?? []) {
      if (/^\/log(in|out)$/.test(link)) continue;
      if (!found.has(link) && !robots.forbids(new URL(link, ORIGIN))) found.set(link, site.get(link, ORIGIN));
    }
  }
  return found;
}

const visibleText = (html: string): string =>
  html
    .slice(html.indexOf('<body>'))
    .replace(/<[^>]+>/g, ' ')
    .replace(/\s+/g, ' ');

// The script-built site has no links to walk.
const SITES = createSites()
  .map((site, index) => [site.options.host, site, index] as const)
  .filter(([host]) => host !== 'trails.localhost');

describe.each(SITES)('%s', (host, site, index) => {
  const reached = [...walk(site)];
  const found = new Map(reached.filter(([link]) => !link.includes('?')));
  const pages = [...found].flatMap(([path, resource]) => (resource?.type === HTML_TYPE ? [{ path, ...resource }] : []));

  it('is the right size for a demo', () => {
    expect(found.size).toBeGreaterThan(200);
    expect(found.size).toBeLessThanOrEqual(host === 'wiki.localhost' ? 250 : 1500);
  });

  it('links only to itself, rarely to nothing, and never into a trap', () => {
    expect([...found.keys()].filter((link) => !/^\/(?!\/)/.test(link))).toEqual([]);
    const brokenCount = [...found.values()].filter((resource) => !resource).length;
    expect(brokenCount > 0).toBe(host === 'news.localhost' || host === 'forum.localhost');
    expect(brokenCount).toBeLessThan(10);
    const traps = new TrapDetector(Date.UTC(2026, 11));
    expect([...found.keys()].filter((path) => traps.check(new URL(path, ORIGIN), null))).toEqual([]);
  });

  it('has full, distinct pages with every slot filled', () => {
    const texts = pages.map(({ body }) => visibleText(body));
    expect(pages.filter((_, n) => (texts[n]?.length ?? 0) <= 700).map(({ path }) => path)).toEqual([]);
    expect(texts.filter((text) => /[{}]|undefined|NaN/.test(text))).toEqual([]);
    expect(new Set(texts).size).toBe(pages.length);
  });

  it('names the page behind each side view', () => {
    const views = reached.filter(([link]) => link.includes('?'));
    expect(views.length > 0).toBe(host === 'wiki.localhost' || host === 'docs.localhost');
    const named = views.map(([, view]) => /rel="canonical" href="(.*?)"/.exec(view?.body ?? '')?.[1] ?? '');
    expect(named.filter((path) => !found.get(path))).toEqual([]);
  });

  it('draws well-formed images', () => {
    for (const resource of found.values()) {
      if (resource?.type !== 'image/svg+xml') continue;
      new SaxesParser().write(resource.body).close();
      expect(resource.body).not.toMatch(/undefined|NaN/);
    }
  });

  it('lists only reachable pages in its sitemap', () => {
    const listed = [...(site.get('/sitemap.xml', ORIGIN)?.body.matchAll(/<loc>(.*?)<\/loc>/g) ?? [])];
    expect(listed.map(([, url]) => url).sort()).toEqual(
      site.options.hasSitemap ? pages.map(({ path }) => ORIGIN + path).sort() : [],
    );
  });

  it('is the same every time, in any order', () => {
    const again = createSites()[index];
    for (const path of [...found.keys()].reverse().filter((_, n) => n % 10 === 0)) {
      expect(again?.get(path, ORIGIN)).toEqual(found.get(path));
    }
  });
});
