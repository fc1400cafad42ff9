import { z } from 'zod';
import { agentId, count, label, next, paging, time } from '../fields';
import { LIMITS } from '../limits';
import { type Delivered, message, type Stamped } from '../messages';
import { ACTORS, type Operation, ROLES } from './operation';
import { teamName } from './team-names';

const asSent = z.looseObject({ type: z.string(), id: label, from: z.string() });
const stamped = asSent as unknown as z.ZodType<Stamped>;

const delivered = asSent.extend({
  contract_id: z.string().optional(),
  turn: count.optional(),
  delivery: z.object({
    ref: z.string(),
    receipt: z.string(),
    attempt: count,
    accepted_at: time,
    auth: z.enum(['signature', 'token', 'bus']),
    shared: z.literal(true).optional(),
    proof: z.object({ signed: z.string(), signature: z.string() }).optional(),
  }),
}) as unknown as z.ZodType<Delivered>;

/** A message as it stands in a history. */
export const pastMessage = asSent.extend({
  ref: z.string(),
  accepted_at: time,
}) as unknown as z.ZodType<PastMessage>;
export type PastMessage = Stamped & { ref: string; accepted_at: string };

const mailStatus = z.enum(['queued', 'delivered', 'acked', 'dead_lettered', 'expired', 'withdrawn']);
export type MailStatus = z.infer<typeof mailStatus>;

const receipts = z.strictObject({ receipts: z.array(z.string().max(300)).max(LIMITS.receipts) });
const stale = z
  .array(z.string())
  .describe('Receipts whose lease had ended. If all had, the answer is LEASE_LOST.');
const deadLetter = z.strictObject({
  ref: label,
  agent: agentId.optional().describe('Whose copy. Default: every copy that the caller may act on.'),
});
const channelTeam = teamName
  .optional()
  .describe('For a caller with no team: whose channel of that name is meant.');
const membership = z.strictObject({ name: label, agent: agentId });
const member = z.object({ channel: label, agent: agentId, member: z.boolean() });

