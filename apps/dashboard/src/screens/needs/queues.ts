import { useQueries, type UseQueryResult } from '@tanstack/react-query';
import type { ContractSummary, Topic } from '#protocol';
import { type LiveOptions, liveQuery, useLive } from '../../bus/live';
import { readsBodies, useMe } from '../../bus/session';
import type { SteadyItem } from '../../ui/steady-list';
import { approvalItem } from './approval';
import { contractItems, mayVerify } from './contract-wait';
import { asksForVerdict, escalationItem } from './escalation';
import { deadLetterItem, overdueItem } from './failure-cards';

/** The queues of the "Needs you" screen. The count in the navigation reuses their first pages. */

const PAGE = 20;
/** Each card reads its contract. */
const VERIFICATIONS_PAGE = 10;
/** Most waiting contracts are someone else's to judge, and their summaries are small. */
const CONTRACTS_READ = 200;

export interface Queue<Item = SteadyItem> {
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

const useQueueOptions = (topic: Topic): LiveOptions => ({ topics: [topic], enabled: readsBodies(useMe()) });

export function useEscalations(after?: string, escalation_path?: string): Queue {
  return queueOf(
    useLive(
      'listEscalations',
      { status: 'open', escalation_path, limit: PAGE, after },
      useQueueOptions('escalations'),
    ),
    ({ escalations }) => escalations.filter((each) => !asksForVerdict(each)).map(escalationItem),
    ({ escalations, open }) => open - escalations.filter(asksForVerdict).length,
  );
}

export function useApprovals(after?: string): Queue {
  const query = useLive(
    'listApprovals',
    { status: 'pending', limit: PAGE, after },
    useQueueOptions('approvals'),
  );
  return queueOf(query, ({ approvals }) => approvals.map(approvalItem));
}

function useWaitingContracts(after?: string): Queue<ContractSummary> {
  const me = useMe();
  const params = { status: 'waiting', state: 'NEEDS_VERIFICATION', limit: CONTRACTS_READ, after } as const;
  const watches = me.role === 'admin' || me.role === 'auditor';
  return queueOf(useLive('listContracts', params, useQueueOptions('verifications')), ({ contracts }) =>
    contracts.filter((contract) => watches || mayVerify(me, contract)),
  );
}

/** Its cursor is an offset into one read of the waiting contracts, a colon, and that read's own cursor. */
export function useVerifications(cursor = '0:'): Queue {
  const [offset, after] = [parseInt(cursor), cursor.slice(cursor.indexOf(':') + 1)];
  const waiting = useWaitingContracts(after || undefined);
  const end = offset + VERIFICATIONS_PAGE;
  const reads = useQueries({
    // A card is listed once it has its content, so that it does not grow and push the others.
    queries: waiting.items
      .slice(offset, end)
      .map(({ contract_id }) =>
        liveQuery('getContract', { contract_id }, { topics: ['verifications'], minIntervalMs: 2000 }),
      ),
  });
  return {
    ...waiting,
    items: reads.flatMap(({ data }) => (data?.state === 'NEEDS_VERIFICATION' ? contractItems(data) : [])),
    next: end < waiting.items.length ? `${end}:${after}` : waiting.next && `0:${waiting.next}`,
    error: waiting.error ?? reads.find(({ error }) => error)?.error ?? null,
    loaded: waiting.loaded && !reads.some(({ isPending }) => isPending),
  };
}

export function useOverdue(after?: string): Queue {
  const query = useLive(
    'listTasks',
    { overdue: true, limit: PAGE, after },
    { topics: ['tasks'], minIntervalMs: 2000 },
  );
  return queueOf(query, ({ tasks }) => tasks.map(overdueItem));
}

export function useDeadLetters(after?: string): Queue {
  return queueOf(
    useLive('listDeadLetters', { limit: PAGE, after }, useQueueOptions('dead_letters')),
    ({ dead_letters }) => dead_letters.map(deadLetterItem),
    ({ total }) => total,
  );
}

/** Leaves out overdue tasks, since each has raised an escalation of its own. */
export function useNeedsCount(): string | undefined {
  const counts = [useEscalations(), useApprovals(), useWaitingContracts(), useDeadLetters()].map(
    ({ count }) => count,
  );
  const total = counts.reduce((sum, count) => sum + parseInt(count), 0);
  if (total === 0) return undefined;
  return `${total}${counts.some((count) => count.endsWith('+')) ? '+' : ''}`;
}
