import type { BenchBus, Identity } from './bench-bus';
import { plainly } from './teams';
import { IN_FLIGHT, type Subject } from './timing';

/** The doors that speak another protocol, through those protocols' official clients. */

export interface A2aCaller {
  /** Resolves when the task has ended, with its result. */
  send(messageId: string, text: string): Promise<{ id: string; result: unknown }>;
  getTask(id: string): Promise<unknown>;
  listTasks(): Promise<unknown>;
}

export async function a2aCaller({ url, token }: Identity, agent: string): Promise<A2aCaller> {
  const { GetTaskRequest, ListTasksRequest, SendMessageRequest } = await import('@a2a-js/sdk');
  const { ClientFactory, JsonRpcTransportFactory } = await import('@a2a-js/sdk/client');
  const fetchImpl: typeof fetch = (to, init) =>
    fetch(to, { ...init, headers: { ...(init?.headers as object), authorization: `Bearer ${token}` } });
  const factory = new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] });
  const client = await factory.createFromUrl(`${url}/agents/${agent}/`);
  return {
    send: async (messageId, text) => {
      const message = { messageId, role: 'ROLE_USER', parts: [{ text }] };
      const request = SendMessageRequest.fromJSON({ message, configuration: { historyLength: 0 } });
      const task = await client.sendMessage(request);
      if (!('artifacts' in task)) throw new Error('The answer is not a task.');
      return { id: task.id, result: task.artifacts[0]?.parts[0]?.content?.value };
    },
    getTask: (id) => client.getTask(GetTaskRequest.fromJSON({ id })),
    listTasks: () => client.listTasks(ListTasksRequest.fromJSON({ pageSize: 100 })),
  };
}

export type McpCaller = (tool: string, input: Record<string, unknown>) => Promise<unknown>;

export async function mcpCaller({ url, token }: Identity): Promise<McpCaller> {
  const { Client, StreamableHTTPClientTransport } = await import('@modelcontextprotocol/client');
  const client = new Client({ name: 'bench', version: '1' });
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL('/mcp', url), { requestInit }));
  return async (name, input) => {
    const { content, isError } = await client.callTool({ name, arguments: input });
    if (isError) throw new Error(JSON.stringify(content));
    return content;
  };
}

/** An SDK worker that answers at once, for callers at these doors. */
export async function startWorker(bus: BenchBus, id: string): Promise<void> {
  (await bus.join(id)).onTask(plainly, { concurrency: IN_FLIGHT });
}

export async function a2aTeam(bus: BenchBus): Promise<Subject> {
  await startWorker(bus, 'worker');
  const lead = await a2aCaller(await bus.register('lead', { signed: false, trust_level: 2 }), 'worker');
  return { settled: bus.settled, roundTrip: async (id, task) => (await lead.send(id, task)).result };
}
