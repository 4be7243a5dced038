import { expect, test } from 'vitest';
import type { InspectJob } from '../../src/inspect/job.ts';
import { InspectPool } from '../../src/inspect/pool.ts';

const limits = {
  maxDecodedBytes: 1e7,
  maxParseBytes: 1e7,
  maxLinksPerPage: 10,
  maxSitemapBytes: 1e7,
  maxPlaylistBytes: 1e7,
};

function jobFor(number: number): InspectJob {
  const body = Buffer.from(`${' '.repeat(number % 20 === 0 ? 1_100_000 : number)}<title>Page ${number}</title>`);
  const headers: InspectJob['headers'] = [['Content-Type', 'text/html']];
  return {
    url: `http://site.test/${number}`,
    kind: 'page',
    status: 200,
    headers,
    body,
    partial: false,
    rules: [],
    limits,
  };
}

const numbers = Array.from({ length: 60 }, (_, number) => number);

test('each of many jobs gets its own answer, and keeps its body', async () => {
  const pool = new InspectPool();
  const jobs = numbers.map(jobFor);
  const inspections = await Promise.all(jobs.map((job) => pool.inspect(job))).finally(() => pool.close());
  expect(inspections.map(({ title }) => title)).toEqual(numbers.map((number) => `Page ${number}`));
  expect(jobs[7].body).toEqual(jobFor(7).body);
});

test('closing fails the jobs that are under way, and those that wait', async () => {
  const pool = new InspectPool();
  const results = Promise.allSettled(numbers.map((number) => pool.inspect(jobFor(number))));
  await pool.close();
  expect(new Set((await results).map(({ status }) => status))).toEqual(new Set(['rejected']));
});
