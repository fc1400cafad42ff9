import type {
  Assurance,
  Budget,
  ClosedStatus,
  ConflictDecision,
  Scope,
  Urgency,
  UsageReport,
} from '#protocol';
import type { BudgetUnit } from './budget';

/** What a delegation fixes for good. Scope, repository and deadline include what is inherited. */
export interface TaskTerms {
  task_id: string;
  ref: string;
  from: string;
  to: string;
  /** The teams that its assignee and its delegator were in. */
  team?: string;
  from_team?: string;
  depth: number;
  contract_id: string;
  parent_task_id?: string;
  root_task_id?: string;
  scope?: Scope;
  repository?: string;
  deadline?: string;
  escalation_path?: string;
  /** Reviews the sub-tasks of this one. */
  scope_reviewer?: string;
  plan_task_id?: string;
  verifier?: string;
  /** How many it has. Their text is in the delegation's body. */
  checks?: number;
  priority?: Urgency;
  not_before?: string;
  retries?: number;
  retry_of?: string;
  budget?: Budget;
  traceparent?: string;
}

export interface Dependency {
  on: string;
  /** Once it has closed: how, and the position of its closing response. */
  status?: ClosedStatus;
  response?: number;
}

/** Comes straight after its delegation in the log. */
export interface TaskOpened extends TaskTerms {
  type: 'task.opened';
  instance?: string;
  /** Its delegation goes out later, as a `message.issued`. */
  held?: true;
  /** It is held until this one's verdict. */
  reviewer?: string;
  dependencies?: Dependency[];
}

/** Policy's facts about tasks. `agent` is the assignee. */
export type TaskEvent =
  | TaskOpened
  | { type: 'task.reviewed'; task_id: string; by: string; verdict: 'approve' | 'reject' }
  /** The assignee answered that it is at work, or sent a heartbeat. */
  | {
      type: 'task.progressed' | 'task.heartbeat';
      task_id: string;
      agent: string;
      instance?: string;
      accepted?: true;
    }
  /** `turn` failed, in the response just before, and the next goes out at `retry_at`. */
  | {
      type: 'task.retrying';
      task_id: string;
      agent: string;
      contract_id: string;
      turn: number;
      retry_at: string;
    }
  /** No one has claimed it for too long. */
  | { type: 'task.stalled'; task_id: string; agent: string; told: 'delegator' | 'humans' }
  /** Its handler was told that a pause began or ended. */
  | { type: 'task.paused' | 'task.unpaused'; task_id: string; agent: string }
  /** Cancels the tasks from and to `agent`, or with none every tree; with `team`, only that team's. The body is the request. */
  | { type: 'task.cancel_requested'; by: string; agent?: string; assigned_only?: true; team?: string }
  /** `turn` fell silent. Unless `final`, the task goes out again as `resume_ref`. */
  | {
      type: 'task.cut';
      task_id: string;
      agent: string;
      contract_id: string;
      turn: number;
      resume_ref?: string;
      final?: true;
    }
  /** A human gave a task that had used up its turns another. */
  | { type: 'task.resumed'; task_id: string; agent: string; resume_ref: string }
  /** The body is the request, with its `reason`. */
  | { type: 'task.disputed'; task_id: string; agent: string; by: string }
  | { type: 'task.overdue'; task_id: string; agent: string }
  | TaskClosed;

/** Unless the assignee closed it, the body is `{"reason":…}`. */
export interface TaskClosed {
  type: 'task.closed';
  task_id: string;
  from: string;
  agent: string;
  contract_id: string;
  status: ClosedStatus;
  by: string;
  assurance?: Assurance;
  /** The entry just before is the closing response. */
  responded?: true;
  /** The message that tells the assignee to stop. */
  cancel_ref?: string;
  /** The closing response's report. */
  usage?: UsageReport;
  /** A human started it, and the operator's webhook is to be told. */
  announce?: true;
}

/** What the bus asked about, which decides what an answer sets off. Events store it as `matter`. */
export type EscalationCause =
  | { kind: 'overdue' | 'silent' | 'scope_review' }
  | { kind: 'unclaimed'; assignee: string }
  | { kind: 'budget'; unit: BudgetUnit }
  | { kind: 'daily_budget' }
  | { kind: 'conflict'; conflict_id: string }
  | { kind: 'reply_loop'; ref: string }
  /** `helpers` did a part of its work, and may not answer. With `rework`, the answer can cancel its task. */
  | { kind: 'contract'; contract_id: string; helpers?: readonly string[]; rework?: true };

/** Policy's, but the contracts service opens and closes those about a contract. */
export type EscalationEvent =
  /** The bus's question is the body. An agent's is the message just before it in the log. */
  | {
      type: 'escalation.opened';
      escalation_id: string;
      agent: string;
      urgency: Urgency;
      blocking: boolean;
      task_id?: string;
      escalation_path?: string;
      instance?: string;
      matter?: EscalationCause;
      /** The operator's webhook is to be told. */
      announce?: true;
    }
  /** The body is the request, `{"answer":…}`. */
  | {
      type: 'escalation.answered';
      escalation_id: string;
      agent: string;
      by: string;
      task_id?: string;
      matter?: EscalationCause;
    }
  | { type: 'escalation.closed'; escalation_id: string; agent: string; reason: string; task_id?: string };

export type ConflictEvent =
  /** Comes straight after its request in the log. */
  | {
      type: 'conflict.opened';
      conflict_id: string;
      from: string;
      resolver: string;
      parties: string[];
      files: string[];
      deadline: string;
    }
  | { type: 'conflict.resolved'; conflict_id: string; by: string; decision: ConflictDecision }
  /** It ends without a ruling, because `from`, who raised it, was revoked. */
  | { type: 'conflict.closed'; conflict_id: string; from: string };

/** `subject` is the call's `webhook-id`. */
export type WebhookEvent =
  | { type: 'webhook.delivered'; subject: string }
  | {
      type: 'webhook.failed';
      subject: string;
      attempt: number;
      error: string;
      retry_after_ms?: number;
      final: boolean;
    };
