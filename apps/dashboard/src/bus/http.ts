import type { ErrorBody } from '#protocol';
import { RemitError } from '#protocol/errors';
import { parseJson } from '#protocol/json';

const TIMEOUT_MS = 15_000;

const unreachable = (): RemitError => new RemitError('UNAVAILABLE', 'The bus cannot be reached.');

/** The bus's answer. It throws a refusal, and UNAVAILABLE for anything that is not from the bus. */
export async function fetchJson<Answer>(
  path: string,
  request: RequestInit = {},
  timeoutMs = TIMEOUT_MS,
): Promise<Answer> {
  let response: Response, answer: unknown;
  try {
    response = await fetch(path, { ...request, signal: AbortSignal.timeout(timeoutMs) });
    answer = parseJson(await response.text());
  } catch {
    throw unreachable();
  }
  if (response.ok) return answer as Answer;
  // A proxy's answer has no such field.
  const { error } = answer as { error?: Partial<ErrorBody> };
  throw error?.code ? RemitError.from(error as ErrorBody) : unreachable();
}
