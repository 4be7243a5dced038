import { expect, test } from 'vitest';
import type { ThinPage } from '../../src/inspect/job.ts';
import { LookAlikes } from '../../src/inspect/look-alikes.ts';

const NAP: ThinPage = { shape: 'Hmm', words: ['the', 'elves', 'are', 'napping'], interstitialLike: false };

function afterPages(count: number) {
  const lookAlikes = new LookAlikes<string>(count);
  return (url: string, thin: ThinPage | null, isProbe = false) => lookAlikes.judge(url, thin, isProbe, url);
}

function suspecting(thin: ThinPage) {
  const see = afterPages(5);
  for (const url of ['/a', '/b', '/c']) see(url, thin);
  return see;
}

test('the third look-alike takes the first two with it', () => {
  const see = afterPages(5);
  expect(['/a', '/b', '/c', '/d'].map((url) => see(url, NAP))).toEqual([
    { type: 'fine' },
    { type: 'fine' },
    { type: 'suspect', earlier: ['/a', '/b'] },
    { type: 'suspect', earlier: [] },
  ]);
});

test('one URL fetched again and again is not a look-alike of itself', () => {
  const see = afterPages(5);
  expect(['/a', '/a', '/a', '/a'].map((url) => see(url, NAP).type)).not.toContain('suspect');
});

test('a site whose pages were alike from the start has not changed', () => {
  const see = afterPages(0);
  expect(['/a', '/b', '/c', '/d'].map((url) => see(url, NAP).type)).not.toContain('suspect');
});

test.each([
  [false, 'fine'],
  [true, 'suspect'],
])('scattered look-alikes that resemble a gate (%s) are %s', (interstitialLike, type) => {
  const see = afterPages(5);
  const types = ['/a', '/b', '/c'].map((url) => {
    for (let index = 0; index < 8; index++) see(`${url}/${index}`, null);
    return see(url, { ...NAP, interstitialLike }).type;
  });
  expect(types.at(-1)).toBe(type);
});

test('a page that stays the same while a known good one works is real', () => {
  const see = suspecting(NAP);
  see('/', null, true);
  expect([see('/a', NAP).type, see('/b', NAP).type]).toEqual(['false-alarm', 'fine']);
});

test.each([
  ['replaced a known good page', NAP, (see: ReturnType<typeof afterPages>) => see('/', NAP, true)],
  ['later gave way to a real page', NAP, (see: ReturnType<typeof afterPages>) => see('/b', null)],
  ['reads like a gate', { ...NAP, interstitialLike: true }, () => {}],
])('one that %s stays suspect', (_name, thin, prove) => {
  const see = suspecting(thin);
  prove(see);
  see('/', null, true);
  expect(see('/a', thin).type).toBe('suspect');
});
