import { type OperationName, operations } from '#protocol';

/** The paths that `value` has and `parsed` has not. Parsing drops each field that a schema does not declare. */
function undeclared(value: unknown, parsed: unknown, path: string[]): string[] {
  if (typeof value !== 'object' || value === null || value === parsed) return [];
  const kept = parsed as Record<string, unknown>;
  return Object.entries(value).flatMap(([key, each]) =>
    Object.hasOwn(kept, key) ? undeclared(each, kept[key], [...path, key]) : [[...path, key].join('.')],
  );
}

/** Returns an answer if it is just what its operation documents, with no field more, and throws otherwise. */
export function checkOutput<Answer>(operation: OperationName, answer: Answer): Answer {
  const { data, error } = operations[operation].output.safeParse(answer);
  const problems = error
    ? error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`)
    : undeclared(answer, data, []).map((path) => `${path} is not declared`);
  if (problems.length === 0) return answer;
  throw new Error(`The answer to ${operation} breaks its schema: ${problems.join('; ')}`);
}
