import { z } from 'zod';
import { agentId, decision, filePath, label, next, paging, prose, time, urgency, wait } from '../fields';
import { type Operation, ROLES } from './operation';

const escalation = z.object({
  id: z.string(),
  from: z.string().describe('The asker, or the agent on whose behalf the bus asks.'),
  raised_by: z.enum(['agent', 'bus']),
  status: z.enum(['open', 'answered', 'closed']).describe('`closed`: overtaken before anyone answered.'),
  reason: z.string(),
  question: z.string(),
  options: z.array(z.string()),
  urgency,
  blocking: z.boolean(),
  task_id: label.nullable(),
  escalation_path: label.nullable(),
  created_at: time,
  answer: z.string().nullable(),
  answered_by: agentId.nullable(),
  closed_at: time.nullable(),
  escalation: z.looseObject({}).describe("As it was sent, with the asker's own fields."),
});
export type EscalationView = z.infer<typeof escalation>;

const conflict = z.object({
  id: z.string(),
  from: agentId,
  resolver: agentId,
  status: z
    .enum(['open', 'resolved', 'closed'])
    .describe('`closed` is without a ruling: its requester was revoked.'),
  files_in_conflict: z.array(z.string()),
  deadline: time,
  escalation_id: z.string().nullable().describe('Set once it has gone to the humans.'),
  decision: decision.nullable(),
  resolved_by: agentId.nullable(),
  created_at: time,
  conflict: z.looseObject({}).describe('As it was sent.'),
});
export type ConflictView = z.infer<typeof conflict>;

const byId = z.strictObject({ id: label });

export const escalationOperations = {
  listEscalations: {
    summary: "The humans' queue: open questions by urgency then age, then the others, newest first.",
    method: 'GET',
    path: '/api/v1/a2a/escalations',
    service: 'policy',
    roles: ROLES,
    input: z.strictObject({
      status: z.enum(['open', 'answered', 'closed']).optional(),
      escalation_path: label.optional(),
      task_id: label.optional(),
      ...paging,
    }),
    output: z.object({ escalations: z.array(escalation), open: z.int(), next }),
  },
  getEscalation: {
    summary: 'Read an escalation, and its answer if it has one.',
    method: 'GET',
    path: '/api/v1/a2a/escalations/:id',
    service: 'policy',
    roles: ROLES,
    input: byId.extend({ wait }),
    output: escalation,
  },
  answerEscalation: {
    summary: 'Answer an escalation, once.',
    method: 'POST',
    path: '/api/v1/a2a/escalations/:id/answer',
    service: 'policy',
    roles: ['human'],
    input: byId.extend({ answer: prose }),
    output: z.object({ id: z.string(), status: z.literal('answered') }),
    keepsBody: true,
  },
  listConflicts: {
    summary: 'Open conflicts, oldest first. An agent sees those that it is a party to or resolves.',
    method: 'GET',
    path: '/api/v1/a2a/conflicts',
    service: 'policy',
    roles: ROLES,
    input: z.strictObject({ file: filePath.optional(), status: z.literal('open').optional(), ...paging }),
    output: z.object({ conflicts: z.array(conflict), next }),
  },
  getConflict: {
    summary: 'Read a conflict, and its ruling if it has one.',
    method: 'GET',
    path: '/api/v1/a2a/conflicts/:id',
    service: 'policy',
    roles: ROLES,
    input: byId,
    output: conflict,
  },
} as const satisfies Record<string, Operation>;
