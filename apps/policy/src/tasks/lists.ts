import {
  type Caller,
  cursorOf,
  isOnEitherSide,
  type Page,
  type QueryContext,
  rowsOfTeam,
  scanPage,
  teamKey,
} from '#domain';
import { type Posting, wordsToFind } from '#event-store';
import { type ClosedStatus, type Input, LIMITS, RemitError } from '#protocol';
import { contextKeyOf, contextKeyOfTask } from '#protocol/a2a-ids';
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
function searchTermsOf(filter: Filter, party: string | undefined, team: string | undefined): string[] {
  const { status, from, to, parent_task_id, roots, context_id } = filter;
  const terms = team ? [teamKey(team)] : [];
  if (wantsOpen(filter)) terms.push(searchTerm.status('open'));
  else if (status !== undefined) terms.push(searchTerm.status(status as ClosedStatus | 'closed'));
  if (from !== undefined) terms.push(searchTerm.from(from));
  if (to !== undefined) terms.push(searchTerm.to(to));
  if (party !== undefined) terms.push(searchTerm.party(party));
  if (parent_task_id !== undefined || roots) terms.push(searchTerm.parent(parent_task_id));
  if (context_id !== undefined) terms.push(searchTerm.context(contextKeyOf(context_id)));
  return terms;
}

/** The lists by creation take one filter: the one that is likely to leave the fewest tasks. */
function listTermOf(
  { from, to, parent_task_id, roots }: Filter,
  party: string | undefined,
  team: string | undefined,
): string {
  if (parent_task_id !== undefined) return taskTerm.parent(parent_task_id);
  const agent = party ?? from ?? to;
  if (agent !== undefined) return taskTerm.party(agent);
  if (team) return teamKey(team);
  return roots ? taskTerm.roots : taskTerm.all;
}

async function* downTo(
  lowest: number,
  postings: AsyncIterable<Posting<string>>,
): AsyncGenerator<Posting<string>> {
  for await (const posting of postings) {
    if (posting.order < lowest) return;
    yield posting;
  }
}

/** A filter as one caller's query. An index only narrows the candidates: each is checked against its row. */
class TaskQuery {
  readonly text: string;
  readonly sinceMs: number;
  readonly untilMs: number;
  /** Set for a caller who sees only its own tasks. */
  readonly party?: string;
  /** Set for a caller who sees only its team's. */
  readonly team?: string;
  private readonly usesSearch: boolean;
  private readonly contextKey?: string;

  private constructor(
    private readonly reader: QueryContext<PolicyState>,
    private readonly caller: Caller,
    private readonly filter: Filter,
    seesAll: boolean,
  ) {
    const { search, since, until, status, context_id } = filter;
    this.text = search?.trim() ?? '';
    this.sinceMs = since === undefined ? -Infinity : Date.parse(since);
    this.untilMs = until === undefined ? Infinity : Date.parse(until);
    this.party = seesAll ? undefined : caller.id;
    this.team = (seesAll && caller.team) || undefined;
    this.contextKey = context_id && contextKeyOf(context_id);
    this.usesSearch = this.text !== '' || (!wantsOpen(filter) && (status ?? context_id) !== undefined);
  }

  static async of(reader: QueryContext<PolicyState>, caller: Caller, filter: Filter): Promise<TaskQuery> {
    const { parent_task_id: parent } = filter;
    const [above] = parent === undefined ? [] : await loadTasks(reader.state, [parent]);
    return new TaskQuery(reader, caller, filter, await seesBelow(reader.state, caller, above));
  }

  get hasNoWords(): boolean {
    return this.text !== '' && wordsToFind(this.text).length === 0;
  }

  /** All the matches, if memory has them. */
  inMemory(): AnyTask[] | undefined {
    if (this.usesSearch || !wantsOpen(this.filter)) return undefined;
    const { tasks, identities } = this.reader.state;
    // One that has moved may still have open tasks that belong to its former team.
    const team = identities.get(this.caller.id)?.former_teams ? this.team : this.caller.team;
    return [...rowsOfTeam(tasks, team)].filter((task) => this.wants(task));
  }

