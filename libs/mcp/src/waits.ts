import { setTimeout as sleep } from 'node:timers/promises';
import { RemitError, type TaskView } from '#protocol';
import { ackMailAboutTasks } from '#protocol/inbox-peek';
import { type Port, report } from './tool';

/** Waits read state and hold nothing, so one that ends early, or whose answer is lost, can simply be made again. */

const FIRST_PAUSE_MS = 5;
const MAX_PAUSE_MS = 1000;

async function poll<Value>(
  read: () => Promise<Value>,
  isOver: (value: Value) => boolean,
  seconds: number,
  gone?: AbortSignal,
): Promise<Value> {
  const endMs = Date.now() + seconds * 1000;
  let value = await read();
  for (let pauseMs = FIRST_PAUSE_MS; !isOver(value) && Date.now() < endMs; pauseMs *= 1.5) {
    await sleep(Math.min(pauseMs, MAX_PAUSE_MS, endMs - Date.now()), undefined, { signal: gone });
    // A blip must not hide the id of what was just created.
    value = await read().catch((error: unknown) => {
      if (error instanceof RemitError && error.code === 'UNAVAILABLE') return value;
      throw error;
    });
  }
  return value;
}

const resume = (field: string, id: string): string =>
  `Not over yet. Call wait with ${JSON.stringify({ [field]: id })} to go on, or do other work first.`;

/** What its delegator may have to act on. */
const asks = ({ waiting_for }: TaskView): boolean =>
  waiting_for.includes('NEEDS_INPUT') || waiting_for.includes('NEEDS_VERIFICATION');

export async function waitForTask({ call, gone }: Port, id: string, seconds: number): Promise<string> {
  const { agent: me } = await call('whoami', {});
  const needsMe = (task: TaskView): boolean =>
    asks(task) &&
    me.id === (task.waiting_for.includes('NEEDS_INPUT') ? task.from : (task.verifier ?? task.from));
  const task = await poll(
    () => call('getTask', { id }),
    (each) => each.closed_at !== null || needsMe(each),
    seconds,
    gone,
  );
  const {
    to,
    status,
    waiting_for,
    contract_id,
    assurance,
    verified_by,
    result,
    open_gaps,
    confidence,
    reason,
  } = task;
  const facts = { task_id: id, to, status, contract_id };
  if (task.closed_at) {
    if (task.from === me.id) await ackMailAboutTasks(call, [task]).catch(() => undefined);
    return report({ ...facts, assurance, verified_by, result, open_gaps, confidence, reason });
  }
  if (!needsMe(task)) return report({ ...facts, waiting_for }, resume('task_id', id));
  const { envelope, close } = await call('getContract', { contract_id });
  if (waiting_for.includes('NEEDS_VERIFICATION'))
    return report(
      { ...facts, waiting_for, close },
      'Check the work yourself, then call verify_contract with this close.',
    );
  const asked = envelope.input_request ?? { question: envelope.agent_status.next_action };
  return report({ ...facts, waiting_for, ...asked }, 'Call answer_contract, then wait again.');
}

export async function waitForAnswer({ call, gone }: Port, id: string, seconds: number): Promise<string> {
  const { status, answer, answered_by } = await poll(
    () => call('getEscalation', { id }),
    (each) => each.status !== 'open',
    seconds,
    gone,
  );
  const facts = { escalation_id: id, status };
  return status === 'open'
    ? report(facts, resume('escalation_id', id))
    : report({ ...facts, answer, answered_by });
}

export async function waitForApproval(
  { call, gone }: Port,
  approval_id: string,
  seconds: number,
): Promise<string> {
  const { status, fingerprint, approved_by, reason, earlier_rejections } = await poll(
    () => call('getApproval', { approval_id }),
    (each) => each.status !== 'pending',
    seconds,
    gone,
  );
  const facts = { approval_id, status, fingerprint, approved_by, reason, earlier_rejections };
  if (status === 'pending') return report(facts, resume('approval_id', approval_id));
  const advice =
    status === 'approved'
      ? `Run the commands with \`remit approvals run ${approval_id}\`, and in no other way.`
      : 'Do not run the commands.';
  return report(facts, advice);
}
