import { z } from 'zod';
import { agentId, anyJson, decision, filePath, label, prose, RemitError } from '#protocol';
import { messageId, report, tool } from './tool';

/** Channels and conflicts. */

const BROADCASTS_SHOWN = 20;

const change = z.looseObject({ agent: agentId.optional(), description: z.string().optional() });

export const teamTools = {
  broadcast: tool({
    description: "Share a finding with a channel's members.",
    input: z.strictObject({ channel: label, context: anyJson, id: messageId }),
    run: async (message, { call }) => report(await call('send', { type: 'context_broadcast', ...message })),
  }),

  channel: tool({
    description: 'List channels, join or leave one, or read its broadcasts.',
    input: z.strictObject({
      action: z.enum(['list', 'join', 'leave', 'read']),
      name: label.optional(),
      after: label.optional(),
    }),
    run: async ({ action, name, after }, { call }) => {
      const { id: agent, channels: joined } = (await call('whoami', {})).agent;
      if (action === 'list') return report({ joined, ...(await call('listChannels', { after })) });
      if (!name) throw new RemitError('INVALID_REQUEST', `Give the name of the channel to ${action}.`);
      if (action !== 'read')
        return report(await call(action === 'join' ? 'joinChannel' : 'leaveChannel', { name, agent }));
      const page = await call('listChannelMessages', { name, after, limit: BROADCASTS_SHOWN });
      return report(page, undefined, ...page.messages.map(({ ref }) => ({ ref })));
    },
  }),

  raise_conflict: tool({
    description: 'Ask `to` to rule between two changes.',
    input: z.strictObject({ to: agentId, files: z.array(filePath), change_a: change, change_b: change }),
    run: async ({ to, files, ...changes }, { call }) => {
      const conflict = { ...changes, files_in_conflict: files };
      const { ref, ...sent } = await call('send', { type: 'conflict_arbitration', to, conflict });
      return report({ conflict_id: ref, ...sent }, 'The ruling comes through receive.');
    },
  }),

  resolve_conflict: tool({
    description: 'Rule on a conflict that you received, by its ref.',
    input: z.strictObject({ conflict_id: label, decision, rationale: prose }),
    run: async (ruling, { call }) => report(await call('send', { type: 'conflict_resolution', ...ruling })),
  }),
};
