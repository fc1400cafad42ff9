import { type Context, escalate, lastResumeAt, type MessageIssued, type Proposal, reasonIn } from '#domain';
import { quote } from '#protocol';
import { reachable, tell } from '../mail/plan';
import { mayEscalate } from '../open-limits';
import type { Finalized, OpenTask } from './state';
import type { PolicyState } from '../state';
import { holdsOn, pauseOf, sendTurn } from './holds';
import { parentOf } from './task-chain';
import { NEXT_TICK, type TaskTimer } from './task-timer';
import { closeTree, delegatorOf } from './closure';

/** What happens to a task when no one does anything. */

export const CANCEL = 'cancel';
const MAX_RESUMES = 3;
/** Heartbeats closer together than this share of the idle limit are not stored, so the clock allows as much more. */
export const HEARTBEAT_SHARE = 1 / 20;

export const idleMsOf = (state: PolicyState, agent: string, { config }: Pick<Context, 'config'>): number =>
  state.identities.get(agent)?.idle_ms ?? config.idleMs;

/** Why a task is `waiting`. Empty if it is not. */
export function waitingFor(state: PolicyState, task: OpenTask, now: number): string[] {
  const reasons = holdsOn(state, task, now);
  if (task.dead) reasons.push('dead_letter');
  if (task.contract && task.contract.state !== 'COMPLETE') reasons.push(task.contract.state);
  if (task.contract?.state !== 'APPROVAL_REQUEST') reasons.push(...(task.pending_approvals ?? []));
  if (task.blockers === 0) return reasons;
  const questions = [...state.escalations.where('task', task.task_id)].filter(({ blocking }) => blocking);
  return [...reasons, ...questions.sort((a, b) => a.position - b.position).map(({ id }) => id)];
}

const isClockStopped = (state: PolicyState, task: OpenTask): boolean =>
  task.held !== undefined ||
  task.dead === true ||
  task.blockers > 0 ||
  Boolean(task.pending_approvals?.length) ||
  (task.contract !== undefined && task.contract.state !== 'COMPLETE') ||
  pauseOf(state, task) !== undefined;

/** The turns that began because the one before fell silent, and the first. */
const silentTurns = ({ turn, retried = 0 }: OpenTask): number => turn - retried;

function cut(state: PolicyState, task: OpenTask, context: Context): Proposal[] {
  const { task_id, from, to: agent, contract_id, turn } = task;
  const told = tell(state, context, delegatorOf(task), 'task.cut', { task_id, turn, contract_id });
  if (task.taken && silentTurns(task) <= MAX_RESUMES) {
    const resume = sendTurn(state, task, turn + 1, context);
    return [
      { type: 'task.cut', task_id, agent, contract_id, turn, resume_ref: resume[0].ref },
      ...resume,
      ...told,
    ];
  }
  const question = `${agent} has fallen silent on the task ${quote(task_id)} in ${turn} turns. Deliver it again, or cancel it?`;
  const asked = { reason: 'task_silent', question, task_id, options: ['retry', CANCEL], blocking: true };
  return [
    { type: 'task.cut', task_id, agent, contract_id, turn, final: true },
    escalate(context, from, { kind: 'silent' }, { ...asked, urgency: 'high' }, task.escalation_path),
    ...told,
  ];
}

/** The contract that the bus may answer from. One written before the sub-tasks returned is not it, unless a verifier passed it. */
const deliveryOf = ({ contract }: OpenTask): Finalized | undefined =>
  contract?.state === 'COMPLETE' && (!contract.early || contract.verified_by) ? contract : undefined;

/** The contract is the delivery, so the bus answers for a worker that has finalized it. */
function completeFromContract(state: PolicyState, task: OpenTask, context: Context): Proposal[] {
  const { task_id, to, contract_id, traceparent } = task;
  const { position, verified_by } = task.contract as Finalized;
  const assurance = verified_by ? 'verified' : 'self_reported';
  const ref = context.newRef();
  const response: MessageIssued = {
    type: 'message.issued',
    ref,
    kind: 'task_response',
    from: to,
    id: ref,
    recipients: reachable(state, [task.from]),
    bytes: context.entry(position).body?.text.length ?? 0,
    task_id,
    instance: task.from_instance,
    stamps: { id: ref, from: to, to: task.from, contract_id, assurance, verified_by, traceparent },
    gaps_at: task.gaps_at,
    source: position,
  };
  return [
    response,
    ...closeTree(state, task, { status: 'completed', by: to, responded: true, assurance }, context),
  ];
}

/** The clock stops while a task waits for children or an answer, and starts again with each leader. */
export const idleTimeouts: TaskTimer = {
  dueAt: (task, state, context) => {
    const delivery = deliveryOf(task);
    if (!task.started || task.open_children > 0) return undefined;
    if (delivery?.responds || delivery?.verified_by) return 0;
    if (!delivery && isClockStopped(state, task)) return undefined;
    // More copies of a resume that no one picks up would only pile up, so it gets the time of the turns left.
    const turns = task.taken ? 1 : Math.max(1, MAX_RESUMES + 2 - silentTurns(task));
    const idleMs = idleMsOf(state, task.to, context);
    return (
      Math.max(task.active_at, context.leadingSince, lastResumeAt(state)) +
      Math.ceil(idleMs * (turns + HEARTBEAT_SHARE))
    );
  },
  fire: (task, state, context) => {
    if (deliveryOf(task)) return completeFromContract(state, task, context);
    return cut(state, task, context);
  },
};

/** Closes a task that an earlier event has marked. Work that was already finished is delivered instead of failed. */
export const endings: TaskTimer = {
  dueAt: (task) => {
    if (!task.ending || (task.ending.status === 'failed' && deliveryOf(task))) return undefined;
    return task.ending.request === undefined ? 0 : NEXT_TICK;
  },
  fire: (task, state, context) => {
    const { status, by, request, reason } = task.ending as NonNullable<OpenTask['ending']>;
    const given = request === undefined ? reason : reasonIn(context.entry(request));
    return closeTree(state, task, { status, by, reason: given ?? `${by} cancelled it` }, context);
  },
};

export const deadlines: TaskTimer = {
  dueAt: ({ deadline, overdue }) => (deadline && !overdue ? Math.max(1, Date.parse(deadline)) : undefined),
  fire: (task, state, context) => {
    const { task_id, from, to, deadline, escalation_path } = task;
    const events: Proposal[] = [
      { type: 'task.overdue', task_id, agent: to },
      ...tell(state, context, delegatorOf(task), 'task.overdue', { task_id, deadline, assignee: to }),
    ];
    // One deadline is one question along each path, however many sub-tasks inherited it.
    const parent = parentOf(state, task);
    if (parent && parent.deadline === deadline && parent.escalation_path === escalation_path) return events;
    if (!mayEscalate(state, from)) return events;
    const question = `The task ${quote(task_id)}, given to ${to}, is past its deadline of ${deadline}. Wait, or cancel it?`;
    const asked = { reason: 'task_overdue', question, task_id, options: ['wait', CANCEL] };
    return [
      ...events,
      escalate(context, from, { kind: 'overdue' }, { ...asked, urgency: 'high' }, task.escalation_path),
    ];
  },
};
