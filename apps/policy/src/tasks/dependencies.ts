import {
  type AttachedResult,
  type Context,
  type Dependency,
  type Evolutions,
  type Identity,
  type MailEvent,
  type MessageIssued,
  type Proposal,
  resultIn,
} from '#domain';
import { BUS, quote, RemitError, stringifyJson } from '#protocol';
import { citedIn } from '#protocol/citations';
import { permittedTask } from '../permissions';
import type { DependencyRow, OpenTask } from './state';
import type { PolicyState } from '../state';
import { isClosed } from './task-chain';

/** A task waits for those in its `depends_on`, and is delivered with their results. */

/** Results past this are not sent with the delegation. The assignee reads them with `listDependencies`. */
const MAX_ATTACHED_BYTES = 4 * 1024 ** 2;
/** How many waiting tasks the search for a cycle may visit. */
const MAX_SEARCHED = 50_000;

const keyOf = ({ task_id, on }: DependencyRow): string => `${task_id}\n${on}`;

const NONE: readonly DependencyRow[] = [];

/** In the order in which the delegator named them. */
export function dependenciesOf(state: PolicyState, task: OpenTask): readonly DependencyRow[] {
  if (!task.depends) return NONE;
  return [...state.dependencies.where('task', task.task_id)].sort((a, b) => a.index - b.index);
}

/** A parent cannot complete before its sub-tasks, so a sub-task must not wait for anything that waits for its parent. */
function assertCanBeMet(state: PolicyState, wanted: ReadonlySet<string>, parent: OpenTask): void {
  const waiting = new Set([parent.task_id]);
  for (const id of waiting) {
    if (wanted.has(id)) {
      const message = `task.depends_on names ${quote(id)}, which cannot complete before this task does. Leave it out.`;
      throw new RemitError('DELEGATION_CYCLE', message);
    }
    const above = state.tasks.get(id)?.parent_task_id;
    if (above !== undefined) waiting.add(above);
    for (const { task_id } of state.dependencies.where('on', id)) waiting.add(task_id);
    if (waiting.size > MAX_SEARCHED) {
      const message = `Over ${MAX_SEARCHED} tasks wait for ${quote(parent.task_id)}, so its sub-tasks cannot have dependencies.`;
      throw new RemitError('TOO_LARGE', message);
    }
  }
}

/** Checks a new task's `depends_on`, and says how far each is. */
export function planDependencies(
  state: PolicyState,
  sender: Identity,
  { id, depends_on }: { id: string; depends_on?: string[] },
  parent: OpenTask | undefined,
  context: Context,
): Dependency[] | undefined {
  if (!depends_on?.length) return undefined;
  const wanted = new Set(depends_on);
  if (wanted.has(id))
    throw new RemitError('DELEGATION_CYCLE', `task.depends_on names ${quote(id)}, which is the task itself.`);
  const dependencies = [...wanted].map((on): Dependency => {
    const task = permittedTask(state, sender, 'refer', on);
    if (!isClosed(task)) return { on };
    // A response that is still being stored has no position yet. Reading it waits for that.
    if (task.response !== undefined && task.response < 0) context.entry(task.response);
    return { on, status: task.status, response: task.response };
  });
  if (parent) assertCanBeMet(state, wanted, parent);
  return dependencies;
}

export const countUnmet = (dependencies: readonly Dependency[] | undefined): number | undefined =>
  dependencies?.filter(({ status }) => status !== 'completed').length;

interface Attachment {
  attached?: Pick<MailEvent, 'dependencies' | 'attached_bytes'>;
  /** They let the assignee read the artifacts that the results cite. */
  citations: Proposal[];
}

/** What a delegation needs in order to carry the results of its completed dependencies. */
export function attachResults(
  completed: readonly Dependency[],
  { task_id, from, to }: Pick<OpenTask, 'task_id' | 'from' | 'to'>,
  context: Context,
): Attachment {
  if (completed.length === 0) return { citations: [] };
  const citations: Proposal[] = [];
  let attached_bytes = 0;
  const dependencies = completed.map(({ on, response }): AttachedResult => {
    if (attached_bytes >= MAX_ATTACHED_BYTES) return { task_id: on };
    const position = response as number;
    const { source = position } = context.entry(position).event as MessageIssued;
    const text = stringifyJson(resultIn(context.entry(source)));
    attached_bytes += Buffer.byteLength(text);
    const artifacts = citedIn(text);
    if (artifacts)
      citations.push({ type: 'artifact.cited', artifacts, agent: from, recipients: [to], task_id });
    return { task_id: on, result_at: source };
  });
  return { attached: { dependencies, attached_bytes }, citations };
}

function settle(state: PolicyState, { task_id, on, status }: DependencyRow): void {
  const task = state.tasks.get(task_id) as OpenTask;
  if (status === 'completed') return state.tasks.update(task_id, { unmet: (task.unmet as number) - 1 });
  const reason = `its dependency ${quote(on)} ${status === 'failed' ? 'failed' : `was ${status}`}`;
  if (!task.ending) state.tasks.update(task_id, { ending: { status: 'cancelled', by: BUS, reason } });
}

/** They follow the evolutions of tasks. */
export const dependencyEvolutions: Evolutions<PolicyState> = {
  'task.opened': (state, { task_id, dependencies }) => {
    if (!dependencies) return;
    state.tasks.update(task_id, { depends: true, unmet: dependencies.length });
    for (const [index, dependency] of dependencies.entries()) {
      const row = { ...dependency, task_id, index };
      state.dependencies.set(keyOf(row), row);
      if (row.status) settle(state, row);
    }
  },
  'task.closed': (state, { task_id, status, responded }, { position }) => {
    const { dependencies } = state;
    if (dependencies.size === 0) return;
    for (const key of [...dependencies.keysWhere('task', task_id)]) dependencies.delete(key);
    for (const waiting of [...dependencies.where('on', task_id)]) {
      const row = { ...waiting, status, response: responded && position - 1 };
      dependencies.set(keyOf(row), row);
      settle(state, row);
    }
  },
};
