import {
  bodyOf,
  type Caller,
  cursorOf,
  iso,
  isOverseer,
  notFound,
  overseenTeam,
  pageOf,
  type Queries,
  type QueryContext,
  type Question,
  rowsOfTeam,
  scanPage,
  sortable,
  teamKey,
} from '#domain';
import { type EscalationView, type Input, LIMITS, URGENCIES } from '#protocol';
import { seesEscalation } from '../permissions';
import type { Escalation } from './state';
import type { PolicyState } from '../state';

function statusOf({ closed_at, answer }: Escalation): EscalationView['status'] {
  if (closed_at === undefined) return 'open';
  return answer ? 'answered' : 'closed';
}

export async function viewEscalation(
  { entry }: QueryContext<PolicyState>,
  row: Escalation,
): Promise<EscalationView> {
  const { escalation } = bodyOf<{ escalation: Question }>(await entry(row.position));
  return {
    id: row.id,
    from: row.agent,
    raised_by: row.cause ? 'bus' : 'agent',
    status: statusOf(row),
    reason: escalation.reason,
    question: escalation.question,
    options: escalation.options ?? [],
    urgency: row.urgency,
    blocking: row.blocking,
    task_id: row.task_id ?? escalation.task_id ?? null,
    escalation_path: row.escalation_path ?? null,
    created_at: iso(row.created_at),
    answer: row.answer ? bodyOf<{ answer: string }>(await entry(row.answer.position)).answer : null,
    answered_by: row.answer?.by ?? null,
    closed_at: row.closed_at === undefined ? null : iso(row.closed_at),
    escalation,
  };
}

/** An open escalation's cursor. It sorts the most urgent first, and then the oldest. */
const OPEN_CURSOR = 'open-';
const placeInQueue = ({ urgency, position }: Escalation): string =>
  `${OPEN_CURSOR}${URGENCIES.length - URGENCIES.indexOf(urgency)}-${sortable(position)}`;

/** The open ones come from memory, and then the rest from the index. Each comes with its cursor. */
async function find(
  state: PolicyState,
  caller: Caller,
  filter: Input<'listEscalations'>,
): Promise<{ rows: [string, Escalation][]; open: number; next: string | null }> {
  const { status, escalation_path, task_id, after, limit } = filter;
  const wanted = (row: Escalation): boolean =>
    seesEscalation(caller, row) &&
    (status ?? statusOf(row)) === statusOf(row) &&
    (escalation_path ?? row.escalation_path) === row.escalation_path &&
    (task_id ?? row.task_id) === row.task_id;
  const team = overseenTeam(caller);
  const open = [...rowsOfTeam(state.escalations, team)].filter(wanted);
  const inQueue = after === undefined || after.startsWith(OPEN_CURSOR);
  const queue = pageOf(inQueue ? open : [], placeInQueue, filter);
  const rows = queue.items.map((row): [string, Escalation] => [placeInQueue(row), row]);
  if (status === 'open' || queue.next) return { rows, open: open.length, next: queue.next };

  const options = { after: inQueue ? undefined : cursorOf(after), descending: true };
  const postings = state.escalationHistory.scan(
    isOverseer(caller) ? '' : team ? teamKey(team) : caller.id,
    options,
  );
  const past = await scanPage(postings, limit - rows.length, async (chunk) => {
    const found = await state.closedEscalations.loadAll(chunk.map(({ value }) => value));
    return found.map((row, i) =>
      row && wanted(row) ? ([String(chunk[i]?.order), row] as [string, Escalation]) : undefined,
    );
  });
  const next = past.next && rows.length === limit ? (rows.at(-1)?.[0] ?? null) : past.next;
  return { rows: [...rows, ...past.items], open: open.length, next };
}

export const escalationQueries: Queries<PolicyState, 'listEscalations' | 'getEscalation'> = {
  listEscalations: async (queryContext, { caller, input }) => {
    const { rows, open, next } = await find(queryContext.state, caller, input);
    const escalations: EscalationView[] = [];
    let bytes = 0;
    for (const [cursor, row] of rows) {
      escalations.push(await viewEscalation(queryContext, row));
      bytes +=
        2 * ((await queryContext.entry(row.position)).body?.text.length ?? 0) +
        (escalations.at(-1)?.answer?.length ?? 0);
      if (bytes > LIMITS.pageBytes && escalations.length < rows.length)
        return { escalations, open, next: cursor };
    }
    return { escalations, open, next };
  },

  getEscalation: async (queryContext, { caller, input: { id } }) => {
    const row =
      queryContext.state.escalations.get(id) ?? (await queryContext.state.closedEscalations.load(id));
    if (!row || !seesEscalation(caller, row)) throw notFound('escalation', id);
    return viewEscalation(queryContext, row);
  },
};
