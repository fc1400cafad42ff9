import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

/** What the model says next: text that ends its turn, or a call of one tool. */
export type Reply = string | { tool: string; input: object };

export const TOKENS = { prompt_tokens: 1000, completion_tokens: 50, total_tokens: 1050 };

/** An OpenAI-compatible chat server on loopback that gives `replies` in order, whatever it is asked. */
export async function startScriptedModel() {
  const replies: Reply[] = [];
  const requests: any[] = [];
  const server = createServer(async (request, response) => {
    const body: any = await json(request);
    // A request with no tools is an aside, such as for a session's title.
    if (body.tools) requests.push(body);
    const reply = body.tools ? (replies.shift() ?? 'The script has ended.') : 'A title';
    const call = typeof reply !== 'string' && {
      index: 0,
      id: `call-${requests.length}`,
      type: 'function',
      function: { name: reply.tool, arguments: JSON.stringify(reply.input) },
    };
    const message = {
      role: 'assistant',
      ...(call ? { content: null, tool_calls: [call] } : { content: reply }),
    };
    const choice = {
      index: 0,
      finish_reason: call ? 'tool_calls' : 'stop',
      [body.stream ? 'delta' : 'message']: message,
    };
    const answer = JSON.stringify({ id: 'answer', model: body.model, choices: [choice], usage: TOKENS });
    response.setHeader('content-type', body.stream ? 'text/event-stream' : 'application/json');
    response.end(body.stream ? `data: ${answer}\n\ndata: [DONE]\n\n` : answer);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests,
    /** Replaces the script, and forgets the requests so far. */
    play(script: Reply[]) {
      replies.splice(0, Infinity, ...script);
      requests.length = 0;
    },
    close: () => void server.close().closeAllConnections(),
  };
}

export type ScriptedModel = Awaited<ReturnType<typeof startScriptedModel>>;
