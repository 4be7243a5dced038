// What the audit says of a run: things that may be wrong with its result, each with its evidence and a fix.
import * as z from 'zod';
import { boolean, literal, number, object, string } from 'zod';
import { plural } from './format.ts';
import { configSchema } from './settings-schema.ts';

/** `label` words it for a button. After the first three, a run that has ended has to be resumed. */
const fixActionSchema = z.discriminatedUnion('type', [
  /** `config` is laid over the run's settings, key by key, also inside `targets` and `families`. */
  object({ type: literal('edit'), label: string(), config: configSchema }),
  object({ type: literal('add-seed'), label: string(), url: string() }),
  /** Every failed URL. */
  object({ type: literal('retry'), label: string() }),
  object({ type: literal('new-session'), label: string(), target: string() }),
  object({ type: literal('crawl-again'), label: string() }),
  /** All that a check of replay lists under `fetch`. */
  object({ type: literal('fetch-missing'), label: string() }),
  /** Only a person can tell what is wrong, from the capture of this URL. */
  object({ type: literal('view'), label: string(), url: string() }),
]);
export type FixAction = z.infer<typeof fixActionSchema>;

export const findingSchema = z.object({
  kind: z.enum([
    'session-lost',
    'login-wall',
    'seed-forbidden',
    'seed-failed',
    'seed-redirected',
    'seed-led-nowhere',
    'out-of-scope',
    'needs-scripts',
    'rendered-in-part',
    'soft-404',
    'holding-page',
    'blank',
    'same-content',
    'failed-pages',
    'missing-requisites',
    'sitemap-unreached',
    'held-content',
    'growing-queue',
    'fewer-pages',
    'replay-missing',
    'replay-unanswered',
    'replay-differs',
    'replay-barred',
  ]),
  title: string(),
  explanation: string(),
  /** How many URLs it concerns. */
  count: number(),
  /** The count comes from a sample of a large run. */
  isEstimate: boolean(),
  examples: z.array(string()),
  /** In words, for the command line. */
  fix: string(),
  action: fixActionSchema,
});
export type Finding = z.infer<typeof findingSchema>;

/** How many pages a check of replay tries, as a rule and at most. */
export const [CHECKED_PAGES, MAX_CHECKED_PAGES] = [20, 1000];

export const replayCheckSchema = object({
  /** The pages that were tried, and how many of them lacked nothing. */
  pages: z.array(string()),
  complete: number(),
  nearMatches: number(),
  findings: z.array(findingSchema),
  /** The files to queue, and the pages to render again. */
  fetch: object({ urls: z.array(string()), pages: z.array(string()) }),
  /** Why the browser had no sandbox, if it had none. */
  sandboxProblem: string().nullable(),
});
export type ReplayCheck = z.infer<typeof replayCheckSchema>;

export function describeCheck({ pages, complete, nearMatches }: ReplayCheck): string {
  const near = nearMatches > 0 ? ` ${plural(nearMatches, 'request')} got a near match.` : '';
  return `Of ${plural(pages.length, 'page')} tried offline, ${complete} replayed in full.${near}`;
}

export function thingsToCheck(findings: Finding[]): string {
  return findings.length === 0 ? 'nothing to check' : `${plural(findings.length, 'thing')} to check`;
}
