import { bodyOf, type Entry, type EventOf, iso, type Proposal } from '#domain';
import { UNCOMMITTED } from '#event-store';
import { type Close, DONE, type Input, merge, shorten, stringifyJson } from '#protocol';
import {
  blankDraft,
  withBytesCounted,
  type ContractDraft,
  type TimelineItem,
  withTimelineItem,
  SUMMARY_LENGTH,
  withStatus,
} from '../envelope/draft';
import { digestsIn, withWrite } from '../envelope/writes';
import type { Finalized, OpenContract } from '../state';
import { runsAfter } from './checks';

/**
 * How one event changes one contract. The live state, a decision's look ahead, and the reading of an ended
 * contract from the log all go through `advance`, so they cannot disagree.
 */

export const ANSWER_LENGTH = 20_000;
/** The size that one entry of the history is charged as. */
const CLOSE_BYTES = 512;
/** The memory that an Idempotency-Key's row uses, apart from the key. */
const KEY_ROW_BYTES = 320;

export const draftOf = ({ draft, terms }: OpenContract): ContractDraft =>
  draft ?? blankDraft(terms.contract_id);

function byOwner(
  contract: OpenContract,
  event: EventOf<'contract.opened' | 'contract.written' | 'contract.finalized'>,
  at: number,
): OpenContract {
  return merge(contract, {
    adopted: true,
    cut: undefined,
    active_at: at,
    instance: event.instance ?? contract.instance,
    plan_task_id: contract.plan_task_id ?? event.plan_task_id,
    session_id: contract.session_id ?? event.session_id,
  } as const);
}

function write(contract: OpenContract, event: EventOf<'contract.written'>, entry: Entry): OpenContract {
  const before = draftOf(contract);
  const after = event.op === 'init' ? before : withWrite(before, event.op, entry);
  const { finalized } = contract;
  return Object.assign(byOwner(contract, event, entry.at), {
    draft: withBytesCounted(after, entry.body?.text),
    runs: runsAfter(contract, before, after, event),
    finalized: finalized && after !== before ? { ...finalized, amended: true as const } : finalized,
  });
}

function finalize(contract: OpenContract, event: EventOf<'contract.finalized'>, entry: Entry): OpenContract {
  const { at, position } = entry;
  const { state, responds, commit, approval_id, escalation_id, verifier } = event;
  const before = draftOf(contract);
  const patched = withWrite(before, 'fill', entry);
  const draft = withTimelineItem(withStatus(patched, { agent_state: state }), {
    at,
    event: 'finalized',
    summary: state,
  });
  const next_action = shorten(draft.head.agent_status.next_action, SUMMARY_LENGTH);
  return Object.assign(byOwner(contract, event, at), {
    draft: withBytesCounted(draft, entry.body?.text, CLOSE_BYTES),
    runs: runsAfter(contract, before, patched),
    finalized: {
      state,
      position,
      close: (contract.history?.length ?? 0) + 1,
      responds,
      commit,
      approval_id,
      escalation_id,
      verifier,
      ...digestsIn(entry),
    },
    history: [...(contract.history ?? []), { state, at: iso(at), turn: contract.turn, next_action }],
    degraded: undefined,
  });
}

/** The wait is over, and the draft is open again. */
function reopen(
  contract: OpenContract,
  event: TimelineItem['event'],
  outcome: Omit<NonNullable<Close['outcome']>, 'at'>,
  entry: Entry,
): OpenContract {
  const { at } = entry;
  const { history = [] } = contract;
  const close = history.at(-1) as Close;
  const draft = withTimelineItem(draftOf(contract), { at, event, by: outcome.by, summary: outcome.cause });
  return {
    ...contract,
    draft: withBytesCounted(withStatus(draft, { agent_state: 'IN_PROGRESS' }), entry.body?.text),
    // After a halt the failed verdict stays the outcome, and gains the human's answer.
    history: history.with(-1, {
      ...close,
      outcome: close.outcome ? { ...close.outcome, answer: outcome.answer } : { ...outcome, at: iso(at) },
    }),
    finalized: undefined,
    rejections: undefined,
    active_at: at,
  };
}

function judge(
  contract: OpenContract,
  { by, result }: EventOf<'contract.verified'>,
  entry: Entry,
): OpenContract {
  const { evidence, commit, checks } = bodyOf<Input<'verifyContract'>>(entry);
  const cause = result === 'pass' ? 'verification.passed' : 'verification.failed';
  const judged = reopen(
    contract,
    'verified',
    { cause, by, evidence: stringifyJson({ evidence, commit, checks }) },
    entry,
  );
  // Work that is sent back is going to change, so its checks must run again.
  if (result === 'fail' || !contract.finalized) return { ...judged, runs: undefined };
  const draft = withStatus(draftOf(judged), DONE);
  const producers = draft.head.evidence_report?.verification ?? undefined;
  const verification =
    producers?.result === 'pass'
      ? producers
      : { result, type: 'independent', reviewed: `by ${by}`, producers };
  return {
    ...judged,
    draft: { ...draft, head: { ...draft.head, evidence_report: { verification } } },
    finalized: {
      ...contract.finalized,
      state: 'COMPLETE',
      verified_by: by,
      commit: contract.finalized.commit ?? commit?.toLowerCase(),
    },
  };
}