  page(lowest: number, before: number, limit: number): Promise<Page<AnyTask>> {
    const { reader, text, filter, party, team } = this;
    const candidates = this.usesSearch
      ? reader.state.taskSearch.search({ text, terms: searchTermsOf(filter, party, team), before })
      : reader.state.taskLists.scan(listTermOf(filter, party, team), { after: before, descending: true });
    return scanPage(downTo(lowest, candidates), limit, async (postings) => {
      const tasks = await loadTasks(
        reader.state,
        postings.map(({ value }) => value),
      );
      // A posting from before a task began is that of an earlier one, whose id retention has freed.
      return tasks.map((task, i) =>
        task && (postings[i]?.order ?? 0) >= task.position && this.wants(task) ? task : undefined,
      );
    });
  }

  async countRows(lowest: number, before: number): Promise<number> {
    let count = 0;
    for (let end = before; end > lowest;) {
      const { items, next } = await this.page(lowest, end, LIMITS.page);
      count += items.length;
      end = cursorOf(next ?? undefined) ?? lowest;
    }
    return count;
  }

  private wants(task: AnyTask): boolean {
    const { contextKey } = this;
    const time = this.usesSearch && isClosed(task) ? task.closed_at : task.created_at;
    return (
      (this.party === undefined ? isOnEitherSide(this.caller, task) : isPartyTo(this.caller, task)) &&
      time >= this.sinceMs &&
      time <= this.untilMs &&
      matches(this.reader, task, this.filter) &&
      (contextKey === undefined || contextKey === contextKeyOfTask(task.task_id, task.root_task_id))
    );
  }
}

/** A page of tasks, newest first. */
export async function findTasks(
  reader: QueryContext<PolicyState>,
  caller: Caller,
  filter: Filter,
): Promise<Page<AnyTask>> {
  const { limit } = filter;
  const after = cursorOf(filter.after) ?? Infinity;
  const query = await TaskQuery.of(reader, caller, filter);
  if (query.hasNoWords) return { items: [], next: null };
  const open = query.inMemory()?.filter(({ position }) => position < after);
  if (open) {
    const items = open.sort((a, b) => b.position - a.position).slice(0, limit);
    return { items, next: open.length > limit ? String(items.at(-1)?.position) : null };
  }
  const [lowest, end] = await ordersWithin(reader.state, query.sinceMs, query.untilMs);
  return query.page(lowest, Math.min(after, end), limit);
}

/** The index counts closed tasks by itself, except in the seconds at each end of a period. */
export async function countTasks(
  reader: QueryContext<PolicyState>,
  caller: Caller,
  filter: Filter,
): Promise<number> {
  if (filter.status === undefined)
    throw new RemitError('INVALID_REQUEST', 'count needs a status, such as open or closed.');
  const { state } = reader;
  const query = await TaskQuery.of(reader, caller, filter);
  if (query.hasNoWords) return 0;
  const open = query.inMemory();
  if (open) return open.length;
  const { text, sinceMs, untilMs, party, team } = query;
  const [lowest, end] = await ordersWithin(state, sinceMs, untilMs);
  const from = sinceMs === -Infinity ? lowest : (await ordersWithin(state, -Infinity, sinceMs))[1];
  const before = untilMs === Infinity ? end : (await ordersWithin(state, untilMs, Infinity))[0];
  if (wantsOpen(filter) || from >= before) return query.countRows(lowest, end);
  const counts = await Promise.all([
    query.countRows(lowest, from),
    state.taskSearch.count({ text, terms: searchTermsOf(filter, party, team), from, before }),
    query.countRows(before, end),
  ]);
  return counts.reduce((sum, count) => sum + count);
}
