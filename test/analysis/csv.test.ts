import { expect, test } from 'vitest';
import { csvHead, csvLine } from '../../src/analysis/csv.ts';

test('a file starts with a byte-order mark, and cells are quoted where they need it', () => {
  expect(csvHead(['url', 'prix €'])).toBe('\ufeffurl,prix €\r\n');
  expect(csvLine(['a,b', 'say "hi"', 'two\nlines', 'a;b', null, 3])).toBe(
    '"a,b","say ""hi""","two\nlines","a;b",,3\r\n',
  );
  expect(csvLine([null])).toBe('""\r\n');
});

test.each(['=1+1', '+1+1', '-1+1', '@SUM(A1)', ' =1', '＝1', '-A1'])('%s does not become a formula', (cell) => {
  expect(csvLine([cell])).toBe(`'${cell}\r\n`);
});

test.each(['-5', '-3.2', '-1e3', '-12%', -5, 'a=b'])('%s stays as it is', (cell) => {
  expect(csvLine([cell])).toBe(`${cell}\r\n`);
});
