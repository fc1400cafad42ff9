import {
  bodyOf,
  type Caller,
  cursorOf,
  iso,
  isOnEitherSide,
  notFound,
  pastMessages,
  type Queries,
  type QueryContext,
  readGaps,
  resultIn,
  StoredMessage,
} from '#domain';
import type { Posting } from '#event-store';
import { merge, type Input, type MessageOf, LIMITS, type Output, stringifyJson } from '#protocol';
import { hasPartIn, seesBelow, seesNotices, taskFor } from '../permissions';
import type { PolicyState } from '../state';
import { type AnyTask, chainOf, isClosed, loadTasks } from './task-chain';
import { budgetLeft } from '../budgets/task-budgets';
import { statusOf, summaries, summaryOf } from './summaries';
import { viewDispute } from './disputes';
import { taskTerm } from './evolutions';
import { countTasks, findTasks } from './lists';

type Delegation = MessageOf<'task_delegation'>;

const MAX_TREE = 2500;
const MAX_CHILDREN_SHOWN = 10_000;

async function visibleTask(state: PolicyState, caller: Caller, id: string): Promise<AnyTask> {
  const task = await taskFor(state, caller, id);
  if (!task) throw notFound('task', id);
  return task;
}

async function childrenOf(state: PolicyState, task: AnyTask, limit: number): Promise<string[]> {
  const children: string[] = [];
  if (!task.branched) return children;
  for await (const { value: child } of state.taskLists.scan(taskTerm.parent(task.task_id), {
    after: task.position,
  }))
    if (children.push(child) >= limit) break;
  return children;
}

/** How another team divides up a task is its own affair. */
async function withinTeam(state: PolicyState, caller: Caller, ids: string[]): Promise<string[]> {
  if (!caller.team) return ids;
  const tasks = await loadTasks(state, ids);
  return ids.filter((_id, i) => tasks[i] && isInSight(caller, tasks[i]));
}

const isInSight = (caller: Caller, task: AnyTask): boolean =>
  isOnEitherSide(caller, task) || hasPartIn(caller, task);

/** The positions of a task's messages, in order. */
async function* mailOf(state: PolicyState, task: AnyTask, after = 0): AsyncGenerator<Posting> {
  if (task.position > after) yield { order: task.position, value: 0 };
  let response = isClosed(task) && (task.response ?? 0) > after ? task.response : undefined;
  // Retention may have freed the id of an earlier task, whose mail is not this one's.
  for await (const posting of state.taskMail.scan(task.task_id, { after: Math.max(after, task.position) })) {
    if (response !== undefined && response < posting.order) {
      yield { order: response, value: 0 };
      response = undefined;
    }
    yield posting;
  }
  if (response !== undefined) yield { order: response, value: 0 };
}

/** The row says whether it has any: in a delegation of format 1, `depends_on` was its sender's own field. */
const dependsOn = (task: AnyTask, delegation: Delegation): string[] =>
  task.depends ? [...new Set(delegation.task.depends_on)] : [];

function instructionsOf(
  { state, entry }: QueryContext<PolicyState>,
  id: string,
): Promise<Output<'getTask'>['instructions']> {
  const positions = state.instructions.get(id)?.positions ?? [];
  return Promise.all(
    positions.map(async (position) => {
      const stored = await StoredMessage.read(position, entry);
      const { ref, from } = stored.event;
      return {
        ref,
        from,
        body: (stored.message() as MessageOf<'message'>).body,
        sent_at: iso(stored.entry.at),
      };
    }),
  );
}

async function dependencyPage(
  reader: QueryContext<PolicyState>,
  task: AnyTask,
  { after, limit }: Input<'listDependencies'>,
): Promise<Output<'listDependencies'>> {
  const ids = dependsOn(task, bodyOf<Delegation>(await reader.entry(task.position)));
  const start = cursorOf(after) ?? 0;
  const dependencies: Output<'listDependencies'>['dependencies'] = [];
  let [bytes, end] = [0, start];
  for (const each of await loadTasks(reader.state, ids.slice(start, start + limit))) {
    if (bytes >= LIMITS.pageBytes) break;
    end++;
    if (!each) continue;
    const position = isClosed(each) && each.status === 'completed' ? each.response : undefined;
    const response =
      position === undefined ? undefined : (await StoredMessage.read(position, reader.entry)).message();
    const result = (response as MessageOf<'task_response'> | undefined)?.result ?? null;
    bytes += stringifyJson(result).length;
    dependencies.push({ task_id: each.task_id, status: statusOf(reader, each), result });
  }
  return { dependencies, next: end < ids.length ? String(end) : null };
}

