import { z } from 'zod';
import { agentId, count, label, next, time } from '../fields';
import { contractOperations } from './contracts';
import { type Operation, ROLES } from './operation';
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
  response_ms: z.array(z.int().nullable()).describe('The mean, from a delegation to its closing response.'),
  errors: perStep.describe('Refused calls, failed, rejected and cut tasks, and dead letters.'),
});
export type Activity = z.infer<typeof activity>;

const { listTasks, getTaskTree } = taskOperations;
const work = contractOperations.listContracts.output.shape.contracts.element.pick({
  state: true,
  phase: true,
  counts: true,
  last_activity_at: true,
});
const branch = getTaskTree.output.shape.tasks.element.extend({
  work: work.nullable().describe("An open task's contract at a glance, once its worker has written to it."),
});
export type Branch = z.infer<typeof branch>;

const tree = z.object({
  tasks: z.array(branch).describe('The first `rows`, each parent before its children.'),
  size: z.int(),
  open: z.int(),
  truncated: z.boolean().describe('It is larger than `size` says.'),
});
export type Tree = z.infer<typeof tree>;
const rows = count.max(500).default(12).describe('How many tasks of a tree to give.');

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
    summary: "Task trees with each worker's phase, newest first. An agent's begin at its own tasks.",
    path: '/api/v1/overview/trees',
    input: listTasks.input
      .pick({ status: true, to: true, after: true })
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
      agent: agentId.optional().describe('The sender or a recipient, though not through a channel.'),
      kind: label.optional().describe('A type of message, or `refusal`.'),
      task_id: label.optional(),
      previews: z.boolean().default(false),
      limit: count.max(200).default(50),
    }),
    output: z.object({ passages: z.array(trafficItem) }),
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
