import { type ErrorCode, RemitError } from '#protocol';
import type { A2aCall } from '../history';
import type { Addresses, Identity } from './doors';
import { repeat, retryingOn, type RunState } from './run-state';

const REST_MS = 1000;
/** Some tasks outlast it, so that a request is repeated while they run. It doubles, so that a slow bus can answer. */
const FIRST_TIMEOUT_MS = 2000;
const MAX_TIMEOUT_MS = 60_000;

interface RpcAnswer {
  result?: { task: { id: string; status: { state: string }; artifacts?: { parts: { text?: string }[] }[] } };
  /** A request that is refused before it is read, as by a gateway that is stopping, has `code` and no `data`. */
  error?: { code: ErrorCode; message: string; data?: { reason: ErrorCode }[] };
}

/** Gives `agent` tasks by A2A's `SendMessage`, each with a file, and sends each once more after it has ended. */
export function callOverA2a(
  { url }: Addresses,
  { token }: Identity,
  agent: string,
  runState: RunState,
): Promise<void> {
  const { a2aCalls } = runState.history;
  const send = async (messageId: string, tries: number): Promise<A2aCall['answers'][number]> => {
    const parts = [{ text: messageId }, { raw: btoa(messageId), filename: 'input.txt' }];
    const params = { message: { messageId, role: 'ROLE_USER', parts } };
    const { result, error } = await fetch(`${url}/agents/${agent}/`, {
      method: 'POST',
      headers: { authorization: `Bearer ${token}`, 'a2a-version': '1.0', 'content-type': 'application/json' },
      body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'SendMessage', params }),
      signal: AbortSignal.timeout(Math.min(MAX_TIMEOUT_MS, FIRST_TIMEOUT_MS * 2 ** tries)),
    })
      .then((response) => response.json() as Promise<RpcAnswer>)
      .catch((cause: Error) => {
        throw runState.over ? cause : new RemitError('UNAVAILABLE', cause.message);
      });
    if (!result)
      throw new RemitError(error?.data?.[0]?.reason ?? error?.code ?? 'INTERNAL', JSON.stringify(error));
    const { id, status, artifacts } = result.task;
    return { task: id, state: status.state, text: artifacts?.[0]?.parts[0]?.text };
  };
  return repeat(runState, 'The A2A caller', REST_MS, () =>
    runState.bookmarks.keep(async () => {
      const call: A2aCall = { messageId: `a2a-call-${a2aCalls.length + 1}`, answers: [] };
      a2aCalls.push(call);
      let tries = 0;
      while (call.answers.length < 2)
        call.answers.push(
          await retryingOn(['UNAVAILABLE', 'STORAGE_FULL'], () => send(call.messageId, tries++)),
        );
    }),
  );
}
