import { expect, test } from 'vitest';
import type { ThinPage } from '../../src/inspect/job.ts';
import { PROSE, SITE, serve } from './support.ts';

const thinOf = async (path: string, html: string): Promise<ThinPage | null> =>
  (await serve(html, { url: SITE + path })).thin;

test('look-alikes are equal once their own path, times, addresses and ids are out', async () => {
  const gate = (path: string, id: string, time: string, ip: string): Promise<ThinPage | null> =>
    thinOf(
      path,
      `<title>Hold ${path}</title><p>Wait for ${path}, ticket ${id} at ${time} from ${ip}</p>
       <img src="/c/${id}.png"><a href="/go?to=${encodeURIComponent(path)}&t=${id}">Go</a>`,
    );
  const first = await gate('/a/one?x=1', '8f3a9c21', '2026-01-02T03:04:05Z', '192.0.2.1');
  expect(first).toMatchObject({ interstitialLike: true, words: ['wait', 'for', 'ticket', 'at', 'from', 'go'] });
  expect(
    await gate('/b', '123e4567-e89b-12d3-a456-426614174000', 'Fri, 02 Jan 2026 13:14:15 GMT', '2001:db8::1'),
  ).toEqual(first);
});

test('numbered pages and gallery pages differ', async () => {
  const shapeOf = async (path: string, html: string): Promise<string | undefined> => (await thinOf(path, html))?.shape;
  expect(await shapeOf('/p/12', '<title>Page 12</title>')).not.toBe(await shapeOf('/p/13', '<title>Page 13</title>'));
  expect(await shapeOf('/p/1', '<a href=/p/10>')).not.toBe(await shapeOf('/p/2', '<a href=/p/20>'));
  expect(await shapeOf('/1', '<img src=/DSC04711.jpg>')).not.toBe(await shapeOf('/2', '<img src=/DSC04712.jpg>'));
  expect((await thinOf('/', '<h1>Page 12</h1>'))?.interstitialLike).toBe(false);
});

test('text or links make a page more than thin', async () => {
  expect(await thinOf('/', PROSE.slice(0, 700))).toBeNull();
  expect(await thinOf('/', Array.from({ length: 13 }, (_, index) => `<a href=/${index}>`).join(''))).toBeNull();
});
