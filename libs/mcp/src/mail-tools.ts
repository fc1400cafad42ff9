import { z } from 'zod';
import { agentId, anyJson, label, LIMITS, usageReport } from '#protocol';
import { receive } from './inbox';
import { messageId, report, tool, turn, waitSeconds } from './tool';

export const mailTools = {
  receive: tool({
    description: 'Read your mail and take a task. Mail comes again until you pass its ref in `ack`.',
    input: z.strictObject({
      ack: z.array(label).max(LIMITS.receipts).default([]),
      take_task: z.boolean().default(true).describe('False while you are busy.'),
      session: z.string().max(100).optional().describe('Only if you were given one.'),
      wait_seconds: waitSeconds(45),
    }),
    run: ({ ack, take_task, session, wait_seconds }, bus) =>
      receive(bus, { ack, session, seconds: wait_seconds, max_tasks: take_task ? 1 : 0 }),
  }),

  respond: tool({
    description: 'Report progress, or give up. Complete with finalize_contract.',
    input: z.strictObject({
      task_id: label,
      status: z.enum(['accepted', 'in_progress', 'completed', 'failed', 'rejected']),
      result: z.unknown().optional(),
      confidence: z.number().min(0).max(1).optional(),
      turn,
    }),
    run: async (response, { call }) => report(await call('send', { type: 'task_response', ...response })),
  }),

  report_usage: tool({
    description: 'Add what you spent since your last report.',
    input: usageReport.extend({ task_id: label, id: messageId }),
    run: async ({ task_id, id, ...usage }, { call }) => {
      const answer = await call('reportUsage', { id: task_id, ...usage }, { idempotencyKey: id });
      return report(answer, answer.paused ? 'Stop work until receive gives you task.unpaused.' : undefined);
    },
  }),

  send_message: tool({
    description: 'Write to one agent or human.',
    input: z.strictObject({
      to: agentId,
      body: anyJson,
      in_reply_to: label.optional(),
      id: messageId,
    }),
    run: async (message, { call }) => report(await call('send', { type: 'message', ...message })),
  }),
};
