import { expect, test } from 'vitest';
import { ruleProblem } from '../../src/inspect/rules.ts';
import type { ValidationRule } from '../../src/protocol/settings.ts';
import type { Verdict } from '../../src/protocol/verdicts.ts';
import { serve } from './support.ts';

const PAGE = '<title>Shop</title><main class="item"><b>Café</b>\n&amp; cake</main><script>hidden</script>';

test.each<[ValidationRule, Verdict]>([
  [{ type: 'require-text', value: 'café & CAKE' }, 'ok'],
  [{ type: 'require-text', value: '</main>' }, 'ok'],
  [{ type: 'require-text', value: 'hidden' }, 'suspect'],
  [{ type: 'require-text', value: 'tea', urlContains: '/other/' }, 'ok'],
  [{ type: 'forbid-text', value: 'Shop' }, 'challenge'],
  [{ type: 'require-selector', value: 'main.item > b' }, 'ok'],
  [{ type: 'require-selector', value: '#price' }, 'suspect'],
  [{ type: 'forbid-selector', value: '.item' }, 'challenge'],
  [{ type: 'min-bytes', value: 10 }, 'ok'],
  [{ type: 'min-bytes', value: 1000 }, 'suspect'],
])('%j gives %s', async (rule, verdict) => {
  const result = await serve(PAGE, { rules: [rule] });
  expect(result.verdict).toBe(verdict);
  if (verdict !== 'ok') expect(result.reason).toContain(`${rule.type} ${JSON.stringify(rule.value)}`);
  expect(await ruleProblem(rule)).toBeNull();
});

test('rules apply only to HTML pages answered with 2xx', async () => {
  const rules: ValidationRule[] = [{ type: 'min-bytes', value: 1000 }];
  expect((await serve(PAGE, { rules, status: 404 })).verdict).toBe('client-error');
  expect((await serve(PAGE, { rules, type: 'text/css' })).verdict).toBe('ok');
  expect((await serve(PAGE, { rules, kind: 'requisite' })).verdict).toBe('ok');
});

test('accept-text overrides everything but the status', async () => {
  const rules: ValidationRule[] = [
    { type: 'min-bytes', value: 1000 },
    { type: 'accept-text', value: 'demo' },
  ];
  const gate = '<p>Demo</p><script>window._cf_chl_opt={}</script>';
  expect(await serve(gate, { rules })).toMatchObject({ verdict: 'ok', thin: null });
  expect((await serve(gate, { rules, status: 403 })).verdict).toBe('client-error');
});

test.each<ValidationRule>([
  { type: 'require-selector', value: 'div[' },
  { type: 'require-selector', value: 'a:nope' },
  { type: 'forbid-selector', value: 3 },
  { type: 'forbid-text', value: ' ' },
  { type: 'min-bytes', value: 'big' },
])('%j is refused', async (rule) => {
  expect(await ruleProblem(rule)).toEqual(expect.any(String));
});

test('a selector that cannot be tested is skipped and named', async () => {
  const skipped = { verdict: 'ok', problem: expect.stringMatching(/was skipped/) };
  expect(await serve(PAGE, { rules: [{ type: 'require-selector', value: 'div[' }] })).toMatchObject(skipped);
  expect(await serve('<div>'.repeat(200_000), { rules: [{ type: 'require-selector', value: 'p' }] })).toMatchObject(
    skipped,
  );
});
