import * as z from 'zod';
import { array, number, object, string } from 'zod';
import { verdictCountsSchema } from './rows.ts';
import { proxySchema } from './settings-schema.ts';

/** The direct connection or one proxy, with its figures for the run. */
export const exitViewSchema = object({
  label: string(),
  country: string().nullable(),
  /** Scheme, host and port, never credentials. Empty for the direct connection. */
  address: string(),
  /** `removed`: the settings no longer name it, but its requests are part of the run. */
  state: z.enum(['untried', 'healthy', 'resting', 'removed']),
  stateText: string(),
  untilMs: number().nullable(),
  latencyMs: number().nullable(),
  inFlight: number(),
  verdicts: verdictCountsSchema,
  /** Failures of the proxy itself, which cost no URL an attempt. */
  failures: number(),
  /** Sent and received. */
  bytes: number(),
  /** Null when it has no price. */
  cost: number().nullable(),
  /** Targets that have blocked this exit alone, and that it is resting for. */
  restingFor: array(object({ target: string(), untilMs: number() })),
});
export type ExitView = z.infer<typeof exitViewSchema>;

export const proxyListSchema = object({
  proxies: array(proxySchema),
  problems: array(object({ line: number(), reason: string() })),
});
export type ProxyList = z.infer<typeof proxyListSchema>;
