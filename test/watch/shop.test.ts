import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { capturesIn, cli, crawl } from '../support/crawl.ts';
import { RECIPES, recipeFile, startShop } from '../support/noisy-shop.ts';
import { MAIL_PASSWORD, startMailServer, startWebhook } from './support.ts';

test('five runs of a noisy shop report one price and one removal, by webhook and by mail', {
  timeout: 180_000,
}, async () => {
  const [shop, hook, smtp] = [await startShop(), await startWebhook(), await startMailServer()];
  const { dir, engine } = await crawl({ seeds: [shop.origin] });
  await engine.request('close', {});
  let run = 1;
  shop.override = (path) => {
    if (path === '/' && ++run === 3) shop.product('Teapot').price = 9.5;
    if (path === '/' && run === 5) shop.remove('Mug');
    return undefined;
  };
  const { code, stdout, stderr } = await cli(
    ...['watch', dir, '--every', '1s', '--runs', '5', '--recipe', recipeFile(RECIPES.list)],
    ...['--webhook', `${hook.origin}/T0/hook-token`, '--smtp', smtp.url, '--email', 'a@shop.test, b@shop.test'],
  );
  expect([code, stdout], stderr).toEqual([0, 'Teapot, price: 13 → 9.5\nMug: removed\n']);
  expect(hook.alerts).toMatchObject([
    {
      type: 'changes',
      run: 3,
      changes: [{ change: 'changed', key: 'S2', edits: [{ field: 'price', old: 13, new: 9.5 }] }],
    },
    { type: 'changes', run: 5, changes: [{ change: 'removed', key: 'S3', row: { name: 'Mug', price: 14 } }] },
  ]);
  expect(smtp.mails).toMatchObject([
    { subject: 'crawl: 1 row changed', recipients: ['a@shop.test', 'b@shop.test'], from: { address: 'me@shop.test' } },
    { subject: 'crawl: 1 row removed' },
  ]);

  const linked = ({ link }) => {
    const offset = Number(link.split('#offset=')[1]);
    const { length } = capturesIn(dir).find((capture) => link.includes(capture.file) && capture.offset === offset);
    return gunzipSync(readFileSync(fileURLToPath(link)).subarray(offset, offset + length)).toString();
  };
  for (const [index, onlyBefore] of ['$13.00', 'data-sku="S3"'].entries()) {
    const { id, text, changes } = hook.alerts[index];
    const [{ before, after, text: line }] = changes;
    expect([linked(before).includes(onlyBefore), linked(after).includes(onlyBefore)]).toEqual([true, false]);
    for (const part of [line, before.link, after.link, id])
      for (const body of [text, smtp.mails[index].text]) expect(body).toContain(part);
  }

  const { history, missingSecrets } = JSON.parse((await cli('watch', dir, '--status', '--json')).stdout);
  expect(history.map(({ outcome }) => outcome)).toEqual(['unchanged', 'changed', 'unchanged', 'changed', 'unchanged']);
  expect(missingSecrets).toHaveLength(2);
  expect(await cli('watch', dir)).toMatchObject({ code: 2, stderr: expect.stringContaining('ANDANTE_SMTP_127_0_0_1') });
  const files = readdirSync(dir, { withFileTypes: true }).filter((entry) => entry.isFile());
  const written = stderr + files.map(({ name }) => readFileSync(join(dir, name), 'latin1')).join();
  for (const secret of [MAIL_PASSWORD, 'hook-token']) expect(written).not.toContain(secret);
});
