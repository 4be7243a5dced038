import * as z from 'zod';
import { array, boolean, strictObject as input, number, object, string } from 'zod';
import {
  captureFilterSchema,
  extractedRowSchema,
  fieldSchema,
  fillRateSchema,
  jobResultSchema,
  jobSchema,
  pageChangeSchema,
  proposalSchema,
  pruningSchema,
  recipeSchema,
  searchHitSchema,
  sidesSchema,
  textChangeSchema,
  urlFilterSchema,
} from './analysis.ts';
import { describeBadInput } from './bad-input.ts';
import { UsageError } from './errors.ts';
import { exitViewSchema, proxyListSchema } from './exits.ts';
import { linkQuerySchemas } from './links.ts';
import { patchSchema } from './patch-schema.ts';
import { replayAnswerSchema, replayQuestionSchema } from './replay.ts';
import { captureRowSchema, familyRowSchema, historyPointSchema, ruleTrialSchema, urlRowSchema } from './rows.ts';
import { rulesSchema, targetOverrideSchema } from './settings-schema.ts';
import { URL_STATES } from './url.ts';
import { decisionSchema, runSummarySchema, snapshotSchema } from './views.ts';
import { changeQuerySchemas, watchSchemas } from './watch.ts';

const nothing = input({});
const none = z.void();
const dir = string().min(1);
const target = string().nullable();
const page = { offset: number().int().min(0), limit: number().int().min(1).max(1000) };
/** Checked by the engine, which words each mistake for the user. */
const config = z.record(string(), z.unknown());
/** `undo` is the patch that takes an edit back. `note` is what the user should know of its effect. */
const edited = object({ undo: patchSchema, note: string().optional() });
const refused = array(object({ url: string(), reason: string() }));
const seedProblems = array(object({ line: number(), text: string(), reason: string() }));

/** Requests that change something, or that only the running engine can answer. */
export const commandSchemas = {
  snapshot: { input: nothing, output: snapshotSchema },
  /** The open run's settings and the names of its targets, which with thousands of them is far quicker than a snapshot. */
  outline: { input: nothing, output: object({ config: snapshotSchema.shape.config, targets: array(string()) }) },
  start: { input: input({ dir, config, demo: boolean().optional() }), output: none },
  /** `reindex` rebuilds the database first, for one that is too damaged to open. */
  open: { input: input({ dir, create: boolean().optional(), reindex: boolean().optional() }), output: none },
  /** Crawls as one worker of the named fleet, whose Redis is `config.redis`. With seeds, it founds the fleet if need be. */
  joinFleet: { input: input({ dir, name: string().min(1), config }), output: none },
  /** Shows and steers a whole fleet, in place of a collection. */
  watchFleet: { input: input({ redis: string().min(1), name: string().min(1) }), output: none },
  close: { input: nothing, output: none },
  /** A new run into the open collection, from the last run's seeds, with `config` laid over its settings. */
  crawlAgain: { input: input({ config: config.optional() }), output: none },
  pause: { input: nothing, output: none },
  /** Continues a paused run, or the last run of the open collection with `config` laid over its own. */
  resume: { input: input({ config: config.optional() }), output: none },
  stop: { input: nothing, output: none },
  /** Null targets: the settings that all targets share. */
  tune: { input: input({ targets: array(string()).nullable(), override: targetOverrideSchema }), output: edited },
  /** Changes the keys that the patch names. One that removes the last proxy is refused without `mayGoDirect`. */
  edit: { input: input({ patch: patchSchema, mayGoDirect: boolean().optional() }), output: edited },
  /** Replaces all settings, with whatever another client has changed meanwhile. */
  configure: { input: input({ config }), output: edited },
  park: { input: input({ targets: array(string()) }), output: none },
  unpark: { input: input({ targets: array(string()) }), output: none },
  /** A failed URL is tried again. Of those `added`, some are `waiting` for a robots.txt that may yet forbid them. */
  addUrls: {
    /** Addresses are looked for in `text`. Or give `urls`, each of which is one, whatever punctuation it holds. */
    input: input({ text: string().optional(), urls: array(string()).optional() }),
    output: object({ added: number(), waiting: number(), known: number(), refused, problems: seedProblems }),
  },
  /** Null ids, with `retry`: every failed URL. */
  editUrls: {
    input: input({ action: z.enum(['front', 'remove', 'retry']), ids: array(number().int()).nullable() }),
    output: object({ changed: number() }),
  },
  /** Puts URLs that the run or the archive knows at the front of their queues. They do not widen the scope. */
  fetchAgain: {
    input: input({ urls: array(string()).max(1000) }),
    output: object({ queued: number(), refused }),
  },
  /** What happened to a URL, or which rule would stop it. `referrers` runs from the nearest to the seed. */
  why: {
    input: input({ url: string() }),
    output: object({
      answer: string(),
      depth: number().nullable(),
      referrers: array(string()),
      capture: captureRowSchema.nullable(),
      /** `fetchAgain` would refuse it. */
      isForbidden: boolean(),
    }),
  },
  /** Queues what a replayed page asked for. The URLs do not widen the scope. */
  queueMissing: { input: input({ urls: array(string()).max(1000) }), output: object({ added: number(), refused }) },
  /** Null keeps captures for good. */
  setRetention: { input: input({ days: number().positive().nullable() }), output: none },
  inFlight: { input: nothing, output: array(urlRowSchema) },
  exits: { input: nothing, output: array(exitViewSchema) },
  /** What the open run needs before it can go on, or else what `config` would need in the collection at `dir`. */
  missingSecrets: {
    input: input({ config: config.optional(), dir: dir.optional() }),
    output: array(object({ name: string(), purpose: string() })),
  },
  /** The engine keeps these in memory, and never gives them out. With `dir`, they are for that collection alone. */
  provideSecrets: { input: input({ values: z.record(string(), string()), dir: dir.optional() }), output: none },
  readProxies: { input: input({ text: string() }), output: proxyListSchema },
  summary: { input: nothing, output: runSummarySchema },
  readSeeds: { input: input({ text: string() }), output: object({ urls: array(string()), problems: seedProblems }) },
  checkConfig: { input: input({ config }), output: none },
};

