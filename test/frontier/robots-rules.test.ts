import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseRobots, type RobotsRules } from '../../src/frontier/robots-rules.ts';
import { hasSharedData, sharedData } from '../support/shared-data.ts';

const parse = (text: string, encoding: BufferEncoding = 'utf8'): RobotsRules =>
  parseRobots(Buffer.from(text, encoding), 'Andante');
const forbids = (rules: RobotsRules, path: string): string | null => rules.forbids(new URL(`http://site.test${path}`));

describe('groups', () => {
  it('merges the groups that name us, and then ignores *', () => {
    const rules = parse(
      'Disallow: /z\nUser-agent: *\nDisallow: /a\nUser-agent: ANDANTE/1.0\nDisallow: /b\nUser-agent: andante\nDisallow: /c',
    );
    expect(['/z', '/a', '/b', '/c'].map((path) => forbids(rules, path))).toEqual([
      null,
      null,
      'Disallow: /b',
      'Disallow: /c',
    ]);
  });

  it('treats an empty group that names us as permission', () => {
    expect(forbids(parse('User-agent: *\nDisallow: /\nUser-agent: Andante\nDisallow:'), '/a')).toBeNull();
  });

  it('does not take a longer or shorter token for ours', () => {
    expect(forbids(parse('User-agent: Andante-news\nUser-agent: And\nDisallow: /'), '/a')).toBeNull();
  });

  it('lets no other record end a group', () => {
    const rules = parse('User-agent: Andante\nSitemap: /s.xml\nCrawl-delay: 2\nUser-agent: other\nDisallow: /a');
    expect(forbids(rules, '/a')).toBe('Disallow: /a');
  });
});

describe('matching', () => {
  it.each([
    ['/*?', '/a?', true],
    ['/*?', '/a#?', false],
    ['/a$', '/a?x', false],
    ['/a*a$', '/a', false],
    ['/a$b', '/a$b', true],
    ['/a%2Ab', '/a*b', true],
    ['/a%2Ab', '/axb', false],
    ['/a%2fb', '/a%2Fb', true],
    ['/a%2Fb', '/a/b', false],
    ['/%7Euser', '/~user', true],
    ['/~user', '/%7euser', true],
    ['/voilà', '/voil%C3%A0', true],
    ['/voilà', '/voilé', false],
    ['/two words', '/two%20words', true],
    ["/*?q='", "/a?q='", true],
    ['/a|b^c', '/a%7Cb^c', true],
    ['/', '/robots.txt', false],
  ])('Disallow: %s on %s is %s', (pattern, path, forbidden) => {
    expect(forbids(parse(`User-agent: *\nDisallow: ${pattern}`), path)).toBe(forbidden ? `Disallow: ${pattern}` : null);
  });

  it('does not backtrack', () => {
    const rules = parse(`User-agent: *\nDisallow: /${'*a'.repeat(500)}*b$`);
    expect(forbids(rules, `/${'a'.repeat(8000)}`)).toBeNull();
    expect(forbids(rules, `/${'a'.repeat(8000)}b`)).not.toBeNull();
  });

  it('handles tens of thousands of rules', () => {
    const lines = Array.from({ length: 30_000 }, (_, n) => `Disallow: /item/${n * 2}/`);
    const rules = parse(`User-agent: *\n${lines.join('\n')}`);
    expect(lines.filter((_, n) => forbids(rules, `/item/${n}/x`))).toHaveLength(15_000);
  });

  it('agrees with a regular-expression reading of the RFC', () => {
    const text = (...units: string[]): fc.Arbitrary<string> =>
      fc.string({ unit: fc.constantFrom(...units), maxLength: 6 }).map((rest) => `/${rest}`);
    const rule = fc.record({ allows: fc.boolean(), body: text('a', 'b', '/', '*'), end: fc.constantFrom('', '$') });
    fc.assert(
      fc.property(fc.array(rule, { maxLength: 8 }), text('a', 'b', '/'), (rules, path) => {
        const [winner] = rules
          .filter(({ body, end }) => new RegExp(`^${body.replaceAll('*', '.*')}${end}`).test(path))
          .sort((a, b) => (b.body + b.end).length - (a.body + a.end).length || Number(b.allows) - Number(a.allows));
        const lines = rules.map(({ allows, body, end }) => `${allows ? 'Allow' : 'Disallow'}: ${body}${end}`);
        expect(forbids(parse(`User-agent: *\n${lines.join('\n')}`), path) === null).toBe(winner?.allows ?? true);
      }),
      { seed: 9309, numRuns: 3000 },
    );
  });
});

