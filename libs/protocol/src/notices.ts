import type { Budget, UsageTotal } from './budget';
import type { ClosingState } from './envelope';
import type { ErrorBody } from './errors';

interface AboutMessage {
  ref: string;
  message_id: string;
  to: string;
  task_id?: string;
}

interface TaskClosed {
  task_id: string;
  by: string;
  reason?: string;
}

/** With `agent` it is about that agent's daily budget, which the task's report used. */
interface AboutBudget {
  task_id: string;
  agent?: string;
  usage: Partial<UsageTotal>;
  budget?: Budget;
}

interface AboutContract {
  contract_id: string;
  task_id?: string;
}

interface ApprovalDecided extends AboutContract {
  approval_id: string;
  by: string;
  reason?: string;
}

/** The fields of each kind of notice, by its `event`. The bus can send no notice that is not declared here. */
export interface NoticeFacts {
  /** Where one notice covers `count` messages, its code is the last one's, which may be `DUPLICATE`. */
  'message.refused': {
    error: Omit<ErrorBody, 'code'> & { code: string };
    message_id?: string;
    count?: number;
  };
  'message.dead_lettered': AboutMessage & { attempts: number };
  'message.expired': AboutMessage;
  'task.cut': { task_id: string; turn: number; contract_id?: string };
  'task.overdue': { task_id: string; deadline?: string; assignee: string };
  'task.disputed': { task_id: string; by: string; reason: string };
  'task.retrying': { task_id: string; turn: number; retry_at: string; retries_left: number; error: string };
  'task.unclaimed': { task_id: string; assignee: string; queued_at: string; deadlocked?: string[] };
  'task.paused': { task_id: string; cause: 'pause' | 'budget'; by: string; reason?: string };
  'task.unpaused': { task_id: string };
  'budget.warning': AboutBudget;
  'budget.exhausted': AboutBudget & { unit: string };
  'task.cancelled': TaskClosed;
  'task.failed': TaskClosed;
  'task.rejected': TaskClosed;
  'scope.review_requested': {
    task_id: string;
    parent_task_id: string;
    delegator: string;
    description: string;
    parent_description: string;
    answer_by: string;
  };
  'escalation.answered': { escalation_id: string; answer: string; answered_by: string; task_id?: string };
  'escalation.closed': { escalation_id: string; task_id?: string; reason?: string };
  'conflict.closed': { conflict_id: string; reason: string };
  'contract.needs_input': AboutContract & {
    agent: string;
    question: string;
    options: string[];
    next_action: string;
  };
  'contract.needs_verification': AboutContract & {
    agent: string;
    goal?: string;
    success_criteria: string[];
    checks: string[];
    plan_task_id?: string;
    close: number;
    commit?: string;
  };
  /** With `escalation_id`, the humans have been asked for the verdict. */
  'contract.verdict_overdue': AboutContract & {
    agent: string;
    verifier: string;
    close: number;
    escalation_id?: string;
  };
  'contract.rework_limit': AboutContract & { agent: string; failed_verdicts: number; escalation_id: string };
  'contract.resumed': AboutContract & {
    cause: string;
    by: string;
    turn: number;
    next_action: string;
    waited_in?: ClosingState;
    close?: number;
    answer?: string;
    approval_id?: string;
    evidence?: unknown;
    checks?: unknown;
  };
  'contract.verified': AboutContract & { close: number; by: string };
  'approval.approved': ApprovalDecided;
  'approval.rejected': ApprovalDecided;
  'approval.revoked': ApprovalDecided;
  'approval.expired': ApprovalDecided;
  'approval.frozen': ApprovalDecided;
}

export type NoticeEvent = keyof NoticeFacts;

/** The fields of a notice that are left to give once a helper has filled in `Common`. */
export type OwnFacts<Event extends NoticeEvent, Common extends string> = Omit<NoticeFacts[Event], Common>;
