// The rows that queries page through.
import * as z from 'zod';
import { number, string } from 'zod';
import { URL_KINDS, URL_STATES } from './url.ts';
import { VERDICTS } from './verdicts.ts';

const verdict = z.enum(VERDICTS);
export const verdictCountsSchema = z.record(verdict, number());

export const historyPointSchema = z.object({
  atMs: number(),
  seconds: number(),
  verdicts: verdictCountsSchema,
  latencyMs: number().nullable(),
  allowedRate: number().nullable(),
  learnedLimit: number().nullable(),
  queued: number().nullable(),
  done: number().nullable(),
});

export type HistoryPoint = z.infer<typeof historyPointSchema>;

export const urlRowSchema = z.object({
  id: number(),
  url: string(),
  target: string(),
  kind: z.enum(URL_KINDS),
  state: z.enum(URL_STATES),
  depth: number(),
  referrer: string().nullable(),
  attempts: number(),
  reason: string().nullable(),
  dueAtMs: number().nullable(),
});

export type UrlRow = z.infer<typeof urlRowSchema>;

export const captureRowSchema = z.object({
  id: number(),
  run: number().nullable(),
  url: string(),
  target: string(),
  kind: z.enum(URL_KINDS),
  timeMs: number(),
  status: number(),
  verdict,
  reason: string().nullable(),
  mime: string(),
  title: string().nullable(),
  /** Of the body as received. */
  bytes: number(),
  digest: string().nullable(),
  truncated: string().nullable(),
  latencyMs: number().nullable(),
  /** The exit's label and country. Null where the capture does not say. */
  exit: string().nullable(),
  country: string().nullable(),
  file: string(),
  offset: number(),
  length: number(),
  /** For a revisit, the capture that holds its body, and where that is. 0 when it is not in the collection. */
  payloadId: number().nullable(),
  payloadFile: string().nullable(),
  payloadOffset: number().nullable(),
  payloadLength: number().nullable(),
  /** Only the answer to a GET stands for its URL. Any other has the digest of its request's body. */
  method: string(),
  requestDigest: string().nullable(),
  /** For a page that was rendered, its DOM's digest and where that is. */
  domDigest: string().nullable(),
  domFile: string().nullable(),
  domOffset: number().nullable(),
  domLength: number().nullable(),
});

export type CaptureRow = z.infer<typeof captureRowSchema>;

export const ruleTrialSchema = z.object({ capture: captureRowSchema, verdict, reason: string().nullable() });
export type RuleTrial = z.infer<typeof ruleTrialSchema>;

export const familyRowSchema = z.object({
  /** Such as `example.org/index.php?action=edit&title=*`. It is the key in the setting `families`. */
  pattern: string(),
  target: string(),
  queued: number(),
  fetched: number(),
  /** Of those fetched, how many brought new content or led to it. */
  new: number(),
  /** URLs that are not fetched while the family is held. */
  held: number(),
  /** Why the crawl holds it by itself, or null. The setting `families` outranks this. */
  reason: string().nullable(),
  example: string().nullable(),
});
export type FamilyRow = z.infer<typeof familyRowSchema>;
