import {
  bodyOf,
  iso,
  notFound,
  overseenTeam,
  type Queries,
  type QueryContext,
  rowsOfTeam,
  sortable,
} from '#domain';
import { type ApprovalView, type CommandSet, type Input, LIMITS, stringifyJson } from '#protocol';
import { list } from '../lists';
import { mayReadApproval } from '../permissions';
import type { Approval, ContractsState } from '../state';
import { termFor } from '../turns/queries';
import { expiryOf } from './decisions';

const timeOrNull = (ms: number | undefined): string | null => (ms === undefined ? null : iso(ms));

async function view(queryContext: QueryContext<ContractsState>, approval: Approval): Promise<ApprovalView> {
  const { approval_id, status, agent, contract_id, fingerprint, approved, ended } = approval;
  const { commands, rationale } = bodyOf<CommandSet>(await queryContext.entry(approval.position));
  return {
    approval_id,
    status,
    agent,
    contract_id,
    task_id: approval.task_id ?? null,
    commands,
    fingerprint,
    rationale,
    commit: approval.commit ?? null,
    earlier_rejections: approval.earlier_rejections,
    steps: approval.steps.map((step) => ({
      reserved_at: iso(step.reserved_at),
      settled_at: timeOrNull(step.settled_at),
      exit_code: step.exit_code ?? null,
    })),
    approved_by: approved?.by ?? null,
    approved_at: timeOrNull(approved?.at),
    ended_by: ended?.by ?? null,
    reason: ended?.reason ?? null,
    created_at: iso(approval.created_at),
    expires_at: ended ? null : iso(expiryOf(approval, queryContext)),
    closed_at: timeOrNull(ended?.at),
  };
}

const matches = (approval: Approval, filter: Input<'listApprovals'>): boolean =>
  (['status', 'agent', 'contract_id', 'task_id'] as const).every(
    (field) => (filter[field] ?? approval[field]) === approval[field],
  );

export const approvalQueries: Queries<ContractsState, 'getApproval' | 'listApprovals'> = {
  getApproval: async (queryContext, { caller, input: { approval_id } }) => {
    const { approvals, endedApprovals } = queryContext.state;
    const approval = approvals.get(approval_id) ?? (await endedApprovals.load(approval_id));
    if (!approval || !mayReadApproval(caller, approval)) throw notFound('approval', approval_id);
    return view(queryContext, approval);
  },

  listApprovals: async (queryContext, { caller, input }) => {
    const { state } = queryContext;
    const liveOnly = input.status === 'pending' || input.status === 'approved';
    const term = termFor(caller, input.task_id, input.agent);
    const { items, next } = await list<Approval, Approval>(
      {
        live:
          input.agent === undefined
            ? rowsOfTeam(state.approvals, overseenTeam(caller))
            : state.approvals.where('agent', input.agent),
        placeOf: ({ position }) => sortable(position),
        ended: liveOnly
          ? undefined
          : { index: state.approvalLists, term, archiveTable: state.endedApprovals },
        wanted: (approval) => mayReadApproval(caller, approval) && matches(approval, input),
      },
      input,
    );
    const approvals: ApprovalView[] = [];
    let bytes = 0;
    for (const [cursor, approval] of items) {
      approvals.push(await view(queryContext, approval));
      bytes += Buffer.byteLength(stringifyJson(approvals.at(-1)));
      if (bytes > LIMITS.pageBytes && approvals.length < items.length) return { approvals, next: cursor };
    }
    return { approvals, next };
  },
};
