import {
  assertInstructionsRead,
  type TaskClosed,
  taskWaiting,
  waitMs,
  bodyOf,
  type Commands,
  type Context,
  identify,
  type Identity,
  type Proposal,
} from '#domain';
import {
  areOtherCommits,
  type Assurance,
  commitIn,
  type MessageOf,
  quote,
  RemitError,
  parseJson,
} from '#protocol';
import { Fifo } from '#util';
import { planReport } from '../budgets/reports';
import { assertHandoverRecorded } from './handover';
import { pauseOf } from './holds';
import { hasRetryLeft, retry } from './retries';
import { misaddressed, type Planner, reachable } from '../mail/plan';
import { permittedTask } from '../permissions';
import type { OpenTask } from './state';
import type { PolicyState } from '../state';
import { requireOpen } from './task-chain';
import { HEARTBEAT_SHARE, idleMsOf } from './timers';
import { closeTree, isOut } from './closure';

/** The open task that `worker` may answer for in this turn. */
function heldTask(state: PolicyState, id: string, worker: Identity, turn: number | undefined): OpenTask {
  const task = requireOpen(permittedTask(state, worker, 'respond', id));
  if (turn !== undefined && turn !== task.turn) {
    throw new RemitError(
      'LEASE_LOST',
      `The task ${quote(id)} is in turn ${task.turn}, not ${turn}. Stop work on this turn.`,
    );
  }
  if (task.held && !task.taken) throw taskWaiting(id);
  return task;
}

/** The router keeps a paused agent's tasks queued. The agent may still end one of them, but not start it. */
function assertMayWorkOn(state: PolicyState, task: OpenTask): void {
  if (task.started || task.leased || !pauseOf(state, task)) return;
  assertHandoverRecorded(state, task.to);
  throw taskWaiting(task.task_id);
}

const PROGRESS_PER_MINUTE = 600;

function assertProgressRate({ progressWindows }: PolicyState, { task_id }: OpenTask, { now }: Context): void {
  const retry_after_ms = waitMs(progressWindows.get(task_id) ?? Fifo.empty, now, PROGRESS_PER_MINUTE);
  if (retry_after_ms <= 0) return;
  const message = `A task may report progress ${PROGRESS_PER_MINUTE} times a minute. Send only the latest.`;
  throw new RemitError('RATE_LIMITED', message, { retry_after_ms });
}

/** Progress always shows in the task's view, so it need not be what fills an inbox. */
const hasRoomForProgress = (state: PolicyState, agent: string, { config }: Context): boolean =>
  (state.inboxes.get(agent)?.backlog ?? 0) < config.inboxLimit / 2;

/** The gate: it trusts what is stored, never the message. Returns how far the result can be trusted. */
function passGate(
  state: PolicyState,
  task: OpenTask,
  worker: Identity,
  commit: string | undefined,
  context: Context,
): Assurance {
  if (task.open_children > 0) {
    const [child] = state.tasks.keysWhere('parent', task.task_id);
    const open = `${task.open_children} open sub-task(s), such as ${quote(child as string)}`;
    throw new RemitError(
      'CHILDREN_OPEN',
      `The task ${quote(task.task_id)} has ${open}. Wait for them, or cancel them.`,
    );
  }
  if (task.contract?.verified_by) {
    // A response could carry a result that the verifier never saw.
    const message = `The contract ${task.contract_id} has been verified, and the bus delivers the result that was judged.`;
    throw new RemitError('CONTRACT_CLOSED', message);
  }
  if (task.checks && areOtherCommits(task.contract?.commit, commit)) {
    const message = `The result names the commit ${commit}, but the task's checks ran on ${task.contract?.commit}.`;
    throw new RemitError('CONTRACT_REJECTED', message);
  }
  if (task.contract?.state === 'COMPLETE') return 'self_reported';
  const verified = task.verifier !== undefined || task.plan_task_id !== undefined;
  if (!worker.contracts && !verified && !task.checks) return 'unverified';
  const advice = verified
    ? 'Finalize it as NEEDS_VERIFICATION for its verifier'
    : `Record ${task.checks ? "a passing run of each of the task's checks" : 'your evidence'} and finalize it`;
  const checks =
    task.checks && bodyOf<MessageOf<'task_delegation'>>(context.entry(task.position)).task.checks;
  const toRun = checks ? ` Its checks: ${checks.map((check) => quote(check)).join(', ')}.` : '';
  const message = `The contract ${task.contract_id} is not finalized as COMPLETE. ${advice}, or answer failed.${toRun}`;
  throw new RemitError('CONTRACT_NOT_FINALIZED', message);
}