export const taskQueries: Queries<
  PolicyState,
  'getTask' | 'listTasks' | 'getTaskTree' | 'listTaskMessages' | 'listDependencies'
> = {
  getTask: async (reader, { caller, input: { id } }) => {
    const { state, entry } = reader;
    const task = await visibleTask(state, caller, id);
    const closed = isClosed(task) ? task : undefined;
    const [delegation, response, children, open_gaps] = await Promise.all([
      entry(task.position).then(bodyOf<Delegation>),
      closed?.response === undefined ? undefined : StoredMessage.read(closed.response, entry),
      childrenOf(state, task, MAX_CHILDREN_SHOWN).then((ids) => withinTeam(state, caller, ids)),
      readGaps(closed?.gaps_at, entry),
    ]);
    const answer = response?.message() as MessageOf<'task_response'> | undefined;
    return merge(await summaryOf(reader, task, delegation.task.description), {
      children,
      scope: task.scope ?? {},
      repository: task.repository ?? null,
      success_criteria: delegation.task.success_criteria ?? [],
      checks: (task.checks && delegation.task.checks) || [],
      escalation_path: task.escalation_path ?? null,
      scope_reviewer: task.scope_reviewer ?? null,
      plan_task_id: task.plan_task_id ?? null,
      verifier: task.verifier ?? null,
      depends_on: dependsOn(task, delegation),
      retries: task.retries ?? 0,
      retries_left: (task.retries ?? 0) - (task.retried ?? 0),
      retry_of: task.retry_of ?? null,
      budget_left: budgetLeft(state, chainOf(state, state.tasks.get(id))),
      instructions: await instructionsOf(reader, id),
      progress: task.progress_at === undefined ? null : resultIn(await entry(task.progress_at)),
      context: delegation.context ?? null,
      result: answer?.result ?? null,
      open_gaps,
      dispute: await viewDispute(reader, task),
      confidence: answer?.confidence ?? null,
      reason: closed?.reason ?? null,
    });
  },

  listTasks: async (reading, { caller, input }) => {
    const { items, next } = await findTasks(reading, caller, input);
    const tasks = await summaries(reading, items);
    return input.count ? { tasks, next, total: await countTasks(reading, caller, input) } : { tasks, next };
  },

  getTaskTree: async (reading, { caller, input: { id } }) => {
    const { state } = reading;
    const top = await visibleTask(state, caller, id);
    const below = new Map<string, AnyTask[]>();
    let size = 1;
    for (let level = [top]; level.length > 0 && size <= MAX_TREE;) {
      const ids = await Promise.all(level.map((task) => childrenOf(state, task, MAX_TREE)));
      level = (await loadTasks(state, ids.flat().slice(0, MAX_TREE + 1 - size))).filter(
        (task) => task !== undefined,
      );
      size += level.length;
      for (const task of level) {
        const parent = task.parent_task_id as string;
        if (!below.get(parent)?.push(task)) below.set(parent, [task]);
      }
    }
    const flatten = (task: AnyTask, seesAll: boolean): AnyTask[] => {
      if (!(seesAll ? isInSight(caller, task) : hasPartIn(caller, task))) return [];
      const children = below.get(task.task_id) ?? [];
      return [task, ...children.flatMap((child) => flatten(child, seesAll || task.from === caller.id))];
    };
    const tasks = flatten(top, await seesBelow(state, caller, top)).slice(0, MAX_TREE);
    return { tasks: await summaries(reading, tasks), truncated: size > MAX_TREE };
  },

  listDependencies: async (reader, { caller, input }) =>
    dependencyPage(reader, await visibleTask(reader.state, caller, input.id), input),

  listTaskMessages: async (reading, { caller, input: { id, after, limit } }) => {
    const task = await visibleTask(reading.state, caller, id);
    const { messages, next } = await pastMessages(
      reading,
      mailOf(reading.state, task, cursorOf(after)),
      limit,
    );
    return { messages: messages.filter(({ type }) => type !== 'notice' || seesNotices(caller, task)), next };
  },
};
