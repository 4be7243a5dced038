import { expect, test } from 'vitest';
import { page, startSite } from '../support/site.ts';
import { canOpenWindow, openApp } from './app.ts';

test.runIf(canOpenWindow)('files that are added together are each read in their own format', async () => {
  const { origin } = await startSite((path) => page(path));
  const { window } = await openApp();
  const file = (name: string, text: string) => ({ name, mimeType: 'text/plain', buffer: Buffer.from(text) });
  await window
    .locator('input[type=file]')
    .setInputFiles([
      file('pages.csv', `From,To\n"${origin}/New York",${origin}/no\n`),
      file('sitemap.xml', `<urlset><url><loc>${origin}/?a=1&amp;b=2</loc></url></urlset>`),
    ]);
  await window.getByText('pages.csv, line 2: The seeds are taken from column 1').waitFor();
  expect(await window.getByLabel('URLs to crawl').inputValue()).toBe(`${origin}/New%20York\n${origin}/?a=1&b=2`);
});
