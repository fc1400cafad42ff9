import { z } from 'zod';
import { agentId, label, time } from '../fields';
import { type Operation, OVERSEERS } from './operation';

/** What every view shows in place of a text that was erased. */
export const ERASED = '[erased]';

const erasure = z.object({
  id: z.string(),
  status: z.enum(['in_progress', 'completed']),
  task_id: label.nullable(),
  ref: label.nullable(),
  record: z.int().nullable(),
  by: agentId,
  reason: z.string(),
  requested_at: time,
  completed_at: time.nullable(),
  bodies: z.int().describe('How many texts it erased, counting the copies that the bus had made.'),
  artifacts: z.int().describe('How many artifacts it deleted, because nothing else cited them.'),
});
export type ErasureView = z.infer<typeof erasure>;

export const erasureOperations = {
  erase: {
    summary:
      'Erase the text of a message, a record, or a task and all below it. It answers once the text is gone.',
    method: 'POST',
    path: '/api/v1/erasures',
    service: 'gateway',
    roles: ['admin'],
    input: z.strictObject({
      task_id: label.optional().describe('A task that is still open is cancelled first.'),
      ref: label.optional().describe("A message's `ref`. Give one of the three targets."),
      record: z
        .int()
        .min(0)
        .optional()
        .describe('The audit `index` of a pause, a resume, a bulk cancel or a refusal.'),
      reason: z
        .string()
        .trim()
        .min(1)
        .max(1000)
        .describe('It stays on record, so do not quote the text in it.'),
    }),
    output: erasure,
  },
  getErasure: {
    summary: 'Who erased what and why, and whether it is done.',
    method: 'GET',
    path: '/api/v1/erasures/:id',
    service: 'policy',
    roles: OVERSEERS,
    input: z.strictObject({ id: label }),
    output: erasure,
  },
} as const satisfies Record<string, Operation>;
