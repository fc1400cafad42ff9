import { z } from 'zod';
import { usageReport } from '../budget';
import { instructionsRead } from '../messages';
import {
  AGENT_STATES,
  byList,
  CLOSING_STATES,
  type Envelope,
  type EnvelopePatch,
  EVIDENCE_LISTS,
  WORK_PHASES,
} from '../envelope';
import {
  agentId,
  anyJson,
  assurance,
  checkCommand,
  commitHash,
  count,
  label,
  MAX_CHECKS,
  next,
  paging,
  prose,
  scope,
  time,
} from '../fields';
import { isJsonObject } from '../json';
import { ACTORS, type Operation, ROLES } from './operation';

const state = z.enum(AGENT_STATES);

const status = z
  .enum(['open', 'waiting', 'closed'])
  .describe('`waiting`: finalized, for someone to answer. `closed`: COMPLETE, or its task has ended.');

/** Passed on untouched, so that the service can name every problem with its own codes. */
const patch = z.unknown().refine(isJsonObject, 'must be an object').meta({
  type: 'object',
  description: 'A part of the envelope. Evidence lists gain what is new.',
}) as z.ZodType<EnvelopePatch, EnvelopePatch>;

const contractProgress = z.object({
  contract_id: z.string(),
  status,
  state: state.describe('IN_PROGRESS until it is finalized, whatever the envelope says.'),
  phase: z.enum(WORK_PHASES).nullable(),
  counts: z.object(byList(() => z.int())),
  turn: count,
});
export type ContractProgress = z.infer<typeof contractProgress>;

const summary = contractProgress.extend({
  agent: agentId.describe('Its owner, who alone writes it.'),
  delegator: agentId.nullable(),
  task_id: label.nullable(),
  parent_task_id: label.nullable(),
  root_task_id: label.nullable(),
  task_status: z
    .enum(['completed', 'failed', 'rejected', 'cancelled'])
    .nullable()
    .describe('Null while open.'),
  plan_task_id: label.nullable(),
  verifier: agentId.nullable().describe('The one that its task names.'),
  verified_by: agentId.nullable().describe('Who passed it.'),
  close: count.nullable().describe('The number of the finalize in force, from 1. A verdict names it.'),
  commit: z.string().nullable().describe('The commit that the finalize in force hands in.'),
  adopted: z.boolean().describe('Whether its owner has written to it.'),
  next_action: z.string().describe('Shortened to 200 characters.'),
  approval_id: z.string().nullable().describe('The approval that it waits for.'),
  escalation_id: z.string().nullable().describe("Its open question in the humans' queue."),
  assurance: assurance.nullable().describe('Null unless COMPLETE.'),
  cut_reason: z.literal('reaped').nullable().describe('Set from a cut until the next write.'),
  degraded: z.boolean().describe('The gate let this turn end without a finalize.'),
  bytes: z.int().describe('All that has been written, which the size limit counts.'),
  created_at: time,
  last_activity_at: time,
  closed_at: time.nullable(),
});
export type ContractSummary = z.infer<typeof summary>;

const timelineEntry = z.object({
  at: time,
  event: z
    .string()
    .describe(
      '`phase`, `finding`, `field`, `finalized`, `resumed`, `verified`, `escalated`, `cut`, `gate` or `approval`.',
    ),
  field: z.string().optional(),
  index: z.int().optional().describe("A finding's place in its list."),
  observed: z.literal(true).optional().describe('A program saw this finding happen.'),
  by: z.string().optional(),
  summary: z.string().optional().describe('The phase, state or outcome, or the start of the finding.'),
});
export type TimelineEntry = z.infer<typeof timelineEntry>;

export const checkRun = z.strictObject({
  command: checkCommand,
  exit_code: z.int(),
  output: z.string().optional(),
});
export type CheckRun = z.infer<typeof checkRun>;

