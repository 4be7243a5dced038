import fc from 'fast-check';
import { expect, test } from 'vitest';
import { UsageError } from '../../src/protocol/errors.ts';
import { compileBacktracking } from '../../src/settings/backtracking.ts';
import { compileUrlPattern } from '../../src/settings/pattern.ts';

const stored = (path: string) => new URL(path, 'https://a.example').href;

test.each([
  ['/users/zoë/', ['/users/zoë/', '/users/zo%c3%ab/x', '/users/zoe\u0308/'], ['/users/zoe/', '/users/zoé/']],
  ['/users/zo%C3%AB/', ['/users/zoë/'], ['/users/zoe/']],
  ['(?i)ZOË', ['/zoë'], ['/zoe']],
  ['/[а-я]+$', ['/чай'], ['/tea']],
  ['\\p{Han}', ['/緑茶'], ['/zoë']],
  ['zoë|chlo%C3%AB|%E7', ['/zoë', '/chloë', '/緑'], ['/noël']],
  ['^(?!.*zoë)', ['/chloë', '/zoe'], ['/zoë']],
  ['^(?!.*zo%C3%AB)', ['/chloë'], ['/zoë']],
  ['^(?!.*(zoë|chlo%C3%AB|New York))', ['/noël'], ['/zoë', '/chloë', '/New York']],
  ['^(?!.*%)', ['/zoe'], ['/zoë', '/a b']],
  ['/zo[^ë]', ['/zoe'], ['/zoë']],
  ['/users/.{3}/', ['/users/zoe/'], ['/users/zoë/']],
  ['New York', ['/New York'], ['/NewYork']],
  ['New[ _]York$', ['/New York', '/New_York'], ['/New-York']],
  ['/a/[^ ]+$', ['/a/b c'], ['/a/']],
  ['/zoë b%20c', ['/zoë b c'], ['/zoë']],
  ['https://a.example/find?q=a+b', ['/find?q=a+b', '/find?q=a+b&p=2'], ['/find?q=a', '/find']],
  ['^https://a.example/find?q=1$', ['/find?q=1'], ['/find?q=10']],
  ['https://a.example/find?q=c++&a[]=(', ['/find?q=c++&a[]=('], ['/find?q=c']],
  ['https://a.example/Zoë_(a name)?x', ['/Zoë_(a name)?x'], ['/Zoë_(a name)']],
  ['index.php?id=7', ['/index.php?id=7'], ['/index.php?id=8']],
  ['^(?!.*find?q=)', ['/find'], ['/find?q=1']],
  ['https://a.example/pages?/', ['/page/', '/pages/'], ['/pag/']],
  ['[?&]colou?r=', ['/?color=1', '/?colour=1'], ['/?col=1']],
  ['https://bücher.example/ä', ['//bücher.example/ä'], ['/ä']],
  ['xn--bcher-kva\\.example/ä', ['//bücher.example/ä'], ['/ä']],
  ['(/[^/]+)\\1\\1', ['/x/a/a/a'], ['/x/a/b/a', `/${'ab/cd/'.repeat(300)}`]],
  ['(?=a)(a+)+$', ['/aaa'], [`/${'a'.repeat(2000)}!`]],
  ['^(?:(?!logout).)*$', [`/${'a'.repeat(20_000)}`], ['/a/logout']],
])('%s', (source, matching, others) => {
  const pattern = compileUrlPattern(source);
  expect([...matching, ...others].filter((path) => pattern.test(stored(path)))).toEqual(matching);
});

test.each(['*.pdf', 'https://a.example/(a|b', '(?=a)a{99999999}'])('%s is refused', (source) => {
  expect(() => compileUrlPattern(source)).toThrow(`"${source}" is not a regular expression`);
});

test('what cannot be decided is an error, and changes no later answer', () => {
  const pattern = compileUrlPattern('/(a+)+\\1$');
  expect(() => pattern.test(stored(`/${'a'.repeat(40)}!`))).toThrow(UsageError);
  expect(pattern.test(stored(`/${'b'.repeat(50)}/aa`))).toBe(true);
});

test('the step-counting matcher agrees with RegExp', () => {
  const { expression } = fc.letrec<{ expression: string; term: string }>((tie) => ({
    expression: fc.array(tie('term'), { minLength: 1, maxLength: 3 }).map((terms) => terms.join('')),
    term: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom('a', 'b', '.', '[^a]', 'a*', '.+?', 'b?', '\\w{1,2}', '^', '$', '\\b', '\\1', '\\2', '|'),
      fc
        .tuple(
          fc.constantFrom('(', '(?:'),
          tie('expression'),
          fc.constantFrom('', '*', '+', '??', '*?', '{2}', '{0,2}'),
        )
        .map(([open, body, repeat]) => `${open}${body})${repeat}`),
      fc
        .tuple(fc.constantFrom('(?=', '(?!', '(?<=', '(?<!'), tie('expression'))
        .map(([open, body]) => `${open}${body})`),
    ),
  }));
  const texts = fc.array(fc.string({ unit: fc.constantFrom('a', 'b', '/'), maxLength: 5 }), { minLength: 8 });
  fc.assert(
    fc.property(expression, texts, (source, samples) => {
      const answers = samples.map(compileBacktracking(source));
      // Only a back-reference can use up the steps on so short a text.
      fc.pre(!(answers.includes(null) && /\\\d/.test(source)));
      expect(answers).toEqual(samples.map((text) => new RegExp(source).test(text)));
    }),
    { seed: 1, numRuns: 1000 },
  );
});
