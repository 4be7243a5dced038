import { z } from 'zod';
import { UsageError } from './errors.ts';
import { targetOverrideSchema } from './settings.ts';
import {
  captureRowSchema,
  decisionSchema,
  historyPointSchema,
  rulesSchema,
  ruleTrialSchema,
  runSummarySchema,
  snapshotSchema,
  urlRowSchema,
} from './views.ts';
import { URL_STATES, VERDICTS } from './words.ts';

const { string, number, boolean, array, strictObject: input, object } = z;
const nothing = input({});
const none = z.void();
const dir = string().min(1);
const target = string().nullable();
const page = { offset: number().int().min(0), limit: number().int().min(1).max(1000) };
/** Checked by the engine, which words each mistake for the user. */
const config = z.record(string(), z.unknown());
const headers = array(z.tuple([string(), string()]));
const seedProblems = array(object({ line: number(), text: string(), reason: string() }));

/** Requests that change something, or that only the running engine can answer. */
export const commandSchemas = {
  snapshot: { input: nothing, output: snapshotSchema },
  start: { input: input({ dir, config, demo: boolean().optional() }), output: none },
  open: { input: input({ dir }), output: none },
  close: { input: nothing, output: none },
  pause: { input: nothing, output: none },
  /** Continues a paused run, or the last run of the open collection with `config` laid over its own. */
  resume: { input: input({ config: config.optional() }), output: none },
  stop: { input: nothing, output: none },
  /** Null targets: the settings that all targets share. */
  tune: { input: input({ targets: array(string()).nullable(), override: targetOverrideSchema }), output: none },
  configure: { input: input({ config }), output: none },
  unpark: { input: input({ targets: array(string()) }), output: none },
  addUrls: { input: input({ text: string() }), output: object({ added: number(), problems: seedProblems }) },
  /** Null ids, with `retry`: every failed URL. */
  editUrls: {
    input: input({ action: z.enum(['front', 'remove', 'retry']), ids: array(number().int()).nullable() }),
    output: object({ changed: number() }),
  },
  inFlight: { input: nothing, output: array(urlRowSchema) },
  summary: { input: nothing, output: runSummarySchema },
  readSeeds: { input: input({ text: string() }), output: object({ urls: array(string()), problems: seedProblems }) },
  checkConfig: { input: input({ config }), output: none },
};

/** Requests that only read the open collection. They run on a thread of their own. */
export const querySchemas = {
  history: {
    input: input({ target, lastMs: number().positive().nullable(), maxPoints: number().int().min(2).max(2000) }),
    output: array(historyPointSchema),
  },
  decisions: { input: input({ target, limit: page.limit }), output: array(decisionSchema) },
  urls: {
    input: input({ state: z.enum(URL_STATES), target, search: string(), ...page }),
    output: object({ total: number(), rows: array(urlRowSchema) }),
  },
  traps: { input: nothing, output: runSummarySchema.shape.traps },
  robots: {
    input: input({ target: string() }),
    output: array(object({ origin: string(), status: number().nullable(), text: string() })),
  },
  captures: {
    input: input({ target, verdicts: array(z.enum(VERDICTS)), pagesOnly: boolean(), search: string(), ...page }),
    output: object({ total: number(), rows: array(captureRowSchema) }),
  },
  capture: {
    input: input({ id: number().int() }),
    output: object({
      capture: captureRowSchema,
      head: string(),
      source: string().nullable(),
      timeline: array(captureRowSchema),
    }),
  },
  tryRules: { input: input({ target: string(), rules: rulesSchema }), output: array(ruleTrialSchema) },
  /** The decoded response to show for a URL: the capture named, or else the best one near `timeMs`. */
  replay: {
    input: input({ url: string(), timeMs: number(), captureId: number().int().nullable() }),
    output: object({ capture: captureRowSchema, headers, body: z.instanceof(Uint8Array) }).nullable(),
  },
};

export const requestSchemas = { ...commandSchemas, ...querySchemas };

type Schemas = Record<string, { input: z.ZodType; output: z.ZodType }>;
export type Handlers<Table extends Schemas> = {
  [Name in keyof Table]: (
    input: z.infer<Table[Name]['input']>,
  ) => z.infer<Table[Name]['output']> | Promise<z.infer<Table[Name]['output']>>;
};

export type RequestName = keyof typeof requestSchemas;
export type QueryName = keyof typeof querySchemas;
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
  const parsed = schema.input.safeParse(request.input);
  if (!parsed.success) throw new UsageError(`Bad "${request.name}" request: ${z.prettifyError(parsed.error)}`);
  return (handlers[request.name] as (input: unknown) => unknown)(parsed.data);
}