const close = z.object({
  state: z.enum(CLOSING_STATES),
  at: time,
  turn: count,
  next_action: z.string(),
  outcome: z
    .object({
      cause: z.string().describe('`answered`, `withdrawn`, `verification.passed`, `approval.rejected`, ….'),
      by: z.string(),
      at: time,
      answer: z.string().optional(),
      key: z.string().optional().describe("A digest of the answer's `Idempotency-Key`."),
      evidence: z.unknown().optional().describe("A verifier's own."),
      commit: z.string().optional().describe('The commit that the verifier checked.'),
      checks: z.array(checkRun).optional().describe('What the verifier ran.'),
    })
    .optional(),
});
export type Close = z.infer<typeof close>;

const contract = summary.extend({
  envelope: z.looseObject({}) as unknown as z.ZodType<Envelope>,
  goal: z.string().nullable(),
  success_criteria: z.array(z.string()),
  checks: z.array(z.string()).describe("Its task's."),
  checks_due: z.array(z.string()).describe('Those that have no passing run on the work as it is now.'),
  observed: z
    .partialRecord(z.enum(EVIDENCE_LISTS), z.array(z.int()))
    .describe('By evidence list: the places of the findings that a program observed. The rest are claims.'),
  scope,
  session_id: z.string().nullable(),
  result: z.unknown().describe('What its last finalize carried, while that stands.'),
  approvals: z.array(z.string()),
  history: z.array(close).describe('Each finalize, and what ended its wait.'),
  timeline: z
    .array(timelineEntry)
    .describe('Oldest first: the last 1000, or those before `timeline_before`.'),
  timeline_start: z.int().describe('How many moments come before these. Pass it as `timeline_before`.'),
});
export type ContractView = z.infer<typeof contract>;

const byId = z.strictObject({ contract_id: label });
const write = byId.extend({
  turn: count.optional().describe('The turn that is writing; refused if a later one has begun.'),
});
const recording = write.extend({
  observed: z
    .boolean()
    .optional()
    .describe("A program saw these findings happen. Never set it for a model's own account."),
  commit: commitHash.optional().describe('What was checked out when the commands in this write ran.'),
});
const fieldWrite = recording.extend({
  field: z.string().min(1).max(500).describe('A dotted path, such as `evidence_report.key_outputs`.'),
  value: anyJson,
});
const bindings = {
  plan_task_id: label.optional().describe('Adds the need for a verifier. A binding is never shed.'),
  session_id: label.optional().describe("Kept unless the contract has one, such as its task's."),
};
const finalize = write.extend({
  patch: patch.optional(),
  result: z.unknown().optional().describe("Makes this the task's response too."),
  confidence: z.number().min(0).max(1).optional(),
  usage: usageReport.optional().describe("A last report of its task's cost."),
  instructions_read: instructionsRead,
  ...bindings,
});
const written = contractProgress.extend({ duplicate: z.boolean() });
const closed = summary.extend({ duplicate: z.boolean() });

const ownersWrite = { method: 'POST', service: 'contracts', roles: ACTORS } as const;

