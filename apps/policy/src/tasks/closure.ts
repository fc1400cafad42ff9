import { type Context, issue, type MessageIssued, type Proposal } from '#domain';
import { type Assurance, type ClosedStatus, quote, shorten } from '#protocol';
import { endsWithTask, taskEndedReason, withdrawQuestion } from '../humans/moot-questions';
import { exists, tell } from '../mail/plan';
import type { Escalation } from '../humans/state';
import type { OpenTask } from './state';
import type { PolicyState } from '../state';
import { openBelow } from './task-chain';

export interface Closing {
  status: ClosedStatus;
  by: string;
  /** The assignee's response comes just before these events, and tells the delegator. */
  responded?: true;
  /** The canceller's own message, where that is enough to tell the assignee. */
  cancelRef?: string;
  assurance?: Assurance;
  reason?: string;
}

/** In a cascade a reason is written for every task, so it is kept short there. */
const CASCADE_REASON_LENGTH = 200;
/** Any more questions than this are closed by a timer, straight after their tasks. */
const QUESTIONS_IN_COMMIT = 200;

/** Closes those of a task's open escalations that no longer need an answer. */
export function withdrawQuestions(
  state: PolicyState,
  { task_id }: OpenTask,
  moot: (escalation: Escalation) => boolean,
  reason: string,
  context: Context,
): Proposal[] {
  return [...state.escalations.where('task', task_id)]
    .filter(moot)
    .flatMap((question) => withdrawQuestion(state, question, reason, context));
}

export const delegatorOf = (
  task: Pick<OpenTask, 'from' | 'from_instance'>,
): { agent: string; instance?: string } => ({
  agent: task.from,
  instance: task.from_instance,
});

/** Whether its assignee has been sent it, and can still be told to stop. */
export const isOut = (state: PolicyState, task: OpenTask): boolean =>
  task.held !== 'unsent' && exists(state, task.to);

function closeOne(state: PolicyState, task: OpenTask, closing: Closing, context: Context): Proposal[] {
  const { task_id, from, to, contract_id } = task;
  const { status, by, responded, assurance, reason } = closing;
  const body = reason === undefined ? undefined : { text: JSON.stringify({ reason }) };
  const closed: Proposal = {
    type: 'task.closed',
    task_id,
    from,
    agent: to,
    contract_id,
    status,
    by,
    assurance,
    responded,
    announce: (context.config.hasWebhook && state.identities.get(from)?.role === 'human') || undefined,
    body,
  };
  const events: Proposal[] = [closed];
  if (!responded && isOut(state, task)) {
    closed.cancel_ref = closing.cancelRef;
    if (closed.cancel_ref === undefined) {
      const routing = { instance: task.to_instance, behind: from };
      const cancel = issue(context, [to], { type: 'task_cancel', task_id, reason }, routing) as MessageIssued;
      closed.cancel_ref = cancel.ref;
      events.push(cancel);
    }
  }
  if (!responded && status !== 'completed' && by !== from)
    events.push(...tell(state, context, delegatorOf(task), `task.${status}`, { task_id, reason, by }));
  return events;
}

/** Closes a task and cancels all below it, in one commit. Its own `task.closed` comes first. */
export function closeTree(
  state: PolicyState,
  task: OpenTask,
  closing: Closing,
  context: Context,
): Proposal[] {
  let questions = 0;
  const closeWithQuestions = (each: OpenTask, how: Closing): Proposal[] => {
    const events = closeOne(state, each, how, context);
    const count = state.escalations.count('task', each.task_id);
    if (count === 0 || (questions += count) > QUESTIONS_IN_COMMIT) return events;
    const moot = (question: Escalation): boolean => endsWithTask(question, how.status);
    return events.concat(withdrawQuestions(state, each, moot, taskEndedReason(how.status), context));
  };
  const events = closeWithQuestions(task, closing);
  if (task.open_children === 0) return events;
  const why = closing.reason ? `: ${shorten(closing.reason, CASCADE_REASON_LENGTH)}` : '';
  const reason = `the task ${quote(task.task_id)} above it is ${closing.status}${why}`;
  const below: Closing = { status: 'cancelled', by: closing.by, reason };
  return events.concat(openBelow(state, task).flatMap((each) => closeWithQuestions(each, below)));
}
