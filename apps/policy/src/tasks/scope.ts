import type { TaskTerms } from '#domain';
import { type ErrorDetail, invalid, quote, type Scope } from '#protocol';
import { comparablePath, normalizePath } from './paths';

/** What a task may touch, and until when. A part that is absent has no bound. */
export type Bounds = Pick<TaskTerms, 'scope' | 'repository' | 'deadline'>;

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
function isCovered(path: string, allowed: ReadonlySet<string>): boolean {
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

export function normalize({ scope, repository, deadline }: Bounds): Bounds {
  return {
    scope: scope?.paths ? { ...scope, paths: scope.paths.map(normalizeScopePath) } : scope,
    repository,
    deadline,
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
export function inherit(child: Bounds, parent: Bounds): Bounds {
  const scope: Scope | undefined = (child.scope ?? parent.scope) && { ...parent.scope, ...child.scope };
  const dropped =
    parent.repository !== undefined && child.scope?.repositories?.includes(parent.repository) === false;
  return {
    scope,
    repository: child.repository ?? (dropped ? undefined : parent.repository),
    deadline: child.deadline ?? parent.deadline,
  };
}
