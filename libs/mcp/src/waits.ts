import { type Delivered, RemitError, type TaskView } from '#protocol';
import type { CallOperation } from '#protocol/calls';
import { ackMailAboutTasks, ackMatching } from '#protocol/inbox-peek';
import { needsActionBy } from '#protocol/task-status';
import { longestFirst, type Report, type Source } from './results';
import { type BusAccess, report, withAdvice } from './tool';

/** Waits read state and hold nothing, so one that ends early, or whose answer is lost, can simply be made again. */

export type WaitTarget = { task_id: string } | { escalation_id: string } | { approval_id: string };

/** A wait that loses a race cannot be called off, so each is kept this short. */
const RACE_SECONDS = 10;

interface Outcome extends Report {
  isOver: boolean;
  task?: TaskView;
}

const over = (outcome: Report, task?: TaskView): Outcome => ({ ...outcome, isOver: true, task });

async function readTask(call: CallOperation, me: string, task_id: string, wait: number): Promise<Outcome> {
  const task = await call('getTask', { id: task_id, wait, until: 'actionable' });
  const { to, status, waiting_for, contract_id, progress } = task;
  const facts = { task_id, to, status, contract_id };
  if (task.closed_at) {
    const { assurance, verified_by, result, open_gaps, confidence, reason } = task;
    const ending = { ...facts, assurance, verified_by, result, open_gaps, confidence, reason };
    const sources = ['result', 'open_gaps', 'reason'].map((field) => ({ task_id, field }));
    return over(report(ending, undefined, ...sources), task);
  }
  if (!needsActionBy(task, me)) {
    const running = { ...facts, waiting_for, progress: progress ?? undefined };
    return { ...report(running, undefined, { task_id, field: 'progress' }), isOver: false, task };
  }
  const { envelope, close } = await call('getContract', { contract_id });
  if (waiting_for.includes('NEEDS_VERIFICATION'))
    return over(
      report(
        { ...facts, waiting_for, close },
        'Check the work yourself, then call verify_contract with this close.',
      ),
      task,
    );
  const asked = envelope.input_request ?? { question: envelope.agent_status.next_action };
  // The worker wrote `asked`, so none of its fields may stand in for the bus's.
  const { question, options, ...more } = asked as Record<string, unknown>;
  const details = Object.keys(more).length > 0 ? more : undefined;
  const advice = 'Call answer_contract, then wait again.';
  return over(
    report({ ...facts, waiting_for, close, question, options, details }, advice, { contract_id }),
    task,
  );
}

async function readAnswer(call: CallOperation, escalation_id: string, wait: number): Promise<Outcome> {
  const { status, answer, answered_by } = await call('getEscalation', { id: escalation_id, wait });
  if (status === 'open') return { facts: { escalation_id, status }, isOver: false };
  return over(
    report({ escalation_id, status, answer, answered_by }, undefined, { escalation_id, field: 'answer' }),
  );
}

async function readApproval(call: CallOperation, approval_id: string, wait: number): Promise<Outcome> {
  const { status, fingerprint, approved_by, reason, earlier_rejections } = await call('getApproval', {
    approval_id,
    wait,
  });
  const facts = { approval_id, status, fingerprint, approved_by, reason, earlier_rejections };
  if (status === 'pending') return { facts, isOver: false };
  if (status === 'executed')
    return over(report(facts, 'These commands have run already. Do not run them again.'));
  const advice =
    status === 'approved'
      ? 'Run the commands through run_approved, and in no other way.'
      : 'Do not run the commands.';
  return over(report(facts, advice));
}

function read(call: CallOperation, me: string, awaited: WaitTarget, wait: number): Promise<Outcome> {
  if ('task_id' in awaited) return readTask(call, me, awaited.task_id, wait);
  if ('escalation_id' in awaited) return readAnswer(call, awaited.escalation_id, wait);
  return readApproval(call, awaited.approval_id, wait);
}

