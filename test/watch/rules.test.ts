import { expect, test } from 'vitest';
import { readRecipeText } from '../../src/analysis/extract/recipe-file.ts';
import { chatText } from '../../src/engine/watch/alert.ts';
import { splitChannelSecrets } from '../../src/engine/watch/channels.ts';
import { compileConditions } from '../../src/engine/watch/conditions.ts';
import { Schedule } from '../../src/engine/watch/schedule.ts';
import { BLANK_WATCH } from '../../src/protocol/watch.ts';
import { RECIPES } from '../support/noisy-shop.ts';

const schedule = (settings) => new Schedule({ ...BLANK_WATCH, timeZone: 'Europe/Berlin', ...settings });
const at = (time: string) => Date.parse(`2027-03-${time}Z`);

test('an interval keeps its beat, and one run makes up for all that were missed', () => {
  for (const every of ['6h', '6 Hours', '5h 60min', '0.25d']) {
    expect(schedule({ every }).nextDueMs(at('01T00:00'), at('01T00:01'))).toBe(at('01T06:00'));
    expect(schedule({ every }).nextDueMs(at('01T00:00'), at('09T05:59'))).toBe(at('09T11:59'));
  }
  expect(schedule({ every: 'day' }).firstDueMs(at('01T00:00'), at('01T08:00'))).toBe(at('02T00:00'));
});

test('cron and the hours follow their time zone into summer time', () => {
  const daily = schedule({ cron: '30 6 * * *' });
  expect([at('26T12:00'), at('27T12:00')].map((nowMs) => daily.nextDueMs(0, nowMs))).toEqual([
    at('27T05:30'),
    at('28T04:30'),
  ]);
  for (const hours of ['22:00-06:00', '22 – 6', '10pm to 6am']) {
    const opens = (time: string) => schedule({ every: '1h', hours }).openFromMs(at(time));
    expect(['27T20:59', '27T21:00', '28T03:59', '28T04:00'].map(opens)).toEqual(
      ['27T21:00', '27T21:00', '28T03:59', '28T20:00'].map(at),
    );
  }
});

test.each([
  [{ every: '6' }, /not an interval/],
  [{ every: '1 month' }, /not an interval/],
  [{ cron: '61 * * * *' }, /not a cron expression/],
  [{ cron: '0 0 31 2 *' }, /never comes/],
  [{ every: '1h', timeZone: 'Berlin' }, /not a time zone/],
  [{ every: '1h', hours: '9-9' }, /two different times/],
  [{}, /either an interval/],
])('%j is refused', (settings, message) => {
  expect(() => schedule(settings)).toThrow(message);
});

test('conditions choose among changed rows', () => {
  const recipe = readRecipeText(RECIPES.list, 'list');
  const edited = (field: string, old, row) => ({ change: 'changed', row, edits: [{ field, old, new: row[field] }] });
  const changes = {
    cheaper: edited('price', 13, { name: 'Teapot', price: 9.5 }),
    dearer: edited('price', 13, { name: 'Mug', price: 15 }),
    renamed: edited('name', 'Cup', { name: 'Salt and pepper', price: 2 }),
    priceless: edited('price', 3, { name: 'Tray', price: null }),
    added: { change: 'added', row: { name: 'Spoon', price: 1 }, edits: [] },
    removed: { change: 'removed', row: { name: 'Cosy', price: 1 }, edits: [] },
  };
  const met = (...when: string[]) =>
    Object.keys(changes).filter((name) => compileConditions(when, recipe)(changes[name]));
  expect(met('price<10')).toEqual(['cheaper', 'added']);
  expect(met('Price rises', 'removed')).toEqual(['dearer', 'removed']);
  expect(met('price drops and name contains TEA')).toEqual(['cheaper']);
  expect(met('name = "salt and pepper"')).toEqual(['renamed']);
  expect(() => met('cost < 1')).toThrow(/has sku, name, price/);
  expect(() => met('name < 1')).toThrow(/type: number/);
  expect(() => met('price < 9,50')).toThrow(/not a number/);
  expect(() => compileConditions(['price < 1'], null)).toThrow(/needs a recipe/);
});

test("only a webhook's address with nothing to hide is stored", () => {
  const stored = (webhook: string) => splitChannelSecrets({ ...BLANK_WATCH, webhook }).settings.webhook;
  expect(stored('http://localhost:9000/hook')).toBe('http://localhost:9000/hook');
  for (const rest of ['a.test/T0/abc', 'a.test/hook?key=1', 'me:pw@a.test/'])
    expect(stored(`https://${rest}`)).toMatch(/^\$\{ANDANTE_WEBHOOK_A_TEST\}$/);
});

test("a site's text can neither mention nor link in a chat", () => {
  const changes = [
    { text: '<!channel> @here [a](http://b.test) \x1b[2J', url: 'http://a.test/', before: null, after: null },
  ];
  const text = chatText({ id: '1', title: 'shop', changes, total: 1, trouble: null, run: null });
  expect(text).toContain('&lt;!channel&gt; @\u200bhere [a]\u200b(http://b.test) \ufffd[2J');
});
