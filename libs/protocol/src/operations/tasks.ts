import { z } from 'zod';
import { budget, usageTotal } from '../budget';
import { budgetLeft } from './budgets';
import { agentId, assurance, count, label, next, paging, prose, scope, time, urgency, wait } from '../fields';
import { pastMessage } from './mail';
import { ACTORS, type Operation, ROLES } from './operation';

const OPEN = ['pending', 'in_progress', 'waiting'] as const;
const CLOSED = ['completed', 'failed', 'rejected', 'cancelled'] as const;
const status = z.enum([...OPEN, ...CLOSED]);
export type TaskStatus = z.infer<typeof status>;
export type ClosedStatus = (typeof CLOSED)[number];

const summary = z.object({
  id: label,
  ref: z.string().describe("Its delegation's."),
  from: agentId,
  to: agentId,
  description: z.string().describe('Shortened to 500 characters in a list or a tree.'),
  status,
  waiting_for: z
    .array(z.string())
    .describe(
      'Why it is `waiting`: `scope_review`, `dependency:ID`, `not_before`, `retry`, `pause`, `budget`, `dead_letter`, a contract state or escalation ids.',
    ),
  depth: z.int().describe('The levels of delegation used down to it. A human uses none.'),
  parent_task_id: label.nullable(),
  root_task_id: label,
  open_children: z.int(),
  turn: count,
  priority: urgency,
  not_before: time.nullable().describe('The earliest start of its turn, after a back-off too.'),
  usage: usageTotal.describe('As workers reported it, summed over the task and all below it.'),
  budget: budget.nullable().describe('Its own ceiling, as last raised.'),
  contract_id: z.string(),
  assurance: assurance.nullable().describe('Null unless completed.'),
  verified_by: agentId.nullable().describe('Who passed it, who need not be its `verifier`.'),
  deadline: time.nullable(),
  overdue: z.boolean(),
  created_at: time,
  updated_at: time,
  closed_at: time.nullable(),
});
export type TaskSummary = z.infer<typeof summary>;

const task = summary.extend({
  children: z.array(label),
  scope,
  repository: label.nullable(),
  success_criteria: z.array(z.string()),
  checks: z.array(z.string()),
  escalation_path: label.nullable(),
  scope_reviewer: agentId.nullable(),
  plan_task_id: label.nullable(),
  verifier: agentId.nullable(),
  depends_on: z.array(label),
  retries: z.int(),
  retries_left: z.int(),
  retry_of: label.nullable(),
  budget_left: budgetLeft,
  instructions: z
    .array(z.object({ ref: z.string(), from: agentId, body: z.unknown(), sent_at: time }))
    .describe('While it is open: all that it was sent, oldest first.'),
  progress: z.unknown().describe('The latest `in_progress` result.'),
  context: z.unknown(),
  result: z.unknown(),
  open_gaps: z
    .array(z.union([z.string(), z.record(z.string(), z.unknown())]))
    .describe('Once closed: what its contract says was not checked or not done.'),
  dispute: z.object({ by: agentId, at: time, reason: z.string().nullable() }).nullable(),
  confidence: z.number().nullable(),
  reason: z.string().nullable().describe('Why it closed, where its assignee did not close it.'),
});
export type TaskView = z.infer<typeof task>;

const byId = z.strictObject({ id: label });

