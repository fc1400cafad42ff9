import type { UseQueryResult } from '@tanstack/react-query';
import type { AgentView, ContractSummary, Output } from '#protocol';
import { useLive } from '../../bus/live';
import { useMe } from '../../bus/session';

/** The queues of the "Needs you" screen. The count in the navigation reuses their first pages. */

const PAGE = 20;
/** Most waiting contracts are someone else's to judge, and their summaries are small. */
const CONTRACTS_PAGE = 200;

export interface Queue<Item> {
  items: Item[];
  /** Ends with "+" where there may be more. */
  count: string;
  next: string | null;
  error: Error | null;
  loaded: boolean;
}

function queueOf<Data extends { next: string | null }, Item>(
  { data, error, isPending }: UseQueryResult<Data>,
  itemsOf: (data: Data) => Item[],
  totalOf?: (data: Data) => number,
): Queue<Item> {
  const items = data ? itemsOf(data) : [];
  const count = data && totalOf ? `${totalOf(data)}` : `${items.length}${data?.next ? '+' : ''}`;
  return { items, count, next: data?.next ?? null, error, loaded: !isPending };
}

type ItemOf<Name extends 'listEscalations' | 'listApprovals' | 'listDeadLetters' | 'listTasks'> = Extract<
  Output<Name>[keyof Output<Name>],
  unknown[]
>[number];

export function useEscalations(after?: string, escalation_path?: string): Queue<ItemOf<'listEscalations'>> {
  const query = useLive(
    'listEscalations',
    { status: 'open', escalation_path, limit: PAGE, after },
    { topics: ['escalations'], keepPrevious: true },
  );
  return queueOf(
    query,
    (data) => data.escalations,
    (data) => data.open,
  );
}

export function useApprovals(after?: string): Queue<ItemOf<'listApprovals'>> {
  const query = useLive(
    'listApprovals',
    { status: 'pending', limit: PAGE, after },
    { topics: ['approvals'], keepPrevious: true },
  );
  return queueOf(query, (data) => data.approvals);
}

/** Whether it falls to this identity, and not to a named verifier, to give the verdict. */
export function mayVerify(
  me: AgentView,
  { agent, verifier, delegator, escalation_id }: ContractSummary,
): boolean {
  if (agent === me.id || me.role === 'auditor') return false;
  // The humans are asked when the named verifier cannot act.
  return verifier === null || escalation_id !== null
    ? me.role === 'human' || delegator === me.id
    : verifier === me.id;
}

export function useVerifications(after?: string): Queue<ContractSummary> {
  const me = useMe();
  const params = { status: 'waiting', state: 'NEEDS_VERIFICATION', limit: CONTRACTS_PAGE, after } as const;
  const query = useLive('listContracts', params, { topics: ['verifications'], keepPrevious: true });
  const watches = me.role === 'admin' || me.role === 'auditor';
  return queueOf(query, (data) => data.contracts.filter((contract) => watches || mayVerify(me, contract)));
}

export function useOverdue(after?: string): Queue<ItemOf<'listTasks'>> {
  const query = useLive(
    'listTasks',
    { overdue: true, limit: PAGE, after },
    { topics: ['tasks'], minIntervalMs: 2000, keepPrevious: true },
  );
  return queueOf(query, (data) => data.tasks);
}

export function useDeadLetters(after?: string): Queue<ItemOf<'listDeadLetters'>> {
  const query = useLive(
    'listDeadLetters',
    { limit: PAGE, after },
    { topics: ['dead_letters'], keepPrevious: true },
  );
  return queueOf(
    query,
    (data) => data.dead_letters,
    (data) => data.total,
  );
}

/** Leaves out overdue tasks, since each has raised an escalation of its own. */
export function useNeedsCount(): string | undefined {
  const counts = [useEscalations(), useApprovals(), useVerifications(), useDeadLetters()].map(
    ({ count }) => count,
  );
  const total = counts.reduce((sum, count) => sum + parseInt(count), 0);
  if (total === 0) return undefined;
  return `${total}${counts.some((count) => count.endsWith('+')) ? '+' : ''}`;
}