export const mailOperations = {
  send: {
    summary: 'Send a message. It is on disk when the answer comes.',
    method: 'POST',
    path: '/api/v1/a2a/send',
    service: 'policy',
    roles: ACTORS,
    input: message,
    output: z.object({
      id: label,
      ref: z.string().describe("The bus's unique name for the message."),
      duplicate: z.boolean(),
      to: agentId.optional().describe('For a delegation by capability: who got it.'),
      parent_task_id: label.optional().describe('For a delegation: the task that it went under, if any.'),
      warnings: z.array(z.string()).optional(),
    }),
    status: 202,
    signed: ['id', 'from'],
  },
  receive: {
    summary: 'Take messages: first those that this instance still holds unacked, then new ones.',
    method: 'GET',
    path: '/api/v1/a2a/messages',
    service: 'router',
    roles: ROLES,
    input: z.strictObject({
      max: count.max(LIMITS.receipts).default(100),
      max_tasks: z
        .int()
        .min(0)
        .max(LIMITS.receipts)
        .optional()
        .describe(
          'How many more tasks this instance can start now. With it, instances share tasks as a pool.',
        ),
      repeat_tasks: z
        .boolean()
        .optional()
        .describe('Claimed tasks that are not acked come again, and count against `max_tasks`.'),
      untimed: z
        .boolean()
        .optional()
        .describe("What this claims has no ack timeout. The task's idle limit alone takes it back."),
      wait: z.number().min(0).max(LIMITS.waitSeconds).default(0).describe('Seconds to wait for the first.'),
      instance: label.default('default').describe('Which running copy of the agent this is.'),
      proof: z.union([z.boolean(), z.literal([0, 1])]).default(false),
    }),
    output: z.object({ messages: z.array(delivered) }),
  },
  ack: {
    summary: 'Confirm that messages are handled.',
    method: 'POST',
    path: '/api/v1/a2a/ack',
    service: 'router',
    roles: ROLES,
    input: receipts,
    output: z.object({ acked: z.int(), stale }),
  },
  nack: {
    summary: "Give messages back, with the same sender's later ones, to be delivered again.",
    method: 'POST',
    path: '/api/v1/a2a/nack',
    service: 'router',
    roles: ROLES,
    input: receipts.extend({
      delay_ms: z.int().min(0).max(3_600_000).optional().describe('Default: a back-off that grows.'),
      unhandled: z.boolean().optional().describe('They were never tried, so this costs no attempt.'),
    }),
    output: z.object({ nacked: z.int(), stale }),
  },
  extend: {
    summary: 'Start the ack timeout of held messages anew.',
    method: 'POST',
    path: '/api/v1/a2a/extend',
    service: 'router',
    roles: ROLES,
    input: receipts,
    output: z.object({ extended: z.int(), stale }),
  },
  getMessage: {
    summary: 'A message and where it stands.',
    method: 'GET',
    path: '/api/v1/a2a/messages/:ref',
    service: 'router',
    roles: ROLES,
    input: z.strictObject({ ref: label }),
    output: z.object({
      ref: z.string(),
      status: mailStatus.describe('Of the recipient who is least far along.'),
      accepted_at: time,
      recipients: z.array(z.object({ agent: agentId, status: mailStatus })),
      message: stamped,
    }),
  },
  listDeadLetters: {
    summary:
      'Messages that used up their attempts, oldest first: all, or those that an agent sent or was sent.',
    method: 'GET',
    path: '/api/v1/a2a/dead-letters',
    service: 'router',
    roles: ROLES,
    input: z.strictObject({ agent: agentId.optional(), ...paging }),
    output: z.object({
      dead_letters: z.array(
        z.object({
          ref: z.string(),
          id: label,
          from: z.string(),
          to: agentId,
          attempts: count,
          dead_lettered_at: time,
          message: stamped,
        }),
      ),
      total: z.int(),
      next,
    }),
  },
  replayDeadLetter: {
    summary: "Queue a dead letter or an expired message again, behind its sender's other mail.",
    method: 'POST',
    path: '/api/v1/a2a/dead-letters/:ref/replay',
    service: 'router',
    roles: ACTORS,
    input: deadLetter,
    output: z.object({ ref: z.string(), replayed: z.array(agentId) }),
  },
  discardDeadLetter: {
    summary: 'Take a dead letter off the list. It stays in the log.',
    method: 'DELETE',
    path: '/api/v1/a2a/dead-letters/:ref',
    service: 'router',
    roles: ACTORS,
    input: deadLetter,
    output: z.object({ ref: z.string(), discarded: z.array(agentId) }),
  },
  joinChannel: {
    summary:
      'Join a channel, or add a member: as an admin or a human, or to a private channel that you are in.',
    method: 'PUT',
    path: '/api/v1/a2a/channels/:name/members/:agent',
    service: 'policy',
    roles: ACTORS,
    input: membership.extend({
      team: channelTeam,
      private: z.literal(true).optional().describe('From now on, only those who are invited can join.'),
    }),
    output: member,
  },
  leaveChannel: {
    summary: 'Leave a channel, or as an admin or a human remove a member.',
    method: 'DELETE',
    path: '/api/v1/a2a/channels/:name/members/:agent',
    service: 'policy',
    roles: ACTORS,
    input: membership,
    output: member,
  },
  listChannels: {
    summary: 'The channels that have members, in order of name.',
    method: 'GET',
    path: '/api/v1/a2a/channels',
    service: 'policy',
    roles: ROLES,
    input: z.strictObject(paging),
    output: z.object({
      channels: z.array(
        z.object({
          name: label,
          members: z.int(),
          team: teamName.optional(),
          private: z.literal(true).optional(),
        }),
      ),
      next,
    }),
  },
  listChannelMessages: {
    summary: "A channel's broadcasts, oldest first, for its members.",
    method: 'GET',
    path: '/api/v1/a2a/channels/:name/messages',
    service: 'policy',
    roles: ROLES,
    input: z.strictObject({ name: label, team: channelTeam, ...paging }),
    output: z.object({ messages: z.array(pastMessage), next }),
  },
} as const satisfies Record<string, Operation>;
