import { checkOutput } from '#testing/output-check';
import { isOperationName, type OperationName, operations } from '#protocol';

/** Every successful answer that a test's client gets is held to its operation's schema. */

const parametersIn = (path: string) => path.split(':').length;

/** A literal segment wins over a parameter, as it does at the gateway. */
const ROUTES = Object.entries(operations)
  .sort(([, a], [, b]) => parametersIn(a.path) - parametersIn(b.path))
  .map(([name, { method, path }]) => ({
    name: name as OperationName,
    pattern: new RegExp(`^${method} ${path.replace(/:\w+/g, '[^/?]+')}(\\?|$)`),
  }));

export function checkHttpAnswer(
  method: string,
  path: string,
  { status, body }: { status: number; body: unknown },
) {
  const route = ROUTES.find(({ pattern }) => pattern.test(`${method} ${path}`));
  if (route && status < 300) checkOutput(route.name, body);
}

/** For the WebSocket door, which answers with a `result` or an `error`. */
export function checkOutcome<Outcome extends { result?: unknown }>(operation: string, outcome: Outcome) {
  if (isOperationName(operation) && outcome.result !== undefined) checkOutput(operation, outcome.result);
  return outcome;
}
