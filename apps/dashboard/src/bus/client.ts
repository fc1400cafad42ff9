import type { ErrorBody, OperationName, Output, Params } from '#protocol';
import { RemitError } from '#protocol/errors';
import { parseJson, stringifyJson } from '#protocol/json';
import { session, signOut } from './session';

const TIMEOUT_MS = 15_000;

export interface CallOptions {
  sign?: (text: string) => Promise<string>;
  timeoutMs?: number;
}

const unreachable = (): RemitError => new RemitError('UNAVAILABLE', 'The bus cannot be reached.');

export async function call<Name extends OperationName>(
  name: Name,
  params: Params<Name>,
  { sign, timeoutMs = TIMEOUT_MS }: CallOptions = {},
): Promise<Output<Name>> {
  const { token } = session.get();
  const body = stringifyJson(params);
  const headers = new Headers({ authorization: `Bearer ${token}`, 'content-type': 'application/json' });
  if (sign) headers.set('remit-signature', await sign(body));

  let response: Response, answer: unknown;
  try {
    const signal = AbortSignal.timeout(timeoutMs);
    response = await fetch(`/api/v1/call/${name}`, { method: 'POST', headers, body, signal });
    answer = parseJson(await response.text());
  } catch {
    throw unreachable();
  }
  if (response.ok) return answer as Output<Name>;

  // A proxy's answer has no such field.
  const { error } = answer as { error?: Partial<ErrorBody> };
  if (!error?.code) throw unreachable();
  if (error.code === 'UNAUTHENTICATED' && session.get().token === token) signOut(error.message);
  throw RemitError.from(error as ErrorBody);
}

/** `crypto.randomUUID` is missing from a page served over plain HTTP. */
export const newId = (): string =>
  Array.from(crypto.getRandomValues(new Uint8Array(6)), (byte) => byte.toString(16).padStart(2, '0')).join(
    '',
  );
