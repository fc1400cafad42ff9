import { type Caller, cursorOf, type Page, type QueryContext, scanPage } from '#domain';
import { type Posting, wordsToFind } from '#event-store';
import type { ClosedStatus, Input } from '#protocol';
import { isPartyTo, seesBelow } from '../permissions';
import type { PolicyState } from '../state';
import { taskTerm } from './evolutions';
import { ordersWithin, searchTerm } from './search-index';
import { statusOf } from './summaries';
import { type AnyTask, isClosed, loadTasks } from './task-chain';

type Filter = Input<'listTasks'>;

const OPEN_STATUSES: readonly Filter['status'][] = ['open', 'pending', 'in_progress', 'waiting'];

const wantsOpen = ({ status, overdue }: Filter): boolean =>
  overdue === true || OPEN_STATUSES.includes(status);

function matches(
  reader: QueryContext<PolicyState>,
  task: AnyTask,
  { status, from, to, parent_task_id, roots, overdue }: Filter,
): boolean {
  return (
    (status === undefined ||
      status === statusOf(reader, task) ||
      status === (isClosed(task) ? 'closed' : 'open')) &&
    (from ?? task.from) === task.from &&
    (to ?? task.to) === task.to &&
    (parent_task_id ?? task.parent_task_id) === task.parent_task_id &&
    (!roots || task.parent_task_id === undefined) &&
    (!overdue || (task.overdue === true && !isClosed(task)))
  );
}

/** The search index takes all the filters at once. `party` is set for a caller who sees only its own tasks. */
function searchTermsOf(filter: Filter, party: string | undefined): string[] {
  const { status, from, to, parent_task_id, roots } = filter;
  const terms: string[] = [];
  if (wantsOpen(filter)) terms.push(searchTerm.status('open'));
  else if (status !== undefined) terms.push(searchTerm.status(status as ClosedStatus | 'closed'));
  if (from !== undefined) terms.push(searchTerm.from(from));
  if (to !== undefined) terms.push(searchTerm.to(to));
  if (party !== undefined) terms.push(searchTerm.party(party));
  if (parent_task_id !== undefined || roots) terms.push(searchTerm.parent(parent_task_id));
  return terms;
}

/** The lists by creation take one filter: the one that is likely to leave the fewest tasks. */
function listTermOf({ from, to, parent_task_id, roots }: Filter, party: string | undefined): string {
  if (parent_task_id !== undefined) return taskTerm.parent(parent_task_id);
  const agent = party ?? from ?? to;
  if (agent !== undefined) return taskTerm.party(agent);
  return roots ? taskTerm.roots : taskTerm.all;
}

async function* downTo(
  lowest: number,
  postings: AsyncIterable<Posting<string>>,
): AsyncGenerator<Posting<string>> {
  for await (const posting of postings) {
    if (posting[0] < lowest) return;
    yield posting;
  }
}

/** A page of tasks, newest first. An index only narrows the candidates: each is checked against its row. */
export async function findTasks(
  reader: QueryContext<PolicyState>,
  caller: Caller,
  filter: Filter,
): Promise<Page<AnyTask>> {
  const { state } = reader;
  const { parent_task_id: parent, limit } = filter;
  const text = filter.search?.trim() ?? '';
  const after = cursorOf(filter.after) ?? Infinity;
  const sinceMs = filter.since === undefined ? -Infinity : Date.parse(filter.since);
  const untilMs = filter.until === undefined ? Infinity : Date.parse(filter.until);
  const [above] = parent === undefined ? [] : await loadTasks(state, [parent]);
  const seesAll = await seesBelow(state, caller, above);
  const usesSearch = text !== '' || (filter.status !== undefined && !wantsOpen(filter));
  const wanted = (task: AnyTask): boolean => {
    const time = usesSearch && isClosed(task) ? task.closed_at : task.created_at;
    const visible = seesAll || isPartyTo(caller, task);
    return visible && time >= sinceMs && time <= untilMs && matches(reader, task, filter);
  };

  if (text && wordsToFind(text).length === 0) return { items: [], next: null };
  if (!usesSearch && wantsOpen(filter)) {
    const found = [...state.tasks.values()].filter((task) => task.position < after && wanted(task));
    const items = found.sort((a, b) => b.position - a.position).slice(0, limit);
    return { items, next: found.length > limit ? String(items.at(-1)?.position) : null };
  }
  const party = seesAll ? undefined : caller.id;
  const [lowest, end] = await ordersWithin(state, sinceMs, untilMs);
  const before = Math.min(after, end);
  const candidates = usesSearch
    ? state.taskSearch.search({ text, terms: searchTermsOf(filter, party), before })
    : state.taskLists.scan(listTermOf(filter, party), { after: before, descending: true });
  return scanPage(downTo(lowest, candidates), limit, async (postings) => {
    const tasks = await loadTasks(
      state,
      postings.map(([, id]) => id),
    );
    // A posting from before a task began is that of an earlier one, whose id retention has freed.
    return tasks.map((task, i) =>
      task && (postings[i]?.[0] ?? 0) >= task.position && wanted(task) ? task : undefined,
    );
  });
}
