import type { TaskTerms } from '#domain';
import { type ErrorDetail, invalid, quote, RemitError, type Scope } from '#protocol';
import { comparablePath, normalizePath } from './paths';

/** The terms that pass down a tree: what a task may touch, until when and how urgently. Absent means no bound. */
export type Bounds = Pick<TaskTerms, 'scope' | 'repository' | 'deadline' | 'priority'>;

/** Names every field, so that a copy which forgets one does not compile. */
export type Complete<Fields> = { [Field in keyof Required<Fields>]: Fields[Field] };

const EVERYTHING_BELOW = '**';

function normalizeScopePath(path: string, index: number): string {
  // In the middle it could stand for no folder at all, and a `..` after it would climb out unseen.
  if (path.replace(/(^|[/\\])\*\*[/\\]?$/, '').includes(EVERYTHING_BELOW)) {
    const field = `task.scope.paths.${index}`;
    const message = `${field} must be a file or a prefix such as src/**, with ** only at its end`;
    throw invalid('INVALID_MESSAGE', [{ code: 'FIELD_VALUE', field, message }]);
  }
  return normalizePath(path);
}

/** Whether a comparable path is one of `allowed`, or below a prefix among them. */
export function isCovered(path: string, allowed: ReadonlySet<string>): boolean {
  if (allowed.has(path)) return true;
  // No prefix covers what is above it, and a relative one covers nothing absolute.
  const [anchor] = /^(\/|(\.\.(\/|$))+|([a-z]:|~)[^/]*\/?)?/i.exec(path) as RegExpExecArray;
  let end = anchor.length;
  do {
    if (end < path.length && allowed.has(path.slice(0, end) + EVERYTHING_BELOW)) return true;
    end = path.indexOf('/', end) + 1;
  } while (end > 0);
  return false;
}

function repositoriesOf({ scope, repository }: Bounds): string[] | undefined {
  if (repository === undefined) return scope?.repositories;
  return [repository, ...(scope?.repositories ?? [])];
}

export function normalize({ scope, repository, deadline, priority }: Bounds): Complete<Bounds> {
  return {
    scope: scope?.paths ? { ...scope, paths: scope.paths.map(normalizeScopePath) } : scope,
    repository,
    deadline,
    priority,
  };
}

/** Each way in which `child` asks for more than `parent` has. Both are normalised. */
export function widenings(child: Bounds, parent: Bounds): ErrorDetail[] {
  const details: ErrorDetail[] = [];
  const compare = (
    field: string,
    asked: string[] | undefined,
    allowed: string[] | undefined,
    within = (item: string, all: ReadonlySet<string>): boolean => all.has(item),
    comparable = (item: string): string => item,
  ): void => {
    if (!asked || !allowed) return;
    const all = new Set(allowed.map(comparable));
    const has = [...new Set(allowed)].slice(0, 10).map(quote).join(', ') || 'none';
    for (const item of asked.filter((each) => !within(comparable(each), all)).slice(0, 20)) {
      details.push({
        code: 'SCOPE_EXCEEDED',
        field,
        message: `${field} asks for ${quote(item)}, and the parent has ${has}`,
      });
    }
  };
  compare(
    'task.repository',
    child.repository === undefined ? undefined : [child.repository],
    repositoriesOf(parent),
  );
  compare('task.scope.repositories', child.scope?.repositories, repositoriesOf(parent));
  compare('task.scope.paths', child.scope?.paths, parent.scope?.paths, isCovered, comparablePath);
  compare('task.scope.actions', child.scope?.actions, parent.scope?.actions);
  if (child.deadline && parent.deadline && Date.parse(child.deadline) > Date.parse(parent.deadline)) {
    const message = `task.deadline is ${child.deadline}, after the parent's ${parent.deadline}`;
    details.push({ code: 'SCOPE_EXCEEDED', field: 'task.deadline', message });
  }
  return details;
}

/** `child`, with what it leaves out taken from `parent`. */
export function inherit(child: Bounds, parent: Bounds): Complete<Bounds> {
  const scope: Scope | undefined = (child.scope ?? parent.scope) && { ...parent.scope, ...child.scope };
  const dropped =
    parent.repository !== undefined && child.scope?.repositories?.includes(parent.repository) === false;
  return {
    scope,
    repository: child.repository ?? (dropped ? undefined : parent.repository),
    deadline: child.deadline ?? parent.deadline,
    priority: child.priority ?? parent.priority,
  };
}

/** The bounds of a sub-task that asks for `asked`. Throws if that is more than its parent has. */
export function narrow(parent: Bounds & { task_id: string }, asked: Bounds): Bounds {
  const details = widenings(asked, parent);
  if (details.length === 0) return inherit(asked, parent);
  const wider = details.slice(0, 5).map(({ message }) => message);
  const message = `A sub-task must stay within its parent ${quote(parent.task_id)}: ${wider.join('; ')}.`;
  throw new RemitError('SCOPE_EXCEEDED', message, { details });
}