/** How each stands, as soon as one is over or the time is up. */
async function readFirstOver(
  call: CallOperation,
  me: string,
  all: WaitTarget[],
  seconds: number,
): Promise<Outcome[]> {
  const readAll = (wait: number): Promise<Outcome>[] => all.map((each) => read(call, me, each, wait));
  if (all.length === 1) return Promise.all(readAll(seconds));
  const endMs = Date.now() + seconds * 1000;
  for (;;) {
    const outcomes = await Promise.all(readAll(0));
    const left = (endMs - Date.now()) / 1000;
    if (left <= 0 || outcomes.some(({ isOver }) => isOver)) return outcomes;
    await Promise.race(readAll(Math.min(left, RACE_SECONDS)));
  }
}

/** A notice's key is its event, a space, and the id of its approval or escalation. */
const noticeAmong =
  (keys: string[]) =>
  (message: Delivered): string | false => {
    const { event, escalation_id, approval_id } = message as Record<string, unknown>;
    const key = `${String(event)} ${String(approval_id ?? escalation_id)}`;
    return message.type === 'notice' && keys.includes(key) && key;
  };

/** If this fails, the model only reads a notice that it has no need of. */
export const ackNotices = ({ call, member }: BusAccess, keys: string[]): Promise<void> =>
  ackMatching(call, keys, noticeAmong(keys), member).catch(() => undefined);

/** Acks the mail that says no more than these outcomes. Returns the instructions that it met on the way. */
async function ackShown({ call, member }: BusAccess, me: string, outcomes: Outcome[]): Promise<object[]> {
  const tasks = outcomes.flatMap(({ task }) => (task?.from === me ? [task] : []));
  const decided = outcomes.flatMap(({ facts, isOver }) => {
    const { escalation_id, approval_id, status } = facts as Record<string, string | undefined>;
    if (!isOver) return [];
    return escalation_id
      ? [`escalation.${status} ${escalation_id}`]
      : approval_id
        ? [`approval.${status} ${approval_id}`]
        : [];
  });
  const notices = { keys: decided, matches: noticeAmong(decided) };
  const met = await ackMailAboutTasks(call, tasks, member, notices).catch(() => []);
  return met.map(({ task_id, from, body }) => ({ task_id, from, body }));
}

function howToContinue(pending: WaitTarget[]): string | undefined {
  if (pending.length === 0) return undefined;
  const how = pending.length === 1 ? JSON.stringify(pending[0]) : 'the ids that are not over';
  return `Not over yet. Call wait with ${how} to go on, or do other work first.`;
}

const valuesBySource = ({ facts, sources = [] }: Report): [Source, unknown][] =>
  sources.map((source) => [source, source.field ? Reflect.get(facts, source.field) : facts]);

export async function waitFor(bus: BusAccess, all: WaitTarget[], seconds: number): Promise<Report> {
  const { id: me } = (await bus.call('whoami', {})).agent;
  const outcomes = await readFirstOver(bus.call, me, all, seconds);
  const instructions = await ackShown(bus, me, outcomes);
  const facts = all.length === 1 ? outcomes[0]?.facts : { outcomes: outcomes.map((each) => each.facts) };
  const isSteered = instructions.length > 0;
  return withAdvice(
    {
      facts: isSteered ? { instructions, ...facts } : { ...facts },
      sources: longestFirst(outcomes.flatMap(valuesBySource)),
    },
    ...new Set(outcomes.map(({ advice }) => advice)),
    howToContinue(all.filter((_, i) => !outcomes[i]?.isOver)),
    isSteered ? 'The instructions here are for your own work.' : undefined,
  );
}

/** For the wait that follows a request: if it fails, the model must still learn the id of what it has created. */
export function keepingId(id: WaitTarget, outcome: Promise<Report>): Promise<Report> {
  return outcome.catch((error: unknown) => {
    if (!(error instanceof RemitError)) throw error;
    return report(id, `It was sent, but not read back (${error.code}). Call wait with this id.`);
  });
}
