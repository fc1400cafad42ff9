import { z } from 'zod';
import { count, label } from './fields';

/** What work costs, as workers report it, and the ceilings on that. */

const MAX_USD = 1_000_000;
const MAX_TOKENS = 1e12;

export const dollars = z.number().min(0).max(MAX_USD);
const tokens = z.int().min(0).max(MAX_TOKENS);

export const budget = z.strictObject({
  usd: dollars.positive().optional(),
  tokens: count.max(MAX_TOKENS).optional().describe('Input and output together.'),
});
export type Budget = z.infer<typeof budget>;

/** What was spent since the last report. */
export const usageReport = z.strictObject({
  usd: dollars.optional(),
  input_tokens: tokens.optional(),
  output_tokens: tokens.optional(),
  model: label.optional(),
});
export type UsageReport = z.infer<typeof usageReport>;

export const usageTotal = z.object({ usd: z.number(), tokens: z.int() });
export type UsageTotal = z.infer<typeof usageTotal>;