/** Requests that may take long, and so do not wait their turn among the commands. */
export const backgroundSchemas = {
  ...watchSchemas,
  /** The names of the fleets in a Redis. */
  listFleets: { input: input({ redis: string().min(1) }), output: array(string()) },
  /** Throws unless one of the files holds a web archive's record, so that no collection is made for nothing. */
  checkImport: { input: input({ paths: array(string()) }), output: none },
  /** How many URLs the last run in a folder has left queued. A new run there would abandon them. */
  leftQueued: { input: input({ dir }), output: number() },
  runJob: { input: input({ job: jobSchema }), output: jobResultSchema },
  cancelJob: { input: nothing, output: none },
  /**
   * Opens a browser for the user to sign in, and answers once it has closed: null if that was cancelled. The session is
   * kept for the collection at `dir`, or else for the next crawl that is started. `config` is laid over the run's own.
   */
  signIn: {
    input: input({ url: string(), target: string().optional(), dir: dir.optional(), config }),
    output: object({ target: string(), url: string(), cookies: number(), storedValues: number() }).nullable(),
  },
  /** Closes that browser. */
  finishSignIn: { input: input({ keeps: boolean() }), output: none },
  /** Reads the robots.txt of the first few seeds. Nothing is archived. */
  previewSeeds: {
    input: input({ urls: array(string()).max(20), config }),
    output: array(object({ url: string(), isAllowed: boolean().nullable(), text: string() })),
  },
};