function escalated(
  contract: OpenContract,
  { cause, escalation_id }: EventOf<'contract.escalated'>,
  { at, position }: Entry,
): OpenContract {
  const draft = withTimelineItem(draftOf(contract), { at, event: 'escalated', summary: cause });
  if (cause !== 'rework_limit')
    return { ...contract, draft, finalized: { ...(contract.finalized as Finalized), escalation_id } };
  return {
    ...contract,
    draft: withStatus(draft, { agent_state: 'BLOCKED' }),
    finalized: {
      state: 'BLOCKED',
      position,
      close: contract.history?.length ?? 0,
      escalation_id,
      halted: true,
    },
  };
}

/** A cut that raced with a finalize and lost has no effect. */
function reap(contract: OpenContract, at: number): OpenContract {
  if (contract.finalized) return contract;
  const draft = withStatus(draftOf(contract), { agent_state: 'IN_PROGRESS' });
  return {
    ...contract,
    cut: true,
    draft: withTimelineItem(draft, { at, event: 'cut', summary: `reaped in turn ${contract.turn}` }),
  };
}

const nextTurn = (contract: OpenContract): OpenContract => ({
  ...contract,
  turn: contract.turn + 1,
  revision_at_cut: contract.revision,
  runs: contract.finalized && contract.runs,
  instance: undefined,
  rejections: undefined,
  degraded: undefined,
});

const withNote = (contract: OpenContract, mark: TimelineItem): OpenContract => ({
  ...contract,
  draft: withTimelineItem(draftOf(contract), mark),
});

function afterOwnEvent(contract: OpenContract, entry: Entry): OpenContract {
  const { event, at } = entry;
  switch (event.type) {
    case 'contract.opened':
      return { ...byOwner(contract, event, at), draft: draftOf(contract) };
    case 'contract.written':
      return write(contract, event, entry);
    case 'contract.finalized':
      return finalize(contract, event, entry);
    case 'contract.resumed':
      return reopen(
        contract,
        'resumed',
        { cause: event.cause, by: event.by, key: event.key, ...bodyOf<{ answer?: string }>(entry) },
        entry,
      );
    case 'contract.verified':
      return judge(contract, event, entry);
    case 'contract.verdict_overdue':
      return { ...contract, finalized: { ...(contract.finalized as Finalized), overdue_at: at } };
    case 'contract.escalated':
      return escalated(contract, event, entry);
    case 'contract.reaped':
      return reap(contract, at);
    case 'contract.gate_refused': {
      const { degraded } = event;
      const refused = withNote(contract, { at, event: 'gate', summary: degraded ? 'degraded' : 'refused' });
      return { ...refused, degraded, rejections: (contract.rejections ?? 0) + 1 };
    }
    case 'approval.requested': {
      const asked = withNote(contract, { at, event: 'approval', summary: `${event.approval_id} requested` });
      return { ...asked, active_at: at, approvals: [...(contract.approvals ?? []), event.approval_id] };
    }
    case 'approval.approved':
    case 'approval.rejected':
    case 'approval.revoked':
    case 'approval.expired':
    case 'approval.frozen': {
      const summary = `${event.approval_id} ${event.type.slice('approval.'.length)}`;
      return withNote(contract, { at, event: 'approval', by: 'by' in event ? event.by : undefined, summary });
    }
    default:
      return contract;
  }
}

export function advance(contract: OpenContract, entry: Entry): OpenContract {
  const { event, at } = entry;
  if (event.type === 'task.resumed') return nextTurn(contract);
  if (event.type === 'task.retrying') return { ...nextTurn(contract), held: true };
  if (event.type === 'task.cut') return event.final ? reap(contract, at) : nextTurn(reap(contract, at));
  const next = afterOwnEvent(contract, entry);
  if (next === contract) return contract;
  const { key } = event as { key?: string };
  if (key !== undefined) next.key_bytes = (contract.key_bytes ?? 0) + KEY_ROW_BYTES + 2 * key.length;
  return Object.assign(next, { revision: contract.revision + 1 });
}

/** The contract as it will be if these events take effect. */
export const previewAfter = (contract: OpenContract, events: Proposal[], at: number): OpenContract =>
  events.reduce(
    (next, event) =>
      advance(next, { event, at, position: UNCOMMITTED, body: event.body, proposed: event.body } as Entry),
    contract,
  );
