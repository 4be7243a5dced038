import { afterEach, expect, test } from 'vitest';
import { UsageError } from '../../src/protocol/errors.ts';
import { Thread } from '../../src/system/threads.ts';

const limits = { maxDecodedBytes: 1000, maxParseBytes: 1000, maxLinksPerPage: 10, maxSitemapBytes: 1000 };
const job = () => {
  const body = new TextEncoder().encode('<title>Hello</title>');
  return { url: 'http://a.test/', kind: 'page', status: 200, headers: [], body, partial: false, rules: [], limits };
};
let thread: Thread<unknown, unknown>;
afterEach(() => thread.stop());

test('a buffer is handed over, and a call that fails does not end the thread', async () => {
  thread = new Thread('inspect');
  await expect(thread.call(() => {})).rejects.toThrow(/could not be cloned/);
  await expect(thread.call(null)).rejects.not.toBeInstanceOf(UsageError);
  const sent = job();
  expect(await thread.call([sent], [sent.body.buffer])).toMatchObject([{ title: 'Hello' }]);
  expect([sent.body.length, thread.load]).toEqual([0, 0]);
});

test("a user's mistake stays a UsageError", async () => {
  thread = new Thread('engine');
  const request = { name: 'no-such-request', input: {} };
  await expect(thread.call({ type: 'request', session: 1, request })).rejects.toBeInstanceOf(UsageError);
});

test('stopping fails the calls under way, and the next call starts the thread again', async () => {
  thread = new Thread('inspect');
  const failed = expect(thread.call([job()])).rejects.toThrow('The inspect thread was closed');
  await thread.stop();
  await failed;
  expect(await thread.call([job()])).toMatchObject([{ title: 'Hello' }]);
});