export const taskOperations = {
  getTask: {
    summary: 'Read a task.',
    method: 'GET',
    path: '/api/v1/a2a/tasks/:id',
    service: 'policy',
    roles: ROLES,
    input: byId.extend({
      wait,
      until: z
        .enum(['closed', 'actionable'])
        .optional()
        .describe('With `actionable`, the wait also ends when the task needs your answer or your verdict.'),
    }),
    output: task,
  },
  listTasks: {
    summary:
      'List or search tasks, newest first. Closed ones sort by when they closed. An agent sees those that it delegated or was given.',
    method: 'GET',
    path: '/api/v1/a2a/tasks',
    service: 'policy',
    roles: ROLES,
    input: z.strictObject({
      status: z.enum([...OPEN, ...CLOSED, 'open', 'closed']).optional(),
      from: agentId.optional(),
      to: agentId.optional(),
      parent_task_id: label.optional(),
      context_id: label.optional().describe('An A2A `contextId`, or the id of a root task for its tree.'),
      roots: z.boolean().optional().describe('Only tasks that have no parent.'),
      overdue: z.boolean().optional().describe('Only open tasks past their deadline.'),
      search: z.string().max(500).optional().describe('Words that must all be in its description or result.'),
      since: time.optional().describe('At or after, by the time that the list is sorted by.'),
      until: time.optional().describe('At or before.'),
      count: z.boolean().optional().describe('Also answer `total`. It needs a `status`.'),
      ...paging,
    }),
    output: z.object({
      tasks: z.array(summary),
      next,
      total: z.int().optional().describe('How many tasks match, on all pages.'),
    }),
  },
  getTaskTree: {
    summary: 'A task and all below it, each parent before its children.',
    method: 'GET',
    path: '/api/v1/a2a/tasks/:id/tree',
    service: 'policy',
    roles: ROLES,
    input: byId,
    output: z.object({ tasks: z.array(summary), truncated: z.boolean() }),
  },
  listTaskMessages: {
    summary: 'The messages about a task, oldest first.',
    method: 'GET',
    path: '/api/v1/a2a/tasks/:id/messages',
    service: 'policy',
    roles: ROLES,
    input: byId.extend(paging),
    output: z.object({ messages: z.array(pastMessage), next }),
  },
  listDependencies: {
    summary: "A task's dependencies, with the results of those that have completed.",
    method: 'GET',
    path: '/api/v1/a2a/tasks/:id/dependencies',
    service: 'policy',
    roles: ROLES,
    input: byId.extend(paging),
    output: z.object({
      dependencies: z.array(z.object({ task_id: label, status, result: z.unknown() })),
      next,
    }),
  },
  cancelTasks: {
    summary: 'Cancel every open task that an agent delegated or was given, or every open tree on the bus.',
    method: 'POST',
    path: '/api/v1/a2a/tasks/cancel',
    service: 'policy',
    roles: ['human', 'admin'],
    input: z.strictObject({
      agent: agentId.optional(),
      all: z.literal(true).optional(),
      reason: z.string().max(2000).optional(),
    }),
    output: z.object({
      cancelled: z.int().describe('How many were chosen. They close, with all below them, straight after.'),
    }),
    keepsBody: true,
  },
  heartbeat: {
    summary: 'Say that work on a task goes on.',
    method: 'POST',
    path: '/api/v1/a2a/tasks/:id/heartbeat',
    service: 'policy',
    roles: ACTORS,
    input: byId.extend({ turn: count.optional() }),
    output: z.object({ id: label, turn: count, idle_ms: count }),
  },
  disputeTask: {
    summary: "As a delegator or a human, say that a completed task's unverified result is wrong.",
    method: 'POST',
    path: '/api/v1/a2a/tasks/:id/dispute',
    service: 'policy',
    roles: ACTORS,
    input: byId.extend({ reason: prose.max(2000) }),
    output: z.object({ id: label, duplicate: z.boolean() }),
    keepsBody: true,
  },
  reviewScope: {
    summary:
      "As its scope reviewer or a human, say whether a waiting sub-task stays within its parent's goal.",
    method: 'POST',
    path: '/api/v1/a2a/tasks/:id/review',
    service: 'policy',
    roles: ACTORS,
    input: byId.extend({ verdict: z.enum(['approve', 'reject']), reason: z.string().max(2000).optional() }),
    output: z.object({ id: label, verdict: z.enum(['approve', 'reject']) }),
    keepsBody: true,
  },
} as const satisfies Record<string, Operation>;
