import type { Context, Identity, TaskTerms, OutlineOf } from '#domain';
import { quote, RemitError } from '#protocol';
import { addressee, type Planner, unknownAgents } from '../mail/plan';
import { assertMayBeAssigned, assertMayDelegate } from '../permissions';
import type { OpenTask, PolicyState } from '../state';
import { chainOf, findTask } from './task-chain';
import { assertNoCycle, assertRoomBelow, depthBelow, deriveParent } from './delegation-rules';
import { requestReview } from './scope-review';
import { type Bounds, inherit, normalize, widenings } from './scope';

type Asked = OutlineOf<'task_delegation'>['task'];

function narrowed(asked: Bounds, parent: OpenTask): Bounds {
  const details = widenings(asked, parent);
  if (details.length === 0) return inherit(asked, parent);
  const wider = details.slice(0, 5).map(({ message }) => message);
  const message = `A sub-task must stay within its parent ${quote(parent.task_id)}: ${wider.join('; ')}.`;
  throw new RemitError('SCOPE_EXCEEDED', message, { details });
}

function warningsAbout(state: PolicyState, task: Asked, assignee: Identity, { now }: Context): string[] {
  const { verifier, scope_reviewer, deadline, escalation_path: path } = task;
  const warnings = unknownAgents(state, { 'task.verifier': verifier, 'task.scope_reviewer': scope_reviewer });
  if (assignee.disabled) warnings.push(`${assignee.id} is disabled, and gets this once it is enabled.`);
  if (verifier === assignee.id) warnings.push('No one verifies their own work, so a human will have to.');
  if (deadline && Date.parse(deadline) <= now) warnings.push('task.deadline has already passed.');
  if (path !== undefined && !state.identities.has(path)) {
    const watched = [...state.identities.where('role', 'human')].some((human) =>
      human.capabilities.includes(path),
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
  const { task, to } = message;
  assertMayDelegate(sender);
  const assignee = addressee(state, to);
  assertMayBeAssigned(assignee);
  const asked = normalize(task);
  if (findTask(state, task.id)) {
    throw new RemitError(
      'TASK_EXISTS',
      `There already is a task ${quote(task.id)}. Give this one a new task.id.`,
    );
  }

  const parent = deriveParent(state, sender, task.parent_task_id);
  const chain = chainOf(state, parent);
  assertNoCycle(sender, to, chain);
  const depth = depthBelow(state, sender, chain);
  const { scope, repository, deadline } = parent ? narrowed(asked, parent) : asked;
  if (parent) assertRoomBelow(chain, context);

  // The reviewer from above stays, or a delegator could name a friendlier one.
  const reviewerAbove = parent && (parent.scope_reviewer ?? context.config.scopeReviewer);
  const reviewer = sender.role === 'human' ? undefined : reviewerAbove;
  const random = context.randomHex(14);
  const terms: TaskTerms = {
    task_id: task.id,
    ref,
    from: sender.id,
    to,
    depth,
    contract_id: `a${random.slice(0, 16)}.${random.slice(16)}`,
    parent_task_id: parent?.task_id,
    root_task_id: chain.at(-1)?.task_id,
    scope,
    repository,
    deadline,
    escalation_path: task.escalation_path ?? parent?.escalation_path,
    scope_reviewer: reviewerAbove ?? task.scope_reviewer,
    plan_task_id: task.plan_task_id,
    verifier: task.verifier,
    checks: task.checks?.length || undefined,
    traceparent: sending.traceparent ?? parent?.traceparent,
  };
  const warnings = warningsAbout(state, task, assignee, context);
  if (reviewer) warnings.push(`This sub-task is held until ${reviewer} has reviewed its scope.`);
  if (task.scope_reviewer !== undefined && task.scope_reviewer !== terms.scope_reviewer)
    warnings.push(`task.scope_reviewer is set from above, and stays ${reviewerAbove}.`);
  const inherited = task.repository === undefined ? repository : undefined;
  const { contract_id, parent_task_id, traceparent } = terms;
  return {
    recipients: reviewer ? [] : [to],
    task_id: task.id,
    stamps: {
      contract_id,
      turn: 1,
      depth,
      parent_task_id,
      scope,
      deadline,
      repository: inherited,
      traceparent,
    },
    events: [
      { type: 'task.opened', ...terms, instance: sending.instance, reviewer },
      ...(parent && reviewer ? requestReview(state, reviewer, sending, parent, context) : []),
    ],
    warnings,
  };
};
