import type { Context, Proposal } from '#domain';
import { BUS, commandSet, type Envelope, fingerprintOf, shorten } from '#protocol';
import type { Problems } from '../envelope/problems';
import { type Approval, type ContractsState, findApproval, type OpenContract } from '../state';
import type { Resumption } from '../turns/resumption';
import { request, syntaxProblems, unusedApproval } from './requests';

/** How a finalize as APPROVAL_REQUEST comes to wait for an approval. */

const RATIONALE_LENGTH = 20_000;

export function checkApprovalRequest(
  state: ContractsState,
  contract: OpenContract,
  envelope: Envelope,
  problems: Problems,
): void {
  const { approval_id, commands, commit } = envelope.approval_request ?? {};
  const isOwn = typeof approval_id === 'string' && contract.approvals?.includes(approval_id);
  if (typeof approval_id === 'string' && !isOwn) {
    problems.add(
      'APPROVAL_ID_NOT_PENDING',
      'approval_request.approval_id',
      'is not an approval of this contract: request one and cite its id, or set this to null',
    );
  }
  if (envelope.agent_status.agent_state !== 'APPROVAL_REQUEST' || !commands) return;
  const refuse = (key: string, problem: string): void =>
    problems.add('APPROVAL_REQUEST_SHAPE', `approval_request.${key}`, problem);
  const { error } = commandSet.partial().safeParse({ commands, commit: commit ?? undefined });
  for (const { path, message } of error?.issues ?? []) refuse(path.join('.'), `is not valid: ${message}`);
  for (const { message } of error ? [] : syntaxProblems(commands))
    refuse('commands', `are not plain: ${message}`);
  if (isOwn && findApproval(state, approval_id).fingerprint !== fingerprintOf(commands)) {
    refuse('commands', `differ from those of ${approval_id}: set approval_id to null to ask for these`);
  }
}

export interface Awaited {
  approval_id: string;
  events: Proposal[];
  /** The human was quicker than the finalize, so the turn goes straight on. */
  decided?: Resumption;
}

function awaited({ approval_id, status, approved, ended }: Approval): Awaited {
  if (status === 'pending') return { approval_id, events: [] };
  const by = (ended ?? approved)?.by ?? BUS;
  return {
    approval_id,
    events: [],
    decided: { by, cause: `approval.${status}`, answer: ended?.reason, approval_id },
  };
}

/** Undefined if what is to be approved is no set of commands, and so a question for the humans' queue. */
export function awaitApproval(
  state: ContractsState,
  contract: OpenContract,
  envelope: Envelope,
  context: Context,
): Awaited | undefined {
  const {
    approval_id,
    commands,
    exact_content = '',
    operation,
    commit: given,
  } = envelope.approval_request ?? {};
  if (typeof approval_id === 'string') return awaited(findApproval(state, approval_id));
  const commit = given ?? undefined;
  const unused = unusedApproval(state, contract, {
    commands: commands ?? exact_content.trim().split(/\r?\n/),
    commit,
  });
  if (unused) return awaited(unused);
  if (!commands) return undefined;
  const rationale = shorten(operation?.trim() || envelope.agent_status.next_action, RATIONALE_LENGTH);
  const requested = request(state, contract, { commands, rationale, commit }, context);
  return { approval_id: requested.approval_id, events: [requested] };
}
