import {
  bodyOf,
  type Commands,
  type Context,
  escalate,
  isActive,
  iso,
  notify,
  type OutlineOf,
  type Proposal,
  type Question,
} from '#domain';
import type { Payload } from '#event-store';
import { BUS, type MessageOf, quote, RemitError, shorten } from '#protocol';
import type { Sending } from '../mail/plan';
import { isImpartialReviewer, permittedTask } from '../permissions';
import type { OpenTask } from './state';
import type { PolicyState } from '../state';
import { releaseIfFree } from './holds';
import type { TaskTimer } from './task-timer';
import { requireOpen } from './task-chain';
import { closeTree, withdrawQuestions } from './closure';

/** No rule can judge whether one description stays within another, so a named reviewer does. */

type Delegation = MessageOf<'task_delegation'>;

export const APPROVE = 'approve';
const DESCRIPTION_LENGTH = 20_000;

/** A reviewer must not take a part for the whole. */
const describe = ({ task: { id, description } }: Delegation): string =>
  description.length > DESCRIPTION_LENGTH
    ? `${shorten(description, DESCRIPTION_LENGTH)} (shortened: read the task ${quote(id)} for the rest)`
    : description;

export function requestReview(
  state: PolicyState,
  reviewerId: string,
  { message, text, sender }: Sending<OutlineOf<'task_delegation'>>,
  assignee: string,
  parent: OpenTask,
  context: Context,
): Proposal[] {
  const facts = {
    task_id: message.task.id,
    parent_task_id: parent.task_id,
    delegator: sender.id,
    description: describe(JSON.parse(text.trimStart()) as Delegation),
    parent_description: describe(bodyOf(context.entry(parent.position))),
    answer_by: iso(context.now + context.config.scopeReviewMs),
  };
  const reviewer = state.identities.get(reviewerId);
  const able = isActive(reviewer) && isImpartialReviewer(reviewerId, { from: sender.id, to: assignee });
  const events = able ? [notify(context, reviewerId, 'scope.review_requested', facts)] : [];
  if (able && reviewer.role === 'agent') return events;
  const question = `Does ${sender.id}'s sub-task stay within its goal?\nGoal: ${facts.parent_description}\nSub-task: ${facts.description}`;
  const asked: Question = {
    reason: 'scope_review',
    question,
    options: [APPROVE, 'reject'],
    urgency: 'high',
    ...facts,
  };
  return [...events, escalate(context, sender.id, { kind: 'scope_review' }, asked, reviewerId)];
}

export interface Verdict {
  by: string;
  approved: boolean;
  reason?: string;
  body?: Payload;
}

export function review(state: PolicyState, task: OpenTask, verdict: Verdict, context: Context): Proposal[] {
  const { by, approved, reason, body } = verdict;
  const reviewed: Proposal = {
    type: 'task.reviewed',
    task_id: task.task_id,
    by,
    verdict: approved ? 'approve' : 'reject',
    body,
  };
  if (!approved) {
    const why = `${by} found that it goes beyond its parent${reason ? `: ${reason}` : ''}`;
    return [reviewed, ...closeTree(state, task, { status: 'rejected', by, reason: why }, context)];
  }
  return [
    reviewed,
    ...withdrawQuestions(
      state,
      task,
      (each) => each.cause?.kind === 'scope_review',
      `${by} approved it`,
      context,
    ),
    ...releaseIfFree(state, { ...task, reviewer: undefined }, context),
  ];
}

export const reviewCommands: Commands<PolicyState, 'reviewScope'> = {
  reviewScope: (state, { caller, input: { id, verdict, reason }, body }, context) => {
    const task = requireOpen(permittedTask(state, caller, 'review', id));
    if (!task.reviewer)
      throw new RemitError('ALREADY_DECIDED', `The task ${quote(id)} is not waiting for a scope review.`);
    const events = review(
      state,
      task,
      { by: caller.id, approved: verdict === APPROVE, reason, body },
      context,
    );
    return { events, reply: { id, verdict } };
  },
};

export const reviewTimeouts: TaskTimer = {
  dueAt: (task, _state, { config, leadingSince }) =>
    task.reviewer ? Math.max(task.created_at, leadingSince) + config.scopeReviewMs : undefined,
  fire: (task, state, context) => {
    const reason = `${task.reviewer} gave no verdict on its scope in time`;
    return closeTree(state, task, { status: 'rejected', by: BUS, reason }, context);
  },
};
