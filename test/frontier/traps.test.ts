import fc from 'fast-check';
import { RE2JS } from 're2js';
import { describe, expect, it } from 'vitest';
import { type Trap, TrapDetector } from '../../src/frontier/traps/detector.ts';

const NOW_MS = Date.UTC(2026, 11, 1);
const MONTH_NAMES = new Intl.DateTimeFormat('en', { month: 'long', timeZone: 'UTC' });
const SITE = 'http://site.test';

interface Walk {
  passed: string[];
  held: { url: string; trap: Trap }[];
}

/** Crawls a site breadth-first, and checks that each pattern is valid RE2 and matches the URL that it holds. */
function crawl(start: string, linksOf: (url: URL) => string[], maxPages = 20_000): Walk {
  const detector = new TrapDetector(NOW_MS);
  const walk: Walk = { passed: [SITE + start], held: [] };
  const seen = new Set(walk.passed);
  for (const page of walk.passed) {
    if (walk.passed.length >= maxPages) break;
    for (const link of linksOf(new URL(page))) {
      const url = new URL(link, page);
      if (seen.has(url.href)) continue;
      seen.add(url.href);
      const trap = detector.check(url, page);
      if (trap) walk.held.push({ url: url.href, trap });
      else walk.passed.push(url.href);
    }
  }
  for (const { url, trap } of walk.held.slice(0, 50)) {
    expect(RE2JS.compile(trap.pattern).matcher(url).find(), `${trap.pattern} on ${url}`).toBe(true);
  }
  return walk;
}

/** Each page links to the next. */
function chain(length: number, pathAt: (step: number) => string): Walk {
  let step = 0;
  return crawl(pathAt(0), () => (++step < length ? [pathAt(step)] : []), length);
}

const patternsOf = ({ held }: Walk): string[] => [...new Set(held.map(({ trap }) => trap.pattern))];
const monthAt = (offset: number): Date => new Date(new Date(NOW_MS).setUTCMonth(11 + offset));
const format = (template: string, date: Date): string => {
  const [year = '', month = '', day = ''] = date.toISOString().slice(0, 10).split('-');
  const name = MONTH_NAMES.format(date).toLowerCase();
  const fields: Record<string, string> = { Y: year, M: month, D: day, N: name, U: String(date.getTime() / 1000) };
  return template.replace(/[YMDNU]/g, (letter) => fields[letter] ?? '');
};

describe('growing addresses', () => {
  let serial = 0;
  it.each<[string, (url: URL) => string]>([
    ['a link that lacks its scheme', () => 'other.test/terms/'],
    ['one folder', () => 'images/'],
    ['a short folder', () => 'en/'],
    ['doubled slashes', (url) => `${url.href}/`],
    ['path parameters', (url) => `${url.href};jsessionid=${serial++}`],
    ['session folders', () => `(S(id${serial++}))/`],
    ['session parameters', (url) => `${url.search || '?a=1'}&PHPSESSID=${serial++}`],
    ['appended page numbers', (url) => `${url.search || '?a=1'}&page=${serial++}`],
    ['return addresses', (url) => `/login?next=${encodeURIComponent(url.pathname + url.search)}`],
    ['unescaped return addresses', (url) => `/login?next=${url.pathname}${url.search}`],
    ['escaped ampersands', (url) => (url.search || '?a=1&b=2').replace('&', '&amp;')],
    ['a growing value', (url) => `${url.search || '?dir=a'}/up`],
  ])('stops %s after a few steps', (_, next) => {
    const { passed, held } = crawl('/', (url) => [next(url)], 100);
    expect(passed.length).toBeLessThanOrEqual(10);
    expect(held).toHaveLength(1);
    expect(passed.filter((url) => new RegExp(held[0]?.trap.pattern ?? '').test(url))).toEqual([]);
  });

  it('offers one exclusion wherever the broken link appears', () => {
    const walk = crawl('/', () => ['other.test/terms/', '/a/', '/b/c/']);
    expect(walk.held).toHaveLength(3);
    expect(patternsOf(walk)).toHaveLength(1);
    expect(walk.held[0]?.trap.reason).toContain('other.test');
  });
});

