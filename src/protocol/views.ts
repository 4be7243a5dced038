import * as z from 'zod';
import { boolean, number, string } from 'zod';
import { findingSchema } from './findings.ts';
import { familyRowSchema, verdictCountsSchema } from './rows.ts';
import { configSchema, tuningSchema } from './settings-schema.ts';

/** What limits a target's pace right now. */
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
  /** Of those, the images, videos, sounds and fonts that were linked as pages. */
  savedMedia: number().optional(),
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
  /** Of `tuning.refusalBudget`. Null when there is none, and absent when nobody who is at work on it has said. */
  refusalsLeft: number().nullable().optional(),
  latencyMs: number().nullable(),
  tuning: tuningSchema,
  /** Requests in each of the last 30 two-second slots. */
  spark: z.array(number()),
});
export type TargetView = z.infer<typeof targetViewSchema>;

const END_REASONS = ['done', 'parked', 'max-pages', 'duration', 'max-spend', 'capped', 'stopped', 'crashed'] as const;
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
  /** It has `ended` only as far as can be seen from here: a process that cannot be asked is writing to it. */
  isLocked: boolean().optional(),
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
  z.object({ type: z.literal('warning'), message: string() }),
]);
export type EngineEvent = z.infer<typeof engineEventSchema>;

export const runSummarySchema = z.object({
  collection: string(),
  run: number(),
  endReason: z.enum(END_REASONS),
  resumable: boolean(),
  seedFetched: boolean(),
  seconds: number(),
  saved: number(),
  savedMedia: number().optional(),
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
  /** Among the largest hundred families. */
  heldFamilies: z.array(familyRowSchema),
  findings: z.array(findingSchema),
});
export type RunSummary = z.infer<typeof runSummarySchema>;
