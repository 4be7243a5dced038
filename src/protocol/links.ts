// Links between archived pages, and what became of the URLs that they lead to.
import * as z from 'zod';
import { array, number, object, strictObject, string } from 'zod';
import { captureRowSchema } from './rows.ts';

export const linkResultSchema = object({
  /** `unknown`: it was not fetched, or the site would not tell a crawler. */
  state: z.enum(['ok', 'broken', 'unknown']),
  /** The HTTP status at the end of any redirects. Null where there was no answer. */
  status: number().nullable(),
  /** Why it is broken or unknown. */
  reason: string().nullable(),
  /** Each redirect in order: the status that was given, and the URL that it led to. */
  redirects: array(object({ status: number(), url: string() })),
});
export type LinkResult = z.infer<typeof linkResultSchema>;

export const LINK_KINDS = ['page', 'requisite', 'sitemap'] as const;

export const linkSchema = linkResultSchema.extend({
  /** Null only for a redirect to which no page links, such as a seed's. */
  from: string().nullable(),
  url: string(),
  /** An anchor's words, or an image's `alt`. Empty where it has none. */
  text: string(),
  kind: z.enum(LINK_KINDS),
});
export type Link = z.infer<typeof linkSchema>;

export const LINK_LISTS = ['broken', 'redirects', 'unknown', 'all'] as const;
export type LinkList = (typeof LINK_LISTS)[number];

/** All conditions must hold. Without `run`, each URL's newest capture counts. */
export const linkFilterSchema = strictObject({
  list: z.enum(LINK_LISTS).optional(),
  from: string().optional(),
  to: string().optional(),
  run: number().int().optional(),
});
export type LinkFilter = z.infer<typeof linkFilterSchema>;

const page = { offset: number().int().min(0), limit: number().int().min(1).max(1000) };
/** Each call reads a little more of the archive, until this is null. Meanwhile the last whole reading answers. */
const reading = object({ done: number(), total: number() }).nullable();

export const linkQuerySchemas = {
  /** The URLs that are linked to, the most linked first. */
  linkedUrls: {
    input: strictObject({ list: z.enum(LINK_LISTS), search: string(), run: number().int().optional(), ...page }),
    output: object({
      total: number(),
      rows: array(linkResultSchema.extend({ url: string(), links: number() })),
      counts: z.record(z.enum(LINK_LISTS), number()),
      /** Documents whose body could not be read. */
      unreadable: number(),
      reading,
    }),
  },
  /** The links into one URL, or out of it. `result` is that URL's own, and `capture` the answer at the end of its redirects. */
  links: {
    input: strictObject({ url: string(), direction: z.enum(['in', 'out']), run: number().int().optional(), ...page }),
    output: object({
      total: number(),
      rows: array(linkSchema),
      result: linkResultSchema.nullable(),
      capture: captureRowSchema.nullable(),
      reading,
    }),
  },
};

/** The redirects and the reason, in one line. */
export function describeResult({ redirects, reason }: LinkResult): string {
  const chain = redirects.map(({ status, url }) => `${status} → ${url}`).join(', ');
  return [chain, reason].filter(Boolean).join(' · ');
}
