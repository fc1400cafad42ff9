import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import {
  agentId,
  assignee,
  budget,
  checks,
  label,
  LIMITS,
  type Output,
  prose,
  RemitError,
  scope,
  time,
  urgency,
} from '#protocol';
import { contentDigest, delegationDigest } from '#protocol/request-ids';
import { idWithinTask, occurrence, repeatRemark } from './rejoin';
import type { Report } from './results';
import { messageId, report, tool, waitSeconds, withAdvice } from './tool';
import { keepingId, waitFor, type WaitTarget } from './waits';

const AGENTS_SHOWN = 50;
const TASKS_SHOWN = 20;
const MAX_WAITED = 50;

/** Adds what the bus said when it took the message to what came of that message. */
function withRemarks(
  outcome: Report,
  { parent_task_id, warnings, duplicate }: Partial<Output<'send'>>,
  ifRepeated?: string,
): Report {
  const facts = { ...outcome.facts, parent_task_id, warnings };
  return withAdvice({ ...outcome, facts }, duplicate ? ifRepeated : undefined);
}

export const delegationTools = {
  find_agents: tool({
    description: 'List agents and humans, and what each can do.',
    input: z.strictObject({
      capability: label.optional(),
      search: label.optional(),
      after: label.optional(),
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
    description: 'Search your tasks, newest first. wait gives the result of one.',
    input: z.strictObject({
      search: z.string().optional(),
      status: z.enum(['open', 'closed', 'completed', 'failed']).optional(),
      from: agentId.optional(),
      to: agentId.optional(),
      since: time.optional(),
      after: label.optional(),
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
      parent_task_id: label.optional().describe('Which of your tasks this is part of, if you hold several.'),
      new_tree: z.boolean().optional().describe('True if it is part of none of your tasks.'),
      task_id: label
        .optional()
        .describe('Your own id for it. Calling again with the same one starts no second task.'),
      occurrence,
      wait_seconds: waitSeconds(45),
    }),
    forDelegators: true,
    run: async ({ to, context, task_id, new_tree, occurrence, wait_seconds, ...asked }, bus) => {
      const terms = { ...asked, parent_task_id: asked.parent_task_id ?? (new_tree ? null : undefined) };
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
      const outcome = await keepingId({ task_id: id }, waitFor(bus, [{ task_id: id }], wait_seconds));
      return withRemarks(outcome, sent, derived && repeatRemark(occurrence));
    },
  }),

  wait: tool({
    description: 'Wait for tasks, a question to a human or an approval, until one of them is over.',
    input: z.strictObject({
      task_id: label.optional(),
      task_ids: z.array(label).max(MAX_WAITED).default([]),
      escalation_id: label.optional(),
      approval_id: label.optional(),
      wait_seconds: waitSeconds(45),
    }),
    readOnly: true,
    run: ({ task_id, task_ids, escalation_id, approval_id, wait_seconds }, bus) => {
      const targets: WaitTarget[] = [...new Set(task_id ? [task_id, ...task_ids] : task_ids)].map((id) => ({
        task_id: id,
      }));
      if (escalation_id) targets.push({ escalation_id });
      if (approval_id) targets.push({ approval_id });
      if (targets.length === 0)
        throw new RemitError('INVALID_REQUEST', 'Give task_id, task_ids, escalation_id or approval_id.');
      return waitFor(bus, targets, wait_seconds);
    },
  }),

  steer_task: tool({
    description: 'Send an instruction to an open task that you delegated.',
    input: z.strictObject({ task_id: label, instruction: prose }),
    forDelegators: true,
    run: async ({ task_id, instruction }, { call }) =>
      report(await call('send', { type: 'message', task_id, body: instruction })),
  }),

  cancel_task: tool({
    description: 'Cancel a task that you delegated, and all that was delegated below it.',
    destructive: true,
    input: z.strictObject({ task_id: label, reason: z.string().max(2000).optional() }),
    forDelegators: true,
    run: async ({ task_id, reason }, { call }) => {
      await call('send', { type: 'task_cancel', task_id, reason });
      return report({ task_id, status: 'cancelled' });
    },
  }),

  dispute_task: tool({
    description:
      "Say that the result of a task that you delegated is wrong, after checking it yourself. It counts against the worker's record.",
    input: z.strictObject({ task_id: label, reason: prose.max(2000) }),
    forDelegators: true,
    run: async ({ task_id, reason }, { call }) => {
      await call('disputeTask', { id: task_id, reason });
      return report({ task_id, disputed: true });
    },
  }),

  ask_human: tool({
    description: 'Ask the humans, and wait for the answer.',
    input: z.strictObject({
      question: prose,
      reason: prose,
      options: z.array(prose).max(50).optional(),
      task_id: label.optional().describe('Your task that waits.'),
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
        waitFor(bus, [{ escalation_id: sent.ref }], wait_seconds),
      );
      return withRemarks(outcome, sent, derived && repeatRemark(occurrence));
    },
  }),
};
