import { z } from 'zod';
import { agentId, commitHash as commit, count, label, next, paging, prose, time, wait } from '../fields';
import { ACTORS, type Operation, ROLES } from './operation';

export const APPROVAL_STATUSES = [
  'pending',
  'approved',
  'executed',
  'rejected',
  'revoked',
  'expired',
  'frozen',
  'cancelled',
] as const;
const status = z.enum(APPROVAL_STATUSES);
export type ApprovalStatus = z.infer<typeof status>;

const fingerprint = z.string().max(200).describe('SHA-256, in hex, of the commands as a compact JSON array.');
const command = z.string().max(16_384);

export const commandSet = z.strictObject({
  commands: z.array(command).min(1).max(50).describe('In order, one plain command each.'),
  rationale: prose.max(20_000),
  commit: commit.optional().describe('The grant then holds for this commit alone.'),
});
export type CommandSet = z.infer<typeof commandSet>;

const rejection = z.object({ approval_id: z.string(), by: agentId, at: time, reason: z.string().nullable() });
export type Rejection = z.infer<typeof rejection>;

const earlier_rejections = z
  .array(rejection)
  .optional()
  .describe('Present if a human has already rejected these commands for this contract.');

const approval = z.object({
  approval_id: z.string(),
  status: status.describe('`executed`: all ran and succeeded. `cancelled`: its contract ended first.'),
  agent: agentId,
  contract_id: z.string(),
  task_id: label.nullable(),
  commands: z.array(z.string()).describe("The bus's copy: the only text that can be reserved."),
  fingerprint,
  rationale: z.string(),
  commit: z.string().nullable(),
  earlier_rejections,
  steps: z
    .array(z.object({ reserved_at: time, settled_at: time.nullable(), exit_code: z.int().nullable() }))
    .describe('One for each command that has been reserved.'),
  approved_by: agentId.nullable(),
  approved_at: time.nullable(),
  ended_by: agentId.nullable().describe('Who rejected or revoked it.'),
  reason: z.string().nullable(),
  created_at: time,
  expires_at: time.nullable(),
  closed_at: time.nullable(),
});
export type ApprovalView = z.infer<typeof approval>;

const byId = z.strictObject({ approval_id: label });
const approvalState = z.object({ approval_id: z.string(), fingerprint, status, earlier_rejections });
const progress = approvalState.extend({
  index: z.int().describe("The command's place in the set, from 0."),
  remaining: z.int(),
});
const refusal = byId.extend({ fingerprint: fingerprint.optional(), reason: z.string().max(2000).optional() });

const requesters = { method: 'POST', service: 'contracts', roles: ACTORS } as const;
const humans = { method: 'POST', service: 'contracts', roles: ['human'], output: approvalState } as const;

export const approvalOperations = {
  requestApproval: {
    ...requesters,
    summary: 'Ask a human to sign an ordered set of commands.',
    path: '/api/v1/approvals',
    input: commandSet.extend({ contract_id: label, turn: count.optional() }),
    output: approvalState,
    status: 201,
  },
  listApprovals: {
    summary: 'Approvals: the live ones, oldest first, then the ended ones, newest first.',
    method: 'GET',
    path: '/api/v1/approvals',
    service: 'contracts',
    roles: ROLES,
    input: z.strictObject({
      status: status.optional(),
      agent: agentId.optional(),
      contract_id: label.optional(),
      task_id: label.optional(),
      ...paging,
    }),
    output: z.object({ approvals: z.array(approval), next }),
  },
  getApproval: {
    summary: 'Read an approval: its exact commands, and how far they have run.',
    method: 'GET',
    path: '/api/v1/approvals/:approval_id',
    service: 'contracts',
    roles: ROLES,
    input: byId.extend({ wait }),
    output: approval,
  },
  signApproval: {
    ...humans,
    summary: 'Approve the commands that have this fingerprint.',
    path: '/api/v1/approvals/:approval_id/approve',
    input: byId.extend({ fingerprint }),
    signed: ['approval_id', 'fingerprint'],
  },
  rejectApproval: {
    ...humans,
    summary: 'Refuse a pending set of commands.',
    path: '/api/v1/approvals/:approval_id/reject',
    input: refusal,
  },
  revokeApproval: {
    ...humans,
    summary: 'Take an approval back. No further command of it can be reserved.',
    path: '/api/v1/approvals/:approval_id/revoke',
    input: refusal,
  },
  reserveCommand: {
    ...requesters,
    summary: 'Claim the next command of your approved set, before you run it.',
    path: '/api/v1/approvals/:approval_id/reserve',
    input: byId.extend({
      command,
      commit: commit.optional().describe('What is checked out. Required if the approval names a commit.'),
      contract_id: label.optional().describe("The contract at work; refused if it is not the approval's."),
      turn: count.optional(),
    }),
    output: progress,
  },
  settleCommand: {
    ...requesters,
    summary: 'Report how the reserved command ended. It joins the evidence, and a failure freezes the set.',
    path: '/api/v1/approvals/:approval_id/settle',
    input: byId.extend({ exit_code: z.int(), output: z.string().optional() }),
    output: progress,
  },
} as const satisfies Record<string, Operation>;
