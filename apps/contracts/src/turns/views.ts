import { iso } from '#domain';
import {
  type ContractProgress,
  type ContractSummary,
  type ContractView,
  type EvidenceList,
  type TimelineEntry,
  shorten,
} from '#protocol';
import { Fifo } from '#util';
import { countsOf, type ContractDraft, SUMMARY_LENGTH } from '../envelope/draft';
import { wordsAt } from '../envelope/evidence';
import { type Contract, type DraftSummary, isEnded } from '../state';

const TIMELINE_PAGE = 1000;

export const summarizeDraft = (draft?: ContractDraft): DraftSummary => ({
  phase: draft?.head.work_phase,
  counts: countsOf(draft),
  next_action: shorten(draft?.head.agent_status.next_action ?? 'pending', SUMMARY_LENGTH),
  bytes: draft?.bytes ?? 0,
  valuesWritten: draft?.valuesWritten,
});

const draftSummaryOf = (contract: Contract): DraftSummary =>
  isEnded(contract) ? (contract.summary ?? summarizeDraft()) : summarizeDraft(contract.draft);

export function statusOf(contract: Contract): ContractProgress['status'] {
  if (isEnded(contract) || contract.finalized?.state === 'COMPLETE') return 'closed';
  return contract.finalized ? 'waiting' : 'open';
}

export const stateOf = ({ finalized }: Contract): ContractProgress['state'] =>
  finalized?.state ?? 'IN_PROGRESS';

export function progressView(
  contract: Contract,
  { phase, counts } = draftSummaryOf(contract),
): ContractProgress {
  const { terms, turn } = contract;
  return {
    contract_id: terms.contract_id,
    status: statusOf(contract),
    state: stateOf(contract),
    phase: phase ?? null,
    counts,
    turn,
  };
}

export function summarize(contract: Contract): ContractSummary {
  const { terms, finalized } = contract;
  const summary = draftSummaryOf(contract);
  const ended = isEnded(contract) ? contract : undefined;
  const waitsFor = ended ? undefined : finalized;
  const complete = finalized?.state === 'COMPLETE';
  const assurance = finalized?.verified_by ? 'verified' : 'self_reported';
  const closedAt = ended?.ended_at ?? (complete ? contract.active_at : undefined);
  return Object.assign(progressView(contract, summary), {
    agent: terms.agent,
    delegator: terms.delegators[0] ?? null,
    task_id: terms.task_id ?? null,
    parent_task_id: terms.ancestors[0] ?? null,
    root_task_id: terms.ancestors.at(-1) ?? terms.task_id ?? null,
    task_status: ended?.task_status ?? null,
    plan_task_id: contract.plan_task_id ?? null,
    verifier: terms.verifier ?? null,
    verified_by: finalized?.verified_by ?? null,
    close: finalized?.close ?? null,
    commit: finalized?.commit ?? null,
    adopted: contract.adopted ?? false,
    next_action: summary.next_action,
    approval_id: waitsFor?.approval_id ?? null,
    escalation_id: waitsFor?.escalation_id ?? null,
    assurance: complete ? assurance : null,
    cut_reason: contract.cut ? 'reaped' : null,
    degraded: contract.degraded ?? false,
    bytes: summary.bytes,
    created_at: iso(terms.created_at),
    last_activity_at: iso(contract.active_at),
    closed_at: closedAt === undefined ? null : iso(closedAt),
  } as const);
}

export function observedIn({ timeline }: ContractDraft): ContractView['observed'] {
  const places: ContractView['observed'] = {};
  for (let i = 0, mark; (mark = Fifo.at(timeline, i)); i++)
    if (mark.observed) (places[mark.field as EvidenceList] ??= []).push(mark.index as number);
  return places;
}

export function timelineOf(
  { timeline: marks, lists }: ContractDraft,
  before = Infinity,
): { timeline: TimelineEntry[]; timeline_start: number } {
  const end = Math.min(before, Fifo.size(marks));
  const timeline_start = Math.max(0, end - TIMELINE_PAGE);
  const timeline: TimelineEntry[] = [];
  for (let i = timeline_start, mark; i < end && (mark = Fifo.at(marks, i)); i++) {
    const { at, field, index } = mark;
    if (index === undefined) timeline.push({ ...mark, at: iso(at) });
    else {
      const summary = shorten(wordsAt(lists[field as EvidenceList], index), SUMMARY_LENGTH);
      timeline.push({ ...mark, at: iso(at), field: `evidence_report.${field}`, summary });
    }
  }
  return { timeline, timeline_start };
}
