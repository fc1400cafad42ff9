import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import {
  agentId,
  assignee,
  budget,
  checks,
  label,
  LIMITS,
  operations,
  type Output,
  prose,
  quote,
  RemitError,
  scope,
  time,
  urgency,
} from '#protocol';
import { contentDigest, delegationDigest } from '#protocol/request-ids';
import { idWithinTask, occurrence, repeatRemark } from './rejoin';
import { messageId, report, tool, waitSeconds } from './tool';
import { keepingId, waitForAnswer, waitForApproval, waitForTask } from './waits';

const AGENTS_SHOWN = 50;
const TASKS_SHOWN = 20;

/** Adds what the bus said when it took the message to what came of that message. */
function withRemarks(
  outcome: string,
  { parent_task_id, warnings = [], duplicate }: Partial<Output<'send'>>,
  ifRepeated?: string,
): string {
  const parent = parent_task_id === undefined ? [] : [`parent_task_id: ${quote(parent_task_id)}`];
  return [outcome, ...parent, ...warnings, ...(duplicate && ifRepeated ? [ifRepeated] : [])].join('\n');
}

export const delegationTools = {
  find_agents: tool({
    description:
      'List the agents and humans that you can delegate to or write to, with what each can do and its record.',
    input: z.strictObject({
      capability: label.optional().describe('Only those with exactly this capability.'),
      search: label.optional().describe('A part of the id or the description.'),
      after: label.optional().describe("The last answer's `next`, for more."),
    }),
    readOnly: true,
    run: async (filter, { call }) => {
      const [found, me] = await Promise.all([
        call('listAgents', { ...filter, limit: AGENTS_SHOWN }),
        call('whoami', {}),
      ]);
      const agents = found.agents
        .filter(({ role, disabled }) => role !== 'auditor' && !disabled)
        .map(
          ({
            id,
            role,
            description,
            capabilities,
            open_tasks,
            connected,
            last_seen,
            reputation: { score },
          }) => {
            return { id, role, description, capabilities, open_tasks, connected, last_seen, score };
          },
        );
      return report({ you: me.agent.id, agents, next: found.next });
    },
  }),

  find_tasks: tool({
    description:
      'Search the tasks that you delegated or were given, open or closed, newest first. For the result of one, call wait with its task_id.',
    input: operations.listTasks.input.pick({
      search: true,
      status: true,
      from: true,
      to: true,
      since: true,
      after: true,
    }),
    readOnly: true,
    run: async (filter, { call }) => {
      const found = await call('listTasks', { ...filter, limit: TASKS_SHOWN });
      const tasks = found.tasks.map(({ id, from, to, status, description, updated_at }) => {
        return { task_id: id, from, to, status, description, updated_at };
      });
      return report({ tasks, next: found.next });
    },
  }),

  delegate: tool({
    description:
      'Give a task to another agent and wait for its result. If the wait ends first, the task goes on: call wait with its task_id.',
    input: z.strictObject({
      to: assignee.describe('An id, or capability:NAME.'),
      description: prose.describe(
        'The goal, with all that someone who has not seen your conversation needs.',
      ),
      success_criteria: z.array(z.string()).optional(),
      checks: checks.optional(),
      context: z.unknown().optional().describe('Any JSON that helps.'),
      scope: scope.optional().describe("What it may touch. It must lie within your own task's."),
      deadline: time.optional(),
      priority: urgency.optional(),
      not_before: time.optional(),
      depends_on: z
        .array(label)
        .max(LIMITS.dependencies)
        .optional()
        .describe('Task ids that must complete first.'),
      retries: z.int().min(0).max(LIMITS.retries).optional(),
      budget: budget.optional(),
      verifier: agentId.optional().describe('Someone who must check the work before it counts.'),
      parent_task_id: label
        .nullable()
        .optional()
        .describe('Which of your tasks this is part of, if you hold several. Null starts a new tree.'),
      task_id: label
        .optional()
        .describe('Your own id for it. Calling again with the same one starts no second task.'),
      occurrence,
      wait_seconds: waitSeconds(45),
    }),
    run: async ({ to, context, task_id, occurrence, wait_seconds, ...terms }, bus) => {
      const { parent_task_id, ...content } = terms;
      const derived =
        task_id === undefined
          ? await idWithinTask(bus.call, parent_task_id, delegationDigest(to, content, context), occurrence)
          : undefined;
      const id = task_id ?? derived ?? randomUUID();
      const sent = await bus
        .call('send', { type: 'task_delegation', id, to, task: { id, ...terms }, context })
        .catch((error: RemitError) => {
          // The earlier request may differ in its deadline, or be older than the bus's memory of message ids.
          if (!derived || (error.code !== 'ID_REUSED' && error.code !== 'TASK_EXISTS')) throw error;
          return { duplicate: true };
        });
      const outcome = await keepingId({ task_id: id }, waitForTask(bus, id, wait_seconds));
      return withRemarks(outcome, sent, derived && repeatRemark(occurrence));
    },
  }),

  wait: tool({
    description:
      'Go on waiting for a task that you delegated, a question to a human, or an approval. Give one id.',
    input: z.strictObject({
      task_id: label.optional(),
      escalation_id: label.optional(),
      approval_id: label.optional(),
      wait_seconds: waitSeconds(45),
    }),
    readOnly: true,
    run: ({ wait_seconds, ...ids }, bus) => {
      if (Object.keys(ids).length !== 1)
        throw new RemitError(
          'INVALID_REQUEST',
          'Give exactly one of task_id, escalation_id and approval_id.',
        );
      if (ids.task_id) return waitForTask(bus, ids.task_id, wait_seconds);
      if (ids.escalation_id) return waitForAnswer(bus, ids.escalation_id, wait_seconds);
      return waitForApproval(bus, ids.approval_id as string, wait_seconds);
    },
  }),

  steer_task: tool({
    description: 'Send an instruction to an open task that you delegated.',
    input: z.strictObject({ task_id: label, instruction: prose }),
    run: async ({ task_id, instruction }, { call }) =>
      report(await call('send', { type: 'message', task_id, body: instruction })),
  }),

  cancel_task: tool({
    description: 'Cancel a task that you delegated, and all that was delegated below it.',
    input: z.strictObject({ task_id: label, reason: z.string().max(2000).optional() }),
    run: async ({ task_id, reason }, { call }) => {
      await call('send', { type: 'task_cancel', task_id, reason });
      return report({ task_id, status: 'cancelled' });
    },
  }),

  dispute_task: tool({
    description:
      "Say that the result of a task that you delegated is wrong, after checking it yourself. It counts against the worker's record.",
    input: z.strictObject({ task_id: label, reason: prose.max(2000) }),
    run: async ({ task_id, reason }, { call }) => {
      await call('disputeTask', { id: task_id, reason });
      return report({ task_id, disputed: true });
    },
  }),

  ask_human: tool({
    description:
      "Put a question in the humans' queue and wait for the answer. If the wait ends first, call wait with its escalation_id.",
    input: z.strictObject({
      question: prose,
      reason: prose.describe('Why you cannot decide this yourself.'),
      options: z.array(prose).max(50).optional(),
      task_id: label
        .optional()
        .describe('Your task that waits for the answer. Its idle clock stops meanwhile.'),
      urgency: urgency.optional(),
      id: messageId,
      occurrence,
      wait_seconds: waitSeconds(45),
    }),
    run: async ({ id, occurrence, wait_seconds, ...asked }, bus) => {
      const escalation = { ...asked, blocking: asked.task_id !== undefined };
      const derived =
        id === undefined
          ? await idWithinTask(bus.call, asked.task_id, contentDigest(escalation), occurrence)
          : undefined;
      const sent = await bus.call('send', { type: 'human_escalation', id: id ?? derived, escalation });
      const outcome = await keepingId(
        { escalation_id: sent.ref },
        waitForAnswer(bus, sent.ref, wait_seconds),
      );
      return withRemarks(outcome, sent, derived && repeatRemark(occurrence));
    },
  }),
};
