import { describe, expect, test } from 'vitest';
import { hasChromium } from '../e2e/browser.ts';
import { cli, crawl } from '../support/crawl.ts';
import { page, startSite, typed } from '../support/site.ts';

describe.runIf(hasChromium)('checking replay', { timeout: 120_000 }, () => {
  test('lists what pages lack without asking the site, and one flag fetches it and what it leads to', async () => {
    const script = `<script>document.querySelector('p').remove();
      fetch('/one' + '.txt?_=' + Date.now()).then((answer) => answer.ok && answer.text()).then((next) => next && fetch(next))
        .then((answer) => answer.text()).then((text) => document.body.append(text));
      new Image().src = '/private' + '.png'</script>`;
    const site = await startSite((path) => {
      if (path === '/') return page('Home', '/fine', '/query') + script;
      if (path === '/fine') return page('Fine', '/beyond-the-limit');
      if (path === '/query')
        return `${page('Query')}<script>fetch('/a' + 'pi', { method: 'POST', body: '{}' })</script>`;
      if (path.startsWith('/one.txt')) return typed('text/plain', '/two.txt');
      return path === '/two.txt' ? typed('text/plain', page('Home')) : undefined;
    });
    const { dir, engine } = await crawl({ seeds: [site.origin], exclude: ['private'], maxPages: 3 });
    await engine.request('close', {});
    const audit = async (flag: string) => {
      const { findings, replay } = JSON.parse((await cli('audit', dir, flag, '--json')).stdout);
      const listed = findings.map(
        ({ kind, examples }) => `${kind} ${examples.map((url) => new URL(url).pathname).sort()}`,
      );
      return { listed, complete: replay.complete, nearMatches: replay.nearMatches };
    };

    const hitsBefore = site.hits.length;
    expect(await audit('--check-replay')).toEqual({
      listed: ['replay-missing /one.txt,/private.png', 'replay-unanswered /query', 'replay-differs /'],
      complete: 1,
      nearMatches: 0,
    });
    expect(site.hits.length).toBe(hitsBefore);

    expect(await audit('--fetch-missing')).toEqual({
      listed: ['replay-unanswered /query', 'replay-barred /private.png'],
      complete: 1,
      nearMatches: 1,
    });
    expect(site.hits.slice(hitsBefore).map(({ path }) => path.split('?')[0])).toEqual(['/one.txt', '/two.txt']);
  });
});

test.each([
  [['--sample', '5'], 'Add --check-replay'],
  [['--check-replay', '--sample', '0'], 'from 1 to 1000'],
])('audit %j is refused', async (flags, advice) => {
  expect(await cli('audit', 'nowhere', ...flags)).toMatchObject({ code: 2, stderr: expect.stringContaining(advice) });
});
