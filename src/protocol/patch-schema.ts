import * as z from 'zod';

/** The keys that lead to a value, such as `['targets', 'example.org', 'maxRate']`. */
const path = z.array(z.string()).min(1).max(4);
/** An item is known by its value. Its index is where it goes, or tells equal items apart. */
const items = z.array(z.strictObject({ index: z.number().int().min(0), item: z.unknown() }));

export const patchSchema = z.array(
  z.discriminatedUnion('op', [
    z.strictObject({ op: z.literal('set'), path, value: z.unknown() }),
    z.strictObject({ op: z.literal('unset'), path }),
    z.strictObject({ op: z.literal('list'), path, remove: items, add: items }),
    // An empty list or set of keys differs from none: `proxies: []` ignores the environment's proxies.
    z.strictObject({ op: z.literal('create'), path }),
    z.strictObject({ op: z.literal('unsetIfEmpty'), path }),
  ]),
);
export type Patch = z.infer<typeof patchSchema>;
