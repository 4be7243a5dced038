import { z } from 'zod';

const text = z.string().min(1).max(2000);

/** A user's test of what a real page of one target looks like. Applies to HTML pages answered with 2xx. */
export const validationRuleSchema = z.strictObject({
  type: z
    .enum(['require-text', 'forbid-text', 'require-selector', 'forbid-selector', 'min-bytes', 'accept-text'])
    .describe('What to test. A page holding an accept-text is fine, whatever else would flag it.'),
  value: z.union([text, z.number().int().positive()]).describe('The text, CSS selector or size in bytes.'),
  urlContains: text.optional().describe('Test only the pages whose URL holds this text.'),
});
export type ValidationRule = z.infer<typeof validationRuleSchema>;

export const rulesSchema = z.array(validationRuleSchema);
