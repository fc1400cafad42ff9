import type { ClosingState, UsageReport } from '#protocol';

/** The contracts service's facts. `agent` is the contract's owner. */

export type { ClosingState };

export interface AboutContract {
  contract_id: string;
  agent: string;
  task_id?: string;
}

interface Keyed {
  /** The digest of the caller's Idempotency-Key. */
  key?: string;
}

/** A contract keeps the first of each that it is given. */
export interface Bindings {
  plan_task_id?: string;
  session_id?: string;
}

interface OwnersAct extends AboutContract, Keyed {
  turn?: number;
  instance?: string;
}

/** Where the findings of a write come from. */
export interface Provenance {
  /** A program saw them happen. */
  observed?: true;
  /** Only this run was observed, so the runs that the worker claims still count. */
  claims_count?: true;
  /** What was checked out when their commands ran. */
  commit?: string;
}

export type ContractEscalationCause = 'verifier_silent' | 'verifier_inactive' | 'rework_limit';

/** Why a wait ended, other than by a verdict. */
export type ResumeCause = 'answered' | 'withdrawn' | `approval.${'approved' | ApprovalEnd}`;
export type ApprovalEnd = 'rejected' | 'revoked' | 'expired' | 'frozen' | 'executed' | 'cancelled';

/**
 * Policy reads these too. Each counts only if its task is still open at that point of the log, and, where
 * it has a `turn`, only if that is still the task's turn.
 */
export type ContractEvent =
  /** A draft for a turn that has no task. A task's contract is born in `task.opened`. */
  | ({ type: 'contract.opened' } & OwnersAct & Bindings)
  /** The body is `{field, value}`, or `{patch}` for a fill. An `init` only binds. */
  | ({ type: 'contract.written'; op: 'set' | 'add' | 'fill' | 'init' } & OwnersAct & Bindings & Provenance)
  /** The body is the finalize request. With `responds` it carries a `result`, which is the task's response. */
  | ({
      type: 'contract.finalized';
      state: ClosingState;
      responds?: true;
      /** The commit that its result names, or else the one that its checks ran on. */
      commit?: string;
      /** Its owner took the last close back, or has closed it very often. Limits treat it as new work. */
      repeated?: true;
      usage?: UsageReport;
      /** What it now waits for. */
      approval_id?: string;
      escalation_id?: string;
      /** Who is asked for the verdict. */
      verifier?: string;
    } & OwnersAct &
      Bindings)
  /** Its wait is over and the draft is open again. The body, if any, is `{answer}`. */
  | ({ type: 'contract.resumed'; by: string; cause: ResumeCause; approval_id?: string } & AboutContract &
      Keyed)
  /** The body is the verifier's request, with its `evidence`. Format 1 did not store which `close` it judged. */
  | ({
      type: 'contract.verified';
      by: string;
      close?: number;
      result: 'pass' | 'fail';
      commit?: string;
    } & AboutContract &
      Keyed)
  /** Its verifier has been silent for an idle limit, and the delegator is told. */
  | ({ type: 'contract.verdict_overdue' } & AboutContract)
  /** The bus has put it in the humans' queue. */
  | ({ type: 'contract.escalated'; cause: ContractEscalationCause; escalation_id: string } & AboutContract)
  /** Follows a write or finalize that added open gaps to a task's contract. The body is `{open_gaps}`. */
  | ({ type: 'contract.gaps_added'; turn: number } & AboutContract)
  /** A turn asked to end with its contract not finalized. With `degraded` it was let go. */
  | ({ type: 'contract.gate_refused'; degraded?: true } & OwnersAct)
  /** A draft with no task fell silent. It is abandoned if it is never taken up again, or its owner is revoked. */
  | ({ type: 'contract.reaped' | 'contract.abandoned' } & AboutContract);

export interface AboutApproval extends AboutContract {
  approval_id: string;
}

/** An approval also ends, with no event of its own, when its contract does, and freezes when a command fails. */
export type ApprovalEvent =
  /** The body is `{commands, rationale, commit}`. With `announce`, policy tells the operator's webhook. */
  | ({
      type: 'approval.requested';
      fingerprint: string;
      /** Unlike the fingerprint, the same however the commands are spaced or quoted. */
      words_digest?: string;
      commands: number;
      commit?: string;
      announce?: true;
    } & AboutApproval &
      Keyed)
  /** The body is the approver's request, with its signature. */
  | ({ type: 'approval.approved'; by: string; fingerprint: string } & AboutApproval)
  /** The body, if any, is `{reason}`. */
  | ({ type: 'approval.rejected' | 'approval.revoked'; by: string } & AboutApproval)
  /** `frozen`: a reservation was never settled. */
  | ({ type: 'approval.expired' | 'approval.frozen' } & AboutApproval)
  | ({ type: 'approval.reserved'; command_index: number; turn: number } & AboutApproval & Keyed)
  /** The body is `{output}`. */
  | ({ type: 'approval.settled'; command_index: number; exit_code: number } & AboutApproval & Keyed);
