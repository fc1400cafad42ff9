import { z } from 'zod';
import { budget, usageReport } from './budget';
import type { Finding } from './envelope';
import {
  agentId,
  anyJson,
  assignee,
  type Assurance,
  checks,
  decision,
  filePath,
  label,
  prose,
  type Scope,
  scope,
  time,
  traceparent,
  urgency,
  type Urgency,
} from './fields';
import { LIMITS } from './limits';

/** The top level of a message takes declared fields only; the objects inside it carry the user's own too. */
const envelope = {
  id: label.optional().describe("The sender's own name for it, which makes a retry harmless."),
  from: agentId.optional(),
  timestamp: time.optional().describe("By the sender's clock. The bus carries it and relies on its own."),
  traceparent: traceparent.optional(),
};

const taskDelegation = z.strictObject({
  type: z.literal('task_delegation'),
  ...envelope,
  to: assignee.describe('An identity, or `capability:NAME` for the least loaded agent that has it.'),
  task: z.looseObject({
    id: label,
    description: prose,
    repository: label.optional(),
    success_criteria: z.array(z.string()).optional(),
    checks: checks.optional(),
    priority: urgency.optional().describe("Default: its parent's, or else medium."),
    not_before: time.optional(),
    depends_on: z
      .array(label)
      .max(LIMITS.dependencies)
      .optional()
      .describe('It waits until these tasks have completed.'),
    retries: z
      .int()
      .min(0)
      .max(LIMITS.retries)
      .optional()
      .describe('New turns to start after a `failed` response.'),
    retry_of: label.optional().describe('The closed task that this one starts again.'),
    budget: budget.optional().describe('A ceiling on this task and all below it.'),
    deadline: time.optional(),
    escalation_path: label.optional(),
    parent_task_id: label.nullable().optional(),
    scope: scope.optional(),
    scope_reviewer: agentId.optional().describe('Judges whether each sub-task stays within this one.'),
    plan_task_id: label.optional(),
    verifier: agentId.optional(),
  }),
  context: z.unknown().optional(),
});

export const instructionsRead = z
  .int()
  .min(0)
  .optional()
  .describe('How many instructions the worker has read. Completing is refused if the task has more.');

const taskResponse = z.strictObject({
  type: z.literal('task_response'),
  ...envelope,
  to: agentId.optional().describe('The delegator, who gets it whether named or not.'),
  task_id: label,
  status: z.enum(['accepted', 'in_progress', 'completed', 'failed', 'rejected']),
  result: z.unknown().optional(),
  confidence: z.number().min(0).max(1).optional(),
  turn: z.int().min(1).optional().describe('The turn that is answering; refused if a later one has begun.'),
  usage: usageReport.optional(),
  instructions_read: instructionsRead,
});

const taskCancel = z.strictObject({
  type: z.literal('task_cancel'),
  ...envelope,
  to: agentId.optional().describe('The assignee, who gets it whether named or not.'),
  task_id: label,
  reason: z.string().max(2000).optional(),
});

const contextBroadcast = z.strictObject({
  type: z.literal('context_broadcast'),
  ...envelope,
  channel: label,
  context: anyJson,
});

const change = z.looseObject({ agent: agentId.optional(), description: z.string().optional() });

const conflictArbitration = z.strictObject({
  type: z.literal('conflict_arbitration'),
  ...envelope,
  to: agentId,
  conflict: z.looseObject({
    change_a: change,
    change_b: change,
    files_in_conflict: z.array(filePath).max(1000),
    agent_analysis: z.unknown().optional(),
    deadline: time.optional().describe('When the humans are asked instead.'),
  }),
});

const conflictResolution = z.strictObject({
  type: z.literal('conflict_resolution'),
  ...envelope,
  to: agentId.optional().describe('The requester and both parties get it whether named or not.'),
  conflict_id: label,
  decision,
  rationale: prose,
});

const humanEscalation = z.strictObject({
  type: z.literal('human_escalation'),
  ...envelope,
  escalation: z.looseObject({
    reason: prose,
    question: prose,
    task_id: label.optional(),
    options: z.array(prose).max(50).optional(),
    blocking: z.boolean().optional(),
    urgency: urgency.optional(),
  }),
});

const plainMessage = z
  .strictObject({
    type: z.literal('message'),
    ...envelope,
    to: agentId.optional().describe('Required, unless `task_id` is given.'),
    task_id: label
      .optional()
      .describe('Makes it an instruction for that open task, which its assignee gets.'),
    body: anyJson,
    in_reply_to: label.optional().describe('The `ref` or `id` of the message that this answers.'),
  })
  .refine(({ to, task_id }) => (to ?? task_id) !== undefined, { path: ['to'], when: () => true });

export const message = z.discriminatedUnion('type', [
  taskDelegation,
  taskResponse,
  taskCancel,
  contextBroadcast,
  conflictArbitration,
  conflictResolution,
  humanEscalation,
  plainMessage,
]);

export type Message = z.infer<typeof message>;
export type MessageOf<Type extends Message['type']> = Extract<Message, { type: Type }>;

/** What the bus itself tells an agent. docs/messages.md lists each `event` and its facts. */
export interface Notice {
  type: 'notice';
  event: string;
  task_id?: string;
  [fact: string]: unknown;
}

export type MessageType = Message['type'] | Notice['type'];

export type DependencyResult = { task_id: string; result: unknown; omitted?: true };

/** What the bus adds to a message beside `id` and `from`. No sender can set these. */
export interface Stamps {
  /** An admin has erased it. Each of its texts reads "[erased]". */
  erased?: true;
  /** On a delegation, and on a response that a contract backs. */
  contract_id?: string;
  /** On a delegation: 1, and one more each time that it is delivered as a resume. */
  turn?: number;
  /** On a delegation: what the bus derived. */
  depth?: number;
  parent_task_id?: string;
  scope?: Scope;
  deadline?: string;
  priority?: Urgency;
  /** On a delegation with `depends_on`. Past 4 MiB of results the rest are `omitted`. */
  dependencies?: DependencyResult[];
  /** On a delegation that names none: its parent's. */
  repository?: string;
  /** On a completing response. */
  assurance?: Assurance;
  /** On a `verified` response: who passed it. */
  verified_by?: string;
  /** On a closing response: what its contract says was not checked or not done. Absent if nothing. */
  open_gaps?: Finding[];
  /** On a delegation or response whose sender set none: the trace of its task. */
  traceparent?: string;
}

export interface Delivery {
  ref: string;
  receipt: string;
  attempt: number;
  accepted_at: string;
  /** What vouches for the sender. `bus` marks the bus's own words. */
  auth: 'signature' | 'token' | 'bus';
  /** Another instance is waiting, and gets none of this sender's mail until the ack. */
  shared?: true;
  /** With `proof=1`: the exact text that was signed, in base64, and its signature. */
  proof?: { signed: string; signature: string };
}

export type Stamped<Sent = Message | Notice> = Sent & Stamps & { id: string; from: string };
export type Delivered<Sent = Message | Notice> = Stamped<Sent> & { delivery: Delivery };
