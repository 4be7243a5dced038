import { z } from 'zod';
import { validationRuleSchema } from './rules.ts';
import { configSchema, tuningSchema } from './settings.ts';
import { URL_KINDS, URL_STATES, VERDICTS, type Verdict } from './words.ts';

const { string, number, boolean } = z;
const verdict = z.enum(VERDICTS);

export const verdictCountsSchema = z.record(verdict, number());
export type VerdictCounts = z.infer<typeof verdictCountsSchema>;

export function noVerdicts(): VerdictCounts {
  return Object.fromEntries(VERDICTS.map((name) => [name, 0])) as Record<Verdict, number>;
}

export function totalOf(counts: VerdictCounts): number {
  return VERDICTS.reduce((sum, name) => sum + counts[name], 0);
}

/** The validated success rate: real pages and redirects as a share of all requests. */
export function validShare(counts: VerdictCounts): number | null {
  const total = totalOf(counts);
  return total === 0 ? null : (counts.ok + counts.redirect) / total;
}

/** Challenge, block and suspect pages together. */
export function challengesOf(counts: VerdictCounts): number {
  return counts.challenge + counts.blocked + counts.suspect;
}

/** What binds a target's pace right now. */
const paceStateSchema = z.enum([
  'climbing',
  'recovering',
  'cruising',
  'probing',
  'ceiling',
  'in-flight-cap',
  'crawl-delay',
  'quota',
  'latency',
  'capacity',
  'holding',
  'waiting',
  'paused',
  'parked',
  'capped',
  'idle',
]);
export type PaceState = z.infer<typeof paceStateSchema>;

export const decisionSchema = z.object({
  atMs: number(),
  /** Null for one about the whole run. */
  target: string().nullable(),
  kind: z.enum(['cut', 'hold', 'limit', 'probe', 'park', 'exit', 'user', 'warning', 'run']),
  text: string(),
  rate: number().nullable(),
  limit: number().nullable(),
});
export type Decision = z.infer<typeof decisionSchema>;

const tallySchema = z.object({
  verdicts: verdictCountsSchema,
  /** Pages with a good capture. */
  saved: number(),
  bytes: number(),
  queued: number(),
  failed: number(),
  skipped: number(),
  inFlight: number(),
  /** Requests a second over the last few seconds. */
  rate: number(),
});
export type Tally = z.infer<typeof tallySchema>;

const targetViewSchema = tallySchema.extend({
  name: string(),
  state: paceStateSchema,
  stateText: string(),
  untilMs: number().nullable(),
  /** Null when unpaced. */
  allowedRate: number().nullable(),
  learnedLimit: number().nullable(),
  latencyMs: number().nullable(),
  tuning: tuningSchema,
  /** Requests in each of the last 30 two-second slots. */
  spark: z.array(number()),
});
export type TargetView = z.infer<typeof targetViewSchema>;

export const END_REASONS = [
  'done',
  'parked',
  'max-pages',
  'duration',
  'max-spend',
  'capped',
  'stopped',
  'crashed',
] as const;
export type EndReason = (typeof END_REASONS)[number];

const workerViewSchema = z.object({
  name: string(),
  /** Its own collection, on its own machine. */
  dir: string(),
  /** `lost`: it fell silent without leaving, so its URLs go to the others. */
  state: z.enum(['crawling', 'paused', 'left', 'lost']),
  pauseReason: string().nullable(),
  seenAtMs: number(),
  diskBytes: number(),
  totals: tallySchema,
});
export type WorkerView = z.infer<typeof workerViewSchema>;

const runViewSchema = z.object({
  id: number(),
  state: z.enum(['crawling', 'paused', 'stopping', 'ended']),
  /** Why the engine paused by itself, such as a full disk. */
  pauseReason: string().nullable(),
  endReason: z.enum(END_REASONS).nullable(),
  startedAtMs: number(),
  /** Time spent crawling, without pauses. */
  activeMs: number(),
  /** The time at which these figures were true. */
  atMs: number(),
  diskBytes: number(),
  totals: tallySchema,
  /** Present when these are the figures of a whole fleet. Its captures are in the workers' collections. */
  fleet: z.object({ name: string(), workers: z.array(workerViewSchema) }).optional(),
});
export type RunView = z.infer<typeof runViewSchema>;

export const snapshotSchema = z.object({
  collection: z.object({ dir: string(), name: string() }).nullable(),
  run: runViewSchema.nullable(),
  config: configSchema,
  targets: z.array(targetViewSchema),
});
export type Snapshot = z.infer<typeof snapshotSchema>;

/** A client gets a snapshot, then updates that hold only the targets that changed. */
export const engineEventSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('snapshot'), snapshot: snapshotSchema }),
  z.object({
    type: z.literal('update'),
    run: runViewSchema,
    targets: z.array(targetViewSchema),
    decisions: z.array(decisionSchema),
    config: configSchema.optional(),
  }),
  z.object({ type: z.literal('progress'), done: number(), total: number() }),
  z.object({ type: z.literal('failure'), message: string() }),
]);
export type EngineEvent = z.infer<typeof engineEventSchema>;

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
});
export type CaptureRow = z.infer<typeof captureRowSchema>;

export const ruleTrialSchema = z.object({ capture: captureRowSchema, verdict, reason: string().nullable() });
export type RuleTrial = z.infer<typeof ruleTrialSchema>;

export const rulesSchema = z.array(validationRuleSchema);

export const runSummarySchema = z.object({
  collection: string(),
  run: number(),
  endReason: z.enum(END_REASONS),
  resumable: boolean(),
  seedFetched: boolean(),
  seconds: number(),
  saved: number(),
  requests: number(),
  bytes: number(),
  queued: number(),
  failed: number(),
  skipped: number(),
  validShare: number().nullable(),
  verdicts: verdictCountsSchema,
  /** The first hundred. */
  failedUrls: z.array(z.object({ url: string(), reason: string() })),
  /** Seeds that a rule stopped, or whose robots.txt could not be read. The first hundred. */
  unfetchedSeeds: z.array(z.object({ url: string(), reason: string() })),
  parked: z.array(z.object({ target: string(), reason: string(), queued: number() })),
  exits: z.array(
    z.object({
      label: string(),
      country: string().nullable(),
      requests: number(),
      validShare: number().nullable(),
      failures: number(),
      bytes: number(),
      cost: number().nullable(),
    }),
  ),
  traps: z.array(z.object({ pattern: string(), reason: string(), count: number() })),
});
export type RunSummary = z.infer<typeof runSummarySchema>;
