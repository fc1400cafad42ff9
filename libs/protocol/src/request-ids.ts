import { hash } from 'node:crypto';
import { isJsonObject, parseJson, stringifyJson } from './json';

/**
 * Ids for the requests that are made within a task. They follow from the request, so a worker that restarts and
 * makes it again names the same one, and the bus's idempotency does the rest.
 */

function withSortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.keys(value)
      .sort()
      .map((key) => [key, withSortedKeys(value[key])]),
  );
}

/** The same for equal JSON, whatever the order of its keys. */
export const contentDigest = (content: object): string =>
  hash('sha256', stringifyJson(withSortedKeys(parseJson(stringifyJson(content)))), 'hex');

/** Times are left out, since a worker usually computes them from the clock. */
export function delegationDigest(to: string, task: Record<string, unknown>, context: unknown): string {
  const { deadline, not_before, ...terms } = task;
  return contentDigest({ to, terms, context });
}

/**
 * In the form of a UUID. `scope` holds the task's contract id, which is random, so no one outside the task can take
 * the id first. `occurrence` counts equal requests from 1.
 */
export const requestId = (scope: string, digest: string, occurrence: number): string =>
  hash('sha256', `${scope} ${digest} ${occurrence}`, 'hex').replace(
    /^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/,
    '$1-$2-8$3-8$4-$5',
  );