/** Requests that only read the open collection. They run on a thread of their own. */
export const querySchemas = {
  ...linkQuerySchemas,
  history: {
    input: input({ target, lastMs: number().positive().nullable(), maxPoints: number().int().min(2).max(2000) }),
    output: array(historyPointSchema),
  },
  decisions: { input: input({ target, limit: page.limit }), output: array(decisionSchema) },
  /** As last saved. It includes exits that have been removed or renamed, whose cost still counts towards the cap. */
  exitCosts: { input: nothing, output: array(object({ label: string(), cost: number().nullable() })) },
  exitDecisions: { input: input({ limit: page.limit }), output: array(decisionSchema) },
  urls: {
    input: urlFilterSchema.extend(page),
    output: object({ total: number(), rows: array(urlRowSchema) }),
  },
  /** Those that the user gave. */
  seeds: { input: input({ limit: number().int().min(1).max(1_000_000) }), output: array(string()) },
  urlCounts: { input: nothing, output: z.partialRecord(z.enum(URL_STATES), number()) },
  previewExclusion: {
    input: input({ pattern: string().min(1) }),
    output: object({ count: number(), examples: array(string()) }),
  },
  traps: { input: nothing, output: runSummarySchema.shape.traps },
  /** The largest first. */
  families: { input: input({ target, limit: page.limit }), output: array(familyRowSchema) },
  findings: { input: nothing, output: runSummarySchema.shape.findings },
  robots: {
    input: input({ target: string() }),
    output: array(object({ origin: string(), status: number().nullable(), text: string() })),
  },
  /** What the archive can be filtered by. */
  facets: {
    input: nothing,
    output: object({
      targets: array(string()),
      exits: array(string()),
      countries: array(string()),
      runs: array(object({ id: number(), startedAtMs: number() })),
      retentionDays: number().nullable(),
    }),
  },
  captures: {
    input: input({ filter: captureFilterSchema, newestFirst: boolean(), ...page }),
    output: object({ total: number(), rows: array(captureRowSchema) }),
  },
  /** Indexes a little more of the text with each call, until `indexed.done` reaches its total. */
  search: {
    input: input({ text: string(), filter: captureFilterSchema, ...page }),
    output: object({
      total: number(),
      hits: array(searchHitSchema),
      indexed: object({ done: number(), total: number() }),
    }),
  },
  capture: {
    input: input({ id: number().int() }),
    output: object({ capture: captureRowSchema, timeline: array(captureRowSchema) }),
  },
  inspectCapture: {
    input: input({ id: number().int() }),
    output: object({
      requestHead: string().nullable(),
      responseHead: string(),
      source: string().nullable(),
      text: string().nullable(),
      links: array(object({ url: string(), kind: string(), isArchived: boolean() })),
      /** For a page that was rendered: what a browser made of it, and how many requests that took. */
      rendering: object({ dom: string(), notes: array(string()), requests: number() }).nullable(),
      /** Why the body cannot be read, if it cannot. */
      problem: string().nullable(),
      address: string().nullable(),
      exit: string().nullable(),
      referrers: array(string()),
      /** Null when the record's digests match its bytes. */
      damage: string().nullable(),
    }),
  },
  picture: {
    input: input({ id: number().int(), size: z.enum(['screenshot', 'thumbnail']) }),
    output: object({ jpeg: z.instanceof(Uint8Array) }).nullable(),
  },
  changes: {
    input: sidesSchema.extend(page),
    output: object({ total: number(), rows: array(pageChangeSchema) }),
  },
  ...changeQuerySchemas,
  compare: { input: input({ beforeId: number().int(), afterId: number().int() }), output: array(textChangeSchema) },
  previewRecipe: {
    input: input({ recipe: recipeSchema }),
    output: object({
      rows: array(extractedRowSchema),
      /** HTML and JSON pages to try selectors on. */
      pages: array(extractedRowSchema.pick({ captureId: true, url: true, timeMs: true })),
      /** The rows were sought in this many pages, out of `total`. */
      read: number(),
      total: number(),
      fill: array(fillRateSchema),
      hints: array(string()),
    }),
  },
  /** What a capture offers without any selector. */
  offerRecipes: { input: input({ id: number() }), output: array(proposalSchema) },
  /** For the first element that `selector` matches, given the recipe's `each` so far. */
  proposeForElement: {
    input: input({ id: number(), selector: string().max(100_000), each: string().optional() }),
    output: object({ field: fieldSchema, items: proposalSchema.nullable() }),
  },
  markdown: { input: input({ id: number() }), output: string() },
  previewPruning: {
    input: pruningSchema,
    output: object({ captures: number(), bytes: number(), examples: array(string()) }),
  },
  tryRules: { input: input({ target: string(), rules: rulesSchema }), output: array(ruleTrialSchema) },
  /** The decoded response to show for a URL: the capture named, or else the best one near `timeMs`. */
  replay: { input: replayQuestionSchema, output: replayAnswerSchema.nullable() },
};

export const requestSchemas = { ...commandSchemas, ...backgroundSchemas, ...querySchemas };

type Schemas = Record<string, { input: z.ZodType; output: z.ZodType }>;
export type Handlers<Table extends Schemas> = {
  [Name in keyof Table]: (
    input: z.infer<Table[Name]['input']>,
  ) => z.infer<Table[Name]['output']> | Promise<z.infer<Table[Name]['output']>>;
};

export type RequestName = keyof typeof requestSchemas;
export type Input<Name extends RequestName> = z.infer<(typeof requestSchemas)[Name]['input']>;
export type Output<Name extends RequestName> = z.infer<(typeof requestSchemas)[Name]['output']>;

export interface RawRequest {
  name: string;
  input: unknown;
}

/** Checks a request from outside against its schema, and gives it to its handler. */
export async function dispatch<Table extends Schemas>(
  table: Table,
  handlers: Handlers<Table>,
  request: RawRequest,
): Promise<unknown> {
  const schema = Object.hasOwn(table, request.name) ? table[request.name] : undefined;
  if (!schema) throw new UsageError(`There is no request named "${request.name}".`);
  const parsed = schema.input.safeParse(request.input, { reportInput: true });
  if (!parsed.success) throw new UsageError(describeBadInput(request.name, parsed.error));
  return (handlers[request.name] as (input: unknown) => unknown)(parsed.data);
}
