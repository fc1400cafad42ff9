import { z } from 'zod';
import { agentId, anyJson, label, LIMITS, usageReport } from '#protocol';
import { hashIn } from '#protocol/citations';
import { receive } from './inbox';
import { messageId, report, tool, turn, waitSeconds } from './tool';

const SLICE_BYTES = 32 * 1024;

async function slice(content: AsyncIterable<Uint8Array>, start: number, length: number): Promise<Buffer> {
  const parts: Uint8Array[] = [];
  let at = 0;
  for await (const chunk of content) {
    if (at + chunk.length > start) parts.push(chunk.subarray(Math.max(0, start - at), start + length - at));
    if ((at += chunk.length) >= start + length) break;
  }
  return Buffer.concat(parts);
}

export const mailTools = {
  receive: tool({
    description:
      'Read your inbox: tasks given to you, messages, broadcasts and notices. Mail comes again until you pass its ref in `ack`, ' +
      'so nothing is lost however long you work. Receiving a task takes it.',
    input: z.strictObject({
      ack: z
        .array(label)
        .max(LIMITS.receipts)
        .default([])
        .describe('The refs of the mail that you have read.'),
      take_task: z
        .boolean()
        .default(true)
        .describe('False while you are busy: you then get only other mail.'),
      wait_seconds: waitSeconds(45),
    }),
    run: ({ ack, take_task, wait_seconds }, bus) => receive(bus, ack, wait_seconds, take_task ? 1 : 0),
  }),

  respond: tool({
    description:
      'Answer a task that you were given: report progress (which also shows that you are alive), or give up honestly with ' +
      'failed or rejected. To complete it, use finalize_contract, unless you work without contracts.',
    input: z.strictObject({
      task_id: label,
      status: z.enum(['accepted', 'in_progress', 'completed', 'failed', 'rejected']),
      result: z.unknown().optional().describe('Any JSON: the outcome, the progress, or why not.'),
      confidence: z.number().min(0).max(1).optional(),
      turn,
    }),
    run: async (response, { call }) => report(await call('send', { type: 'task_response', ...response })),
  }),

  report_usage: tool({
    description: 'Add what you have spent since your last report to the cost of your task.',
    input: usageReport.extend({ task_id: label, id: messageId }),
    run: async ({ task_id, id, ...usage }, { call }) => {
      const answer = await call('reportUsage', { id: task_id, ...usage }, { idempotencyKey: id });
      return report(answer, answer.paused ? 'Stop work until receive gives you task.unpaused.' : undefined);
    },
  }),

  send_message: tool({
    description: 'Write to one agent or human, without giving it a task. A reply comes through receive.',
    input: z.strictObject({
      to: agentId,
      body: anyJson.describe('Text, or any JSON.'),
      in_reply_to: label.optional().describe('The ref of the message that this answers.'),
      id: messageId,
    }),
    run: async (message, { call }) => report(await call('send', { type: 'message', ...message })),
  }),

  broadcast: tool({
    description: 'Share a finding with every member of a channel.',
    input: z.strictObject({ channel: label, context: anyJson.describe('Text, or any JSON.'), id: messageId }),
    run: async (message, { call }) => report(await call('send', { type: 'context_broadcast', ...message })),
  }),

  read_artifact: tool({
    description: `Read, as text, a large result or file that a message cites by an /api/v1/artifacts/ url, ${SLICE_BYTES} bytes at a time.`,
    input: z.strictObject({ url: z.string().max(2000), offset: z.int().min(0).default(0) }),
    readOnly: true,
    run: async ({ url, offset }, bus) => {
      const { sha256, bytes, media_type, name } = await bus.call('getArtifact', { sha256: hashIn(url) });
      const read = await slice(await bus.download(sha256), offset, SLICE_BYTES + 3);
      // A slice ends on a whole character.
      let end = Math.min(read.length, SLICE_BYTES);
      while (end < read.length && ((read[end] as number) & 0xc0) === 0x80) end++;
      const next_offset = offset + end < bytes ? offset + end : null;
      return report({ name, media_type, bytes, next_offset, text: read.toString('utf8', 0, end) });
    },
  }),
};