/** Rules get a message's outline, which leaves out its result. */
const parseResult = (text: string): unknown =>
  (parseJson(text.trimStart()) as MessageOf<'task_response'>).result ?? null;

export const planResponse: Planner<'task_response'> = (
  state,
  { message, text, sender, instance },
  context,
) => {
  const { task_id, status } = message;
  const task = heldTask(state, task_id, sender, message.turn);
  const recipients = reachable(state, [task.from]);
  const warnings = misaddressed(state, sender, message.to, recipients);
  const { usage } = message;
  const stamps = { contract_id: task.contract && task.contract_id, traceparent: task.traceparent };
  const plan = { recipients, task_id, instance: task.from_instance, stamps, warnings };
  const reported = (closes: boolean): Proposal[] =>
    usage ? planReport(state, task, usage, { closes }, context) : [];

  if (status === 'accepted' || status === 'in_progress') {
    assertMayWorkOn(state, task);
    assertProgressRate(state, task, context);
    const accepted = status === 'accepted' || undefined;
    const events: Proposal[] = [
      { type: 'task.progressed', task_id, agent: sender.id, instance, accepted },
      ...reported(false),
    ];
    return { ...plan, recipients: hasRoomForProgress(state, task.from, context) ? recipients : [], events };
  }
  // The delegator gets a notice in place of the response, which it would take for the end of the task.
  if (status === 'failed' && hasRetryLeft(task))
    return {
      ...plan,
      recipients: [],
      events: [...retry(state, task, parseResult(text), context), ...reported(false)],
    };

  let assurance: Assurance | undefined;
  if (status === 'completed') {
    assertInstructionsRead(state, task_id, message.instructions_read);
    assurance = passGate(state, task, sender, task.checks ? commitIn(parseResult(text)) : undefined, context);
  }
  const closing = closeTree(state, task, { status, by: sender.id, responded: true, assurance }, context);
  // The report rides on `task.closed`, which must come straight after the response.
  const [report, ...overruns] = reported(true);
  if (report) (closing[0] as TaskClosed).usage = usage;
  return {
    ...plan,
    stamps: { assurance, ...stamps },
    gaps_at: task.gaps_at,
    events: [...closing, ...overruns],
  };
};

export const planCancel: Planner<'task_cancel'> = (state, { message, sender, ref }, context) => {
  const { task_id } = message;
  const task = requireOpen(permittedTask(state, sender, 'cancel', task_id));
  const recipients = isOut(state, task) ? [task.to] : [];
  const reason = message.reason ?? `${sender.id} cancelled it`;
  return {
    recipients,
    task_id,
    instance: task.to_instance,
    events: closeTree(state, task, { status: 'cancelled', by: sender.id, cancelRef: ref, reason }, context),
    warnings: misaddressed(state, sender, message.to, recipients),
  };
};

export const heartbeatCommands: Commands<PolicyState, 'heartbeat'> = {
  heartbeat: (state, { caller, input: { id, turn } }, context) => {
    const worker = identify(state, caller);
    const task = heldTask(state, id, worker, turn);
    assertMayWorkOn(state, task);
    const idle_ms = idleMsOf(state, caller.id, context);
    const { instance = task.to_instance } = caller;
    // While the delegation is unacked, a heartbeat renews its lease too, which may be the shorter limit.
    const leaseMs = task.leased ? (worker.ack_timeout_ms ?? context.config.ackTimeoutMs) : Infinity;
    const quietMs = Math.min(idle_ms, leaseMs) * HEARTBEAT_SHARE;
    const known = task.taken && instance === task.to_instance && context.now - task.active_at < quietMs;
    const events: Proposal[] = known
      ? []
      : [{ type: 'task.heartbeat', task_id: id, agent: caller.id, instance }];
    return { events, reply: { id, turn: task.turn, idle_ms } };
  },
};
