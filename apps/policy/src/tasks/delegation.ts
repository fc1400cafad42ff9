import {
  type Context,
  type Identity,
  isWithinTeam,
  type OutlineOf,
  pauseOfAgent,
  type TaskOpened,
} from '#domain';
import { quote, RemitError } from '#protocol';
import { assertDailyBudgetLeft } from '../budgets/daily-budgets';
import { assertBudgetBelow } from '../budgets/task-budgets';
import { absenceWarnings, addressee, mayMention, type Planner, unknownAgents } from '../mail/plan';
import { assertMayDelegate, permittedTask } from '../permissions';
import type { PolicyState } from '../state';
import { assigneeByCapability, namedAssignee } from './assignment';
import { assertNoCycle, assertRoomBelow, depthBelow, deriveParent } from './delegation-rules';
import { attachResults, countUnmet, planDependencies } from './dependencies';
import { startsHeld } from './holds';
import { overlapWarnings } from './overlap';
import { requestReview } from './scope-review';
import { chainOf, findTask, isClosed } from './task-chain';
import { narrow, normalize } from './terms';

type Asked = OutlineOf<'task_delegation'>['task'];

function assertIsNew(state: PolicyState, sender: Identity, { id, retry_of }: Asked): void {
  if (findTask(state, id))
    throw new RemitError('TASK_EXISTS', `There already is a task ${quote(id)}. Give this one a new task.id.`);
  if (retry_of !== undefined && !isClosed(permittedTask(state, sender, 'refer', retry_of)))
    throw new RemitError(
      'TASK_EXISTS',
      `task.retry_of names ${quote(retry_of)}, which is still open. Cancel it first.`,
    );
}

/** A verifier or a reviewer is given work and shown the task, so it must accept the sender as an assignee must. */
function assertMayName(state: PolicyState, sender: Identity, task: Asked): void {
  for (const field of ['verifier', 'scope_reviewer'] as const) {
    const id = task[field];
    if (id !== undefined && !mayMention(state, sender, id)) addressee(state, sender, id, `task.${field}`);
  }
}

function warningsAbout(
  state: PolicyState,
  sender: Identity,
  task: Asked,
  assignee: Identity,
  { now }: Context,
): string[] {
  const { verifier, scope_reviewer, deadline, escalation_path: path } = task;
  const warnings = unknownAgents(state, { 'task.verifier': verifier, 'task.scope_reviewer': scope_reviewer });
  warnings.push(...absenceWarnings(state, assignee));
  if (pauseOfAgent(state, assignee.id))
    warnings.push(`${assignee.id} is paused, and gets this once it is resumed.`);
  if (deadline && task.not_before && Date.parse(deadline) <= Date.parse(task.not_before))
    warnings.push('task.deadline is before task.not_before.');
  if (verifier === assignee.id) warnings.push('No one verifies their own work, so a human will have to.');
  if (deadline && Date.parse(deadline) <= now) warnings.push('task.deadline has already passed.');
  // Another team's humans get the questions of a task that crosses, and the sender is not told who they are.
  if (path !== undefined && isWithinTeam(sender, assignee.team)) {
    const named = state.identities.get(path);
    const watched =
      (named && isWithinTeam(sender, named.team)) ||
      [...state.identities.where('role', 'human')].some(
        (human) => isWithinTeam(sender, human.team) && human.capabilities.includes(path),
      );
    if (!watched)
      warnings.push(
        `No human has ${quote(path)} as id or capability. Its escalations still reach the queue.`,
      );
  }
  return warnings;
}

export const planDelegation: Planner<'task_delegation'> = (state, sending, context) => {
  const { message, sender, ref } = sending;
  const { task } = message;
  assertMayDelegate(sender);
  const named = namedAssignee(state, sender, message.to);
  assertMayName(state, sender, task);
  const asked = normalize(task);
  assertIsNew(state, sender, task);

  const parent = deriveParent(state, sender, task.parent_task_id);
  const chain = chainOf(state, parent);
  const assignee =
    named ?? assigneeByCapability(state, sender, { to: message.to, verifier: task.verifier, chain }, context);
  const to = assignee.id;
  assertNoCycle(sender, to, chain);
  const depth = depthBelow(state, sender, chain);
  const { scope, repository, deadline, priority } = parent ? narrow(parent, asked) : asked;
  if (parent) {
    assertRoomBelow(sender, chain, context);
    assertBudgetBelow(state, sender, chain, task.budget, context);
    assertDailyBudgetLeft(state, sender.id);
  }
  const dependencies = planDependencies(state, sender, task, parent, context);

  // The reviewer from above stays, or a delegator could name a friendlier one.
  const reviewerAbove = parent && (parent.scope_reviewer ?? context.config.scopeReviewer);
  const reviewer = sender.role === 'human' ? undefined : reviewerAbove;
  const random = context.randomHex(14);
  const parent_task_id = parent?.task_id;
  const { not_before } = task;
  const held = startsHeld(
    state,
    { reviewer, unmet: countUnmet(dependencies), not_before, parent_task_id },
    context.now,
  );
  const opened: TaskOpened = {
    type: 'task.opened',
    task_id: task.id,
    ref,
    from: sender.id,
    to,
    team: assignee.team ?? undefined,
    from_team: sender.team ?? undefined,
    depth,
    contract_id: `a${random.slice(0, 16)}.${random.slice(16)}`,
    parent_task_id,
    root_task_id: chain.at(-1)?.task_id,
    scope,
    repository,
    deadline,
    escalation_path: task.escalation_path ?? parent?.escalation_path,
    scope_reviewer: reviewerAbove ?? task.scope_reviewer,
    plan_task_id: task.plan_task_id,
    verifier: task.verifier,
    checks: task.checks?.length || undefined,
    priority,
    not_before,
    retries: task.retries || undefined,
    retry_of: task.retry_of,
    budget: task.budget,
    traceparent: sending.traceparent ?? parent?.traceparent,
    instance: sending.instance,
    reviewer,
    held: held || undefined,
    dependencies,
  };
  const warnings = [
    ...warningsAbout(state, sender, task, assignee, context),
    ...overlapWarnings(state, sender, opened, chain),
  ];
  if (reviewer) warnings.push(`This sub-task is held until ${reviewer} has reviewed its scope.`);
  if (task.scope_reviewer !== undefined && task.scope_reviewer !== opened.scope_reviewer)
    warnings.push(`task.scope_reviewer is set from above, and stays ${reviewerAbove}.`);
  const inherited = task.repository === undefined ? repository : undefined;
  const { contract_id, traceparent } = opened;
  const { attached, citations } = attachResults(held ? [] : (dependencies ?? []), opened, context);
  return {
    recipients: held ? [] : [to],
    ...attached,
    task_id: task.id,
    stamps: {
      contract_id,
      turn: 1,
      depth,
      parent_task_id,
      scope,
      deadline,
      priority,
      repository: inherited,
      traceparent,
    },
    events: [
      opened,
      ...citations,
      ...(parent && reviewer ? requestReview(state, reviewer, sending, to, parent, context) : []),
    ],
    warnings,
  };
};
