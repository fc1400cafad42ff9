import { z } from 'zod';
import { usageReport, usageTotal } from '../budget';
import { agentId, label, time } from '../fields';
import { ACTORS, type Operation, OVERSEERS, ROLES } from './operation';
import { teamName } from './team-names';

export const budgetLeft = usageTotal
  .partial()
  .describe('The least that is left of any budget at or above the task, in each unit that has one.');

const pause = z.object({
  agent: agentId.nullable(),
  task_id: label.nullable(),
  team: teamName.nullable(),
  cause: z.enum(['pause', 'budget']).describe('A `budget` is lifted by answering its question.'),
  by: z.string(),
  reason: z.string().nullable(),
  paused_at: time,
});
export type PauseView = z.infer<typeof pause>;

const target = z.strictObject({
  agent: agentId.optional().describe('The tasks that were given to this agent.'),
  task_id: label.optional().describe('This task and all below it.'),
  team: teamName
    .optional()
    .describe("Its agents' tasks. With no target: the caller's team, or else the whole bus."),
  reason: z.string().max(2000).optional(),
});
const control = {
  method: 'POST',
  service: 'policy',
  roles: ['human', 'admin'],
  input: target,
  output: z.object({
    paused: z.boolean(),
    changed: z.boolean().describe('False if it was so already.'),
    team: teamName.optional().describe('Set if the target was a team.'),
  }),
  keepsBody: true,
} as const;

const day = z.iso.date({ error: 'must be a UTC day such as 2030-05-04' });
const spent = usageTotal.extend({ input_tokens: z.int(), output_tokens: z.int() });

export const budgetOperations = {
  reportUsage: {
    summary: 'As its assignee, add to what a task has cost. With an Idempotency-Key a retry counts once.',
    method: 'POST',
    path: '/api/v1/a2a/tasks/:id/usage',
    service: 'policy',
    roles: ACTORS,
    input: usageReport.extend({ id: label }),
    output: z.object({
      id: label,
      usage: usageTotal.describe('Of the task and all below it.'),
      budget_left: budgetLeft,
      paused: z.boolean().describe('If so, hold the work until the notice `task.unpaused`.'),
      duplicate: z.boolean(),
    }),
  },
  getUsage: {
    summary: 'What was spent, by day, agent and model. An agent sees its own.',
    method: 'GET',
    path: '/api/v1/usage',
    service: 'policy',
    roles: ROLES,
    input: z.strictObject({
      agent: agentId.optional(),
      team: teamName.optional(),
      since: day.optional().describe('The first day. Default: 30 days ago.'),
      until: day.optional().describe('The last day. Default: today.'),
      by: z.enum(['day', 'agent', 'model']).optional().describe('Sum over the other two.'),
    }),
    output: z.object({
      rows: z.array(
        spent.extend({ day: day.nullable(), agent: agentId.nullable(), model: label.nullable() }),
      ),
      total: spent,
      truncated: z.boolean().describe('Some rows are left out. The total has them all.'),
    }),
  },
  pause: {
    summary:
      'Start no more tasks, and tell the running ones: on the bus, for a team or an agent, or in a tree.',
    path: '/api/v1/pause',
    ...control,
  },
  resume: { summary: 'Lift the pause that has the same target.', path: '/api/v1/resume', ...control },
  listPauses: {
    summary: 'The pauses that are in force: up to 1,000, those of trees last.',
    method: 'GET',
    path: '/api/v1/pauses',
    service: 'policy',
    roles: OVERSEERS,
    input: z.strictObject({}),
    output: z.object({ pauses: z.array(pause) }),
  },
} as const satisfies Record<string, Operation>;