describe('calendars', () => {
  const templates = [
    '/calendar/Y/M/',
    '/whats-on/Y/M/D',
    '/events/Y-M/',
    '/events/N-Y',
    '/events/Y/N',
    '/?view=day&date=Y-M-D',
    '/e.php?month=M&year=Y',
    '/e.php?y=Y&m=M',
    '/e.php?d=D.M.Y',
    '/?m=YM',
    '/day/YMD',
  ];

  it.each([...templates, '/e.php?date=U'])('follows %s for three years ahead', (template) => {
    const { passed, held } = chain(500, (step) => format(template, monthAt(step)));
    expect(passed).toHaveLength(37);
    expect(held[0]?.trap.reason).toBe('This calendar runs on past 2029.');
    expect(passed.filter((url) => new RegExp(held[0]?.trap.pattern ?? '').test(url))).toEqual([]);
  });

  it.each(templates)('follows %s back through the 1990s, but not for ever', (template) => {
    const { passed, held } = chain(6000, (step) => format(template, monthAt(-step)));
    expect(passed).toHaveLength(/calendar|events/.test(template) ? 37 * 12 : 427 * 12);
    expect(held).toHaveLength(1);
  });

  it('leaves archives alone', () => {
    const dayAt = (step: number): Date => new Date(NOW_MS - step * 86_400_000);
    expect(chain(13_000, (step) => format('/news/Y/M/D/', dayAt(step))).held).toEqual([]);
    expect(chain(2000, (step) => format('/calendar/Y/M', monthAt(-1200 - step))).held).toEqual([]);
    expect(chain(3000, (step) => format('/archive/calendar?date=Y-M-D', monthAt(-step))).held).toEqual([]);
    expect(chain(20, (step) => `/news?year=${2569 - step}`).held).toEqual([]);
    expect(chain(20, (step) => `/news?year=${1405 - step}`).held).toEqual([]);
  });

  it('lets a single far date through', () => {
    expect(crawl('/', () => ['/plans/2050-01-01', '/forecast?year=2100']).held).toEqual([]);
  });
});

describe('parameter explosions', () => {
  const names = ['colour', 'size', 'brand', 'price', 'sort'];
  const withEachFilter = (url: URL): string[] =>
    names.flatMap((name) =>
      ['a', 'b', 'c', 'd', 'e', 'f'].map((value) => {
        const query = new URLSearchParams(url.search);
        query.set(name, value);
        return `?${query}`;
      }),
    );

  it('ends a faceted search, with one exclusion', () => {
    const walk = crawl('/shoes', withEachFilter);
    expect(walk.passed.length).toBeLessThan(1500);
    expect(patternsOf(walk)).toHaveLength(1);
  });

  it('ends a search whose parameters are always all present', () => {
    expect(crawl(`/shoes?${names.map((name) => `${name}=a`).join('&')}`, withEachFilter).passed.length).toBeLessThan(
      5100,
    );
  });

  it('ends filters that are listed in one parameter', () => {
    const tags = [...'abcdefghijkl'];
    const walk = crawl('/shoes?tags=a', ({ search }) =>
      tags.filter((tag) => !search.slice(6).includes(tag)).map((tag) => `${search},${tag}`),
    );
    expect(walk.passed.length).toBeLessThan(1500);
  });

  it('still pages through a combination that it admitted', () => {
    const detector = new TrapDetector(NOW_MS);
    const { passed, held } = crawl('/shoes', withEachFilter);
    for (const url of [...passed, ...held.map(({ url }) => url)]) detector.check(new URL(url), null);
    const admitted = passed.at(-1) ?? '';
    expect(detector.check(new URL(`${admitted}&page=900`), admitted)).toBeNull();
    expect(detector.check(new URL(`${held[0]?.url}&page=2`), null)).not.toBeNull();
  });
});

describe('ordinary sites', () => {
  it.each<[string, (n: number) => string]>([
    ['page numbers', (n) => `/list?page=${n}`],
    ['page folders', (n) => `/events/page/${n}/`],
    ['filtered offsets', (n) => `/s?q=a&sort=new&size=m&colour=red&offset=${n * 20}`],
    ['ids', (n) => `/calendar/event?id=${n}`],
    ['event ids', (n) => `/events/${n}`],
    ['ids that look like dates', (n) => `/item/${20_450_000 + n}`],
    ['ids with context', (n) => `/item?nr=${n}&cat=${n % 50}&lang=${n % 7}&view=${n % 3}&ref=${n % 11}`],
    ['topics', (n) => `/viewtopic.php?f=${(n >> 2) % 30}&t=${n >> 2}&start=${(n % 4) * 20}`],
    ['paged threads', (n) => `/thread/${2000 + Math.floor(n / 15)}/${(n % 15) + 1}`],
    ['verses', (n) => `/read?book=${n >> 10}&chapter=${(n >> 5) % 32}&verse=${n % 32}`],
    ['tiles', (n) => `/12/${2040 + (n >> 6)}/${n % 64}.png`],
  ])('never holds %s', (_, pathAt) => {
    expect(chain(12_000, pathAt).held).toEqual([]);
  });

  it.each([
    '/a/2020/01/01/',
    '/1/1/1/tile.png',
    '/0/0/0/0/0/1.png',
    '/tempo/tempo/blob/main/tempo/main.ts',
    '/compare?id=1&id=2&id=3&id=4&id=5',
    '/login?next=%2Fa%3Fb%3D%252Fc',
  ])('passes %s', (path) => {
    expect(new TrapDetector(NOW_MS).check(new URL(SITE + path), `${SITE}/`)).toBeNull();
  });
});

it('offers only patterns that are valid and match the URL', () => {
  const piece = fc.constantFrom(...'/ /a+b /(c) ? & ; x= date= 2099 -01 -01-01 /calendar/ may- %25 [ 1 ,'.split(' '));
  const path = fc.string({ unit: piece, maxLength: 30, size: 'max' });
  fc.assert(
    fc.property(path, path, (first, added) => {
      chain(6, (step) => `/x${first}${added.repeat(step)}`);
    }),
    { seed: 7, numRuns: 500 },
  );
});
