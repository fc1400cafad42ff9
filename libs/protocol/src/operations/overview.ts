import { z } from 'zod';
import { agentId, count, label, next, paging, time } from '../fields';
import { contractOperations } from './contracts';
import { type Operation, OVERSEERS, ROLES } from './operation';
import { taskOperations } from './tasks';

export const TOPICS = [
  'agents',
  'messages',
  'tasks',
  'escalations',
  'contracts',
  'verifications',
  'approvals',
  'dead_letters',
  'pauses',
  'audit',
] as const;
/** A part of the bus's state that changes as one. */
export type Topic = (typeof TOPICS)[number];

const since = time.describe('The counts are complete from this time on.');
const party = z.string().describe('An identity, `_bus`, `_humans` for their queue, or `#` and a channel.');

const trafficItem = z.object({
  position: z.number().describe('Its place in the log.'),
  at: time,
  kind: z.string().describe('The type of the message, or `refusal`.'),
  from: party.nullable().describe('Null for a caller that could not prove who it is.'),
  to: party.nullable().describe('Null for a refusal, and for a message that is held back.'),
  recipients: z.int(),
  ref: z.string().nullable(),
  task_id: label.nullable(),
  code: z.string().nullable().describe("A refusal's error code."),
  preview: z.string().nullable().describe("With `previews`: a message's gist. Always for a refusal."),
});
/** A message that went through, or a call that was refused. */
export type TrafficItem = z.infer<typeof trafficItem>;

const perStep = z.array(z.int());
const activity = z.object({
  agent: agentId.nullable().describe('Null for the whole bus.'),
  sent: perStep,
  received: perStep,
  responses: perStep.describe('Closing responses.'),
  response_ms: z.array(z.int().nullable()).describe('The mean, from a delegation to its closing response.'),
  errors: perStep.describe('Refused calls, failed, rejected and cut tasks, and dead letters.'),
});
export type Activity = z.infer<typeof activity>;

const { listTasks, getTaskTree } = taskOperations;
const work = contractOperations.listContracts.output.shape.contracts.element.pick({
  state: true,
  phase: true,
  counts: true,
  cut_reason: true,
  last_activity_at: true,
});
const branch = getTaskTree.output.shape.tasks.element.extend({
  work: work
    .nullable()
    .describe("An open task's contract at a glance, once its worker has written to it or was cut."),
  note: z
    .string()
    .nullable()
    .describe('The question that it waits on, or why it did not complete, shortened.'),
});
export type Branch = z.infer<typeof branch>;

const tree = z.object({
  tasks: z
    .array(branch)
    .describe(
      'Up to `rows`, each parent before its children. Waiting and failed ones are the last to be left out.',
    ),
  size: z.int(),
  open: z.int(),
  waiting: z.int(),
  failed: z.int().describe('Failed or rejected.'),
  truncated: z.boolean().describe('It is larger than `size` says.'),
});
export type Tree = z.infer<typeof tree>;
const rows = count.max(500).default(12).describe('How many tasks of a tree to give.');

const span = z.object({
  state: z
    .enum(['queued', 'working', 'delegated', 'asking', 'verifying', 'held'])
    .describe(
      '`delegated`: it has open sub-tasks. `held`: by a pause, a budget, a dependency, a review or a time.',
    ),
  from: time,
  until: time,
});
export type Span = z.infer<typeof span>;

const pool = z.object({
  agent: agentId,
  size: z.int().describe('How many of its instances are connected.'),
  running: z.int().describe('Open tasks that its instances have taken.'),
  free_slots: z
    .int()
    .nullable()
    .describe('How many more it can start now. Null if no instance states `max_tasks`.'),
  queued: z.int().describe('Tasks that wait for an instance to take them.'),
  instances: z
    .array(z.object({ name: label, running: z.int(), free_slots: z.int().nullable() }))
    .describe('The first 100.'),
});
export type Pool = z.infer<typeof pool>;

const common = { method: 'GET', service: 'gateway', roles: ROLES } as const;

export const overviewOperations = {
  getPulse: {
    ...common,
    summary: 'What has changed, small enough to ask every second.',
    path: '/api/v1/overview/pulse',
    input: z.strictObject({}),
    output: z.object({
      at: time,
      changed: z
        .record(z.enum(TOPICS), z.int())
        .describe('For each topic, a number that differs once the topic has changed.'),
      messages_per_second: perStep
        .nullable()
        .describe('The last minute, oldest first. Null for an agent, who sees only its own traffic.'),
    }),
  },
  listTrees: {
    ...common,
    summary:
      "Task trees with each worker's phase, newest first. With a filter, and for an agent, they begin at the tasks that match.",
    path: '/api/v1/overview/trees',
    input: listTasks.input
      .pick({ status: true, to: true, search: true, after: true })
      .extend({ limit: count.max(25).default(10), rows }),
    output: z.object({ trees: z.array(tree), next }),
  },
  getTree: {
    ...common,
    summary: "A task and those below it, with each worker's phase.",
    path: '/api/v1/overview/trees/:id',
    input: getTaskTree.input.extend({ rows }),
    output: tree,
  },
  getTimeline: {
    ...common,
    roles: OVERSEERS,
    summary: 'Where the time of a task and those below it went.',
    path: '/api/v1/overview/trees/:id/timeline',
    input: getTaskTree.input,
    output: z.object({
      tasks: z
        .array(
          branch
            .pick({ id: true, to: true, description: true })
            .extend({ level: z.int(), spans: z.array(span) }),
        )
        .describe('Up to 50, each parent before its children.'),
      truncated: z.boolean().describe('Some tasks, or the later records of one, are left out.'),
    }),
  },
  listPools: {
    ...common,
    service: 'router',
    summary:
      'The agents that take tasks from a pool or have tasks, with their free slots. An agent sees its own.',
    path: '/api/v1/overview/pools',
    input: z.strictObject(paging),
    output: z.object({ pools: z.array(pool), next }),
  },
  getFlows: {
    ...common,
    summary: 'Who talks to whom, the busiest and the troubled first. An agent sees its own part.',
    path: '/api/v1/overview/flows',
    input: z.strictObject({
      minutes: count.max(60).default(15).describe('How many, counting the current one.'),
      agent: agentId.optional(),
      limit: count.max(500).default(60),
    }),
    output: z.object({
      since,
      links: z.array(z.object({ from: party, to: party, messages: z.int(), dead_letters: z.int() })),
      refused: z.array(z.object({ agent: agentId, refusals: z.int() })),
      total: z.object({ links: z.int(), messages: z.int(), refusals: z.int() }),
    }),
  },
  listPassages: {
    ...common,
    summary: 'The latest messages and refusals, newest first. An agent sees its own.',
    path: '/api/v1/overview/messages',
    input: z.strictObject({
      agent: agentId.optional().describe('The sender or a recipient.'),
      kind: label.optional().describe('A type of message, or `refusal`.'),
      task_id: label.optional(),
      previews: z.boolean().default(false),
      limit: count.max(200).default(50),
      after: paging.after,
    }),
    output: z.object({ passages: z.array(trafficItem), next }),
  },
  getActivity: {
    ...common,
    summary: 'The last hour of some agents, or of the whole bus, by the minute. An agent sees its own.',
    method: 'POST',
    reads: true,
    path: '/api/v1/overview/activity',
    input: z.strictObject({ agents: z.array(agentId).max(100).optional() }),
    output: z.object({ since, start: time, step_ms: count, series: z.array(activity) }),
  },
} as const satisfies Record<string, Operation>;