export const contractOperations = {
  initContract: {
    ...ownersWrite,
    summary: 'Start a draft for a turn that came with none. For a task, it returns the contract that exists.',
    path: '/api/v1/contracts',
    input: z.strictObject({
      contract_id: label.optional(),
      task_id: label.nullable().optional().describe('Default: your one open task, if so. Null: a new draft.'),
      ...bindings,
    }),
    output: summary.extend({ created: z.boolean(), envelope: contract.shape.envelope }),
    status: 201,
  },
  listContracts: {
    summary:
      'Contracts at a glance: those of open work, then the ended ones that hold anything. Newest first.',
    method: 'GET',
    path: '/api/v1/contracts',
    service: 'contracts',
    roles: ROLES,
    input: z.strictObject({
      status: z
        .enum([...status.options, 'active'])
        .optional()
        .describe('`active` is open or waiting.'),
      state: state.optional(),
      cut: z.boolean().optional(),
      agent: agentId.optional(),
      verifier: agentId.optional(),
      task_id: label.optional(),
      tree: label.optional().describe('A task: its contract and those of all below it.'),
      ...paging,
    }),
    output: z.object({ contracts: z.array(summary), next }),
  },
  getContract: {
    summary: 'Read a contract: its envelope, goal, closes and timeline.',
    method: 'GET',
    path: '/api/v1/contracts/:contract_id',
    service: 'contracts',
    roles: ROLES,
    input: byId.extend({ timeline_before: z.int().min(0).optional() }),
    output: contract,
  },
  setContractField: {
    ...ownersWrite,
    summary: 'Set one field of your contract. An evidence list only gains what is new.',
    path: '/api/v1/contracts/:contract_id/set',
    input: fieldWrite,
    output: written,
  },
  addContractEntry: {
    ...ownersWrite,
    summary: 'Add one entry to a list of your contract.',
    path: '/api/v1/contracts/:contract_id/add',
    input: fieldWrite,
    output: written,
  },
  fillContract: {
    ...ownersWrite,
    summary: 'Merge a patch into your contract. It erases no evidence.',
    path: '/api/v1/contracts/:contract_id/fill',
    input: recording.extend({ patch }),
    output: written,
  },
  finalizeContract: {
    ...ownersWrite,
    summary: 'Close the turn in the state that the envelope declares. Repeating it is harmless.',
    path: '/api/v1/contracts/:contract_id/finalize',
    input: finalize,
    output: closed,
    signed: ['contract_id'],
  },
  validateContract: {
    ...ownersWrite,
    summary: 'A dry finalize: it is refused in the same way, and changes nothing.',
    path: '/api/v1/contracts/:contract_id/validate',
    input: finalize,
    output: z.object({ contract_id: z.string(), valid: z.literal(true), state }),
    reads: true,
  },
  gateContract: {
    ...ownersWrite,
    summary: 'Ask whether your turn may end. The third refusal lets it, marked degraded.',
    path: '/api/v1/contracts/:contract_id/gate',
    input: byId,
    output: z.object({
      contract_id: z.string(),
      allowed: z.boolean(),
      degraded: z.boolean(),
      rejections: z.int(),
      repairs: z.array(z.object({ code: z.string(), field: z.string(), message: z.string() })),
    }),
  },
  answerContract: {
    summary:
      'As its delegator or a human, answer a contract that needs input or is blocked. Its turn resumes.',
    method: 'POST',
    path: '/api/v1/contracts/:contract_id/answer',
    service: 'contracts',
    roles: ACTORS,
    input: byId.extend({
      answer: prose.max(20_000),
      close: count
        .optional()
        .describe('The `close` of the question that you read. Refused if it has asked another since.'),
    }),
    output: closed,
  },
  verifyContract: {
    summary: "Give a verdict on someone else's work, with your own evidence. A pass completes its task.",
    method: 'POST',
    path: '/api/v1/contracts/:contract_id/verify',
    service: 'contracts',
    roles: ACTORS,
    input: byId.extend({
      result: z
        .string()
        .trim()
        .toLowerCase()
        .pipe(z.enum(['pass', 'fail']))
        .describe('`pass` or `fail`.'),
      evidence: z
        .unknown()
        .optional()
        .describe('What you checked and saw: text, a list or an object. Required without `checks`.'),
      commit: commitHash
        .optional()
        .describe('The commit that you checked. Refused if another was handed in.'),
      checks: z.array(checkRun).max(MAX_CHECKS).optional().describe('The commands that you ran yourself.'),
      close: count.describe(
        'What you judged: the `close` of the notice, or of the contract as you read it. Refused if outdated.',
      ),
    }),
    output: closed,
    signed: ['contract_id'],
  },
} as const satisfies Record<string, Operation>;
