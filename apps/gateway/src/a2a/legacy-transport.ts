import { LegacyJsonRpcTransportHandler } from '@a2a-js/sdk/compat/v0_3/server';
import type { A2ARequestHandler, ServerCallContext } from '@a2a-js/sdk/server';
import { isJsonObject } from '#protocol';

type Json = Record<string, unknown>;

/** A `message/stream` ends at a question too, and a client of 0.3 expects its last event to say so. */
async function* markFinal(events: AsyncGenerator<object>): AsyncGenerator<object> {
  for await (const event of events) {
    const { result } = event as { result: { kind: string; status?: { state: string }; final?: boolean } };
    if (result.kind === 'status-update' && result.status?.state === 'input-required') result.final = true;
    yield event;
  }
}

/** Serves A2A 0.3 through the SDK's adapter, corrected where that differs from the servers of 0.3. */
export async function handleLegacy(
  handler: A2ARequestHandler,
  call: Json,
  context: ServerCallContext,
): Promise<object> {
  const { configuration } = (call.params ?? {}) as { configuration?: Json };
  // They wait unless told not to. The adapter would not, once there is any configuration.
  if (isJsonObject(configuration)) configuration.blocking ??= true;
  const answer = await new LegacyJsonRpcTransportHandler(handler).handle(call, context);
  return Symbol.asyncIterator in answer && call.method === 'message/stream' ? markFinal(answer) : answer;
}
