import type { OperationName, Output, Params } from '#protocol';
import type { RemitError } from '#protocol/errors';
import { stringifyJson } from '#protocol/json';
import { fetchJson } from './http';
import { session, signOut } from './session';
import { renewIfDue } from './single-sign-on';

export interface CallOptions {
  sign?: (text: string) => Promise<string>;
  timeoutMs?: number;
}

export async function call<Name extends OperationName>(
  name: Name,
  params: Params<Name>,
  { sign, timeoutMs }: CallOptions = {},
): Promise<Output<Name>> {
  await renewIfDue();
  const { token, renewal } = session.get();
  const body = stringifyJson(params);
  const headers = new Headers({ authorization: `Bearer ${token}`, 'content-type': 'application/json' });
  if (sign) headers.set('remit-signature', await sign(body));
  try {
    return await fetchJson(`/api/v1/call/${name}`, { method: 'POST', headers, body }, timeoutMs);
  } catch (error) {
    const { code, message } = error as RemitError;
    // If the token is overdue, its renewal decides whether the session is over.
    const isOverdue = renewal !== undefined && renewal.at <= Date.now();
    if (code === 'UNAUTHENTICATED' && session.get().token === token && !isOverdue) signOut(message);
    throw error;
  }
}

/** `crypto.randomUUID` is missing from a page served over plain HTTP. */
export const newId = (): string =>
  Array.from(crypto.getRandomValues(new Uint8Array(6)), (byte) => byte.toString(16).padStart(2, '0')).join(
    '',
  );
