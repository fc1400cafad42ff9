import { RemitError } from '#protocol';
import { ackMailAboutTasks } from '#protocol/inbox-peek';
import { needsActionBy } from '#protocol/task-status';
import { type BusAccess, report } from './tool';

/** Waits read state and hold nothing, so one that ends early, or whose answer is lost, can simply be made again. */

const howToContinue = (field: string, id: string): string =>
  `Not over yet. Call wait with ${JSON.stringify({ [field]: id })} to go on, or do other work first.`;

export async function waitForTask({ call, member }: BusAccess, id: string, wait: number): Promise<string> {
  const { agent: me } = await call('whoami', {});
  const task = await call('getTask', { id, wait, until: 'actionable' });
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
    progress,
  } = task;
  const facts = { task_id: id, to, status, contract_id };
  if (task.closed_at) {
    const met = task.from === me.id ? await ackMailAboutTasks(call, [task], member).catch(() => []) : [];
    const instructions = met.map(({ task_id, from, body }) => ({ task_id, from, body }));
    return report(
      { ...facts, assurance, verified_by, result, open_gaps, confidence, reason },
      met.length > 0 ? `Instructions for your own work: ${report(instructions)}` : undefined,
    );
  }
  if (!needsActionBy(task, me.id))
    return report({ ...facts, waiting_for, progress: progress ?? undefined }, howToContinue('task_id', id));
  const { envelope, close } = await call('getContract', { contract_id });
  if (waiting_for.includes('NEEDS_VERIFICATION'))
    return report(
      { ...facts, waiting_for, close },
      'Check the work yourself, then call verify_contract with this close.',
    );
  const asked = envelope.input_request ?? { question: envelope.agent_status.next_action };
  return report({ ...facts, waiting_for, ...asked }, 'Call answer_contract, then wait again.');
}

export async function waitForAnswer({ call }: BusAccess, id: string, wait: number): Promise<string> {
  const { status, answer, answered_by } = await call('getEscalation', { id, wait });
  const facts = { escalation_id: id, status };
  return status === 'open'
    ? report(facts, howToContinue('escalation_id', id))
    : report({ ...facts, answer, answered_by });
}

export async function waitForApproval(
  { call }: BusAccess,
  approval_id: string,
  wait: number,
): Promise<string> {
  const { status, fingerprint, approved_by, reason, earlier_rejections } = await call('getApproval', {
    approval_id,
    wait,
  });
  const facts = { approval_id, status, fingerprint, approved_by, reason, earlier_rejections };
  if (status === 'pending') return report(facts, howToContinue('approval_id', approval_id));
  if (status === 'executed') return report(facts, 'These commands have run already. Do not run them again.');
  const advice =
    status === 'approved'
      ? `Run the commands with \`remit approvals run ${approval_id}\`, and in no other way.`
      : 'Do not run the commands.';
  return report(facts, advice);
}

/** For the wait that follows a request: if it fails, the model must still learn the id of what it has created. */
export function keepingId(id: Record<string, string>, outcome: Promise<string>): Promise<string> {
  return outcome.catch((error: unknown) => {
    if (!(error instanceof RemitError)) throw error;
    return report(id, `It was sent, but not read back (${error.code}). Call wait with this id.`);
  });
}