describe('untidy files', () => {
  it.each([
    ['a byte-order mark', '\xEF\xBB\xBFUser-agent: *\nDisallow: /no\n', 'latin1'],
    ['bytes that are not UTF-8', '# Stra\xDFe\nUser-agent: *\nDisallow: /no # \xDF\n', 'latin1'],
    ['UTF-16', '\uFEFFUser-agent: *\r\nDisallow: /no\r\n', 'utf16le'],
    ['misspelt keys', 'User agent : *\nDissallow:/no', 'utf8'],
    ['missing colons', 'User-agent *\nDisallow /no', 'utf8'],
  ] as const)('reads %s', (_, text, encoding) => {
    expect(forbids(parse(text, encoding), '/no')).toBe('Disallow: /no');
  });

  it('survives long runs of blanks and digits', () => {
    const blanks = ' '.repeat(200_000);
    expect(parse(`a${blanks}b${blanks}c\nUser-agent: *\nCrawl-delay: ${'9'.repeat(200_000)}x`).sitemaps).toEqual([]);
  });

  it('never throws', () => {
    const word = fc.constantFrom('User-agent: *\n', 'Disallow: /', 'Allow:', 'Crawl-delay:', '*', '$', '%', '\n', '#');
    const chunk = fc.oneof(
      word.map((text) => Buffer.from(text)),
      fc.uint8Array({ maxLength: 6 }),
    );
    fc.assert(
      fc.property(fc.array(chunk, { maxLength: 40, size: 'max' }), fc.webPath(), (chunks, path) => {
        expect(forbids(parseRobots(Buffer.concat(chunks), 'Andante'), path) ?? 'Disallow: ').toMatch(/^Disallow: /);
      }),
      { seed: 18, numRuns: 2000 },
    );
  });
});

describe('other records', () => {
  it.each([
    ['2', 2],
    ['0.5', 0.5],
    ['1,5', 1.5],
    ['10 seconds', 10],
    ['0', null],
    ['-1', null],
    ['soon', null],
  ])('reads Crawl-delay: %s', (value, seconds) => {
    expect(parse(`User-agent: *\nCrawl-delay: ${value}`).crawlDelaySeconds).toBe(seconds);
  });

  it('takes only the delay that is meant for us', () => {
    expect(parse('User-agent: *\nCrawl-delay: 1\n\nUser-agent: other\nCrawl-delay: 60').crawlDelaySeconds).toBe(1);
  });

  it('lists sitemaps from anywhere in the file, once each', () => {
    const rules = parse('Sitemap: http://site.test/é.xml\nUser-agent: other\nsitemap: /b.xml\nSitemap: /b.xml');
    expect(rules.sitemaps).toEqual(['http://site.test/é.xml', '/b.xml']);
  });
});

describe.skipIf(!hasSharedData)("Google's robotstxt-spec-test suite", () => {
  interface Case {
    id: string;
    type: string;
    robotstxt_base64: string;
    useragent: string;
    url: string;
    allowed: boolean;
  }
  // The suite predates the RFC, which normalises percent-encoding and always allows /robots.txt.
  const contradictRfc = [
    'correctness/non-ascii-paths/2.2',
    'correctness/non-ascii-paths/3.2',
    'correctness/non-ascii-paths/4.1',
    'stress/327748/1.6',
    'stress/369883/1.6',
    'stress/369883/1.10',
    'stress/860237/1.10',
  ];

  it('passes every standard case that the RFC does not contradict', () => {
    const cases: Case[] = JSON.parse(readFileSync(sharedData('robots/cases.json'), 'utf8'));
    const standard = cases.filter(({ type }) => type === 'standard');
    const failed = standard.filter(({ robotstxt_base64, useragent, url, allowed }) => {
      const rules = parseRobots(Buffer.from(robotstxt_base64, 'base64'), useragent);
      return (rules.forbids(new URL(url)) === null) !== allowed;
    });
    expect(standard).toHaveLength(378);
    expect(failed.map(({ id }) => id).sort()).toEqual(contradictRfc.toSorted());
  });
});
