import { type AgentState, DONE, type EnvelopePatch } from './envelope';
import type { ApprovalView, Params } from './operations';

export interface Closing {
  /** Default: the state that the contract already declares. */
  state?: AgentState;
  patch?: EnvelopePatch;
  result?: unknown;
  /** For APPROVAL_REQUEST: the approval to wait for. */
  approval?: Pick<ApprovalView, 'approval_id' | 'commands' | 'rationale'>;
}

/** The part of a finalize request that says how the turn closes. Every client builds it here. */
export function finalizeRequest({
  state,
  patch,
  result,
  approval,
}: Closing): Pick<Params<'finalizeContract'>, 'patch' | 'result'> {
  const mayDeliver = state === undefined || state === 'COMPLETE' || state === 'NEEDS_VERIFICATION';
  const defaults = state === 'COMPLETE' ? DONE : undefined;
  const approval_request = approval && {
    approval_id: approval.approval_id,
    commands: approval.commands,
    exact_content: approval.commands.join('\n'),
    operation: approval.rationale,
  };
  return {
    patch: {
      ...patch,
      ...(approval_request && { approval_request }),
      agent_status: { ...defaults, ...patch?.agent_status, ...(state && { agent_state: state }) },
    },
    // With a result, even null, the finalize is the task's response too.
    result: mayDeliver ? (result ?? null) : result,
  };
}
