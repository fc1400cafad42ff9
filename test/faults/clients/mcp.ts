import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { eventually } from '#launcher';
import type { Delivered, MessageOf, RemitError } from '#protocol';
import { resultOf } from '../history';
import { type Addresses, type Door, type Identity, retrying } from './doors';
import { noteMail } from './recipient';
import { ignoringRefusals, recordUnexpected, type RunState } from './run-state';

/** One `receive` makes several calls to the bus, and two at once would get in each other's way. */
const RECEIVE_MS = 15_000;
/** With a name, a session keeps its claim on a task through either gateway. */
const SESSION = 'session';
const EVIDENCE = {
  evidence_report: {
    key_outputs: ['It is done'],
    verification: { result: 'pass', type: 'command', command: 'npm test' },
  },
};

/** The official client over streamable HTTP, with `send`, `finalizeContract`, and a `receive` that acks the one before. */
export async function mcpDoor({ url }: Addresses, identity: Identity): Promise<Door> {
  const client = await eventually(async () => {
    const requestInit = { headers: { authorization: `Bearer ${identity.token}` } };
    const fresh = new Client({ name: 'faults', version: '1' });
    await fresh.connect(
      new StreamableHTTPClientTransport(new URL(`/mcp?instance=${SESSION}`, url), { requestInit }),
    );
    return fresh;
  });

  /** `read` gets the lines of JSON among the result's advice. */
  const use = async (
    name: string,
    input: object,
    timeout: number,
    read: (facts: object[]) => unknown,
  ): Promise<unknown> => {
    const { content, isError } = await client.callTool({ name, arguments: { ...input } }, { timeout });
    const { text } = content[0] as { text: string };
    if (isError) return { error: { code: text.split(':')[0], message: text } };
    return read(
      text.split('\n').flatMap((line) => (line.startsWith('{') ? (JSON.parse(line) as object) : [])),
    );
  };

  let ack: string[] = [];
  const readMail = (facts: object[]): unknown => {
    const shown = facts as { ref: string; message: object }[];
    ack = shown.map(({ ref }) => ref);
    return { messages: shown.map(({ ref, message }) => ({ ...message, delivery: { ref } })) };
  };
  return retrying(
    identity,
    ({ operation, text, timeoutMs }) => {
      const { type, from: _from, wait, ...input } = JSON.parse(text) as Record<string, unknown>;
      if (operation === 'finalizeContract')
        return use('finalize_contract', { ...input, state: 'COMPLETE' }, timeoutMs, ([closed]) => closed);
      return operation === 'receive'
        ? use('receive', { ack, wait_seconds: wait }, RECEIVE_MS, readMail)
        : use(type === 'message' ? 'send_message' : 'broadcast', input, timeoutMs, ([sent]) => sent);
    },
    () => client.close(),
  );
}

async function complete(
  door: Door,
  { history }: RunState,
  { task, contract_id = '', delivery: { ref } }: Delivered<MessageOf<'task_delegation'>>,
): Promise<void> {
  history.runs.push({
    task: task.id,
    ref,
    instance: `mcp-${SESSION}`,
    at: new Date().toISOString(),
    inputs: [],
  });
  const closing = { contract_id, patch: EVIDENCE as never, result: resultOf(task.description) };
  // The tool takes no idempotency key, so a try whose answer was lost may have closed it.
  await ignoringRefusals(['CONTRACT_CLOSED', 'TASK_CLOSED'], door.call('finalizeContract', closing)).catch(
    (error: RemitError) => {
      if (error.code !== 'NOT_FOUND') throw error;
      history.notFound.push({ task: task.id, at: new Date().toISOString() });
    },
  );
}

/** Reads mail, and completes each task among it. */
export async function serveOverMcp(door: Door, runState: RunState): Promise<void> {
  while (!runState.over) {
    try {
      for (const message of (await door.call('receive', { wait: 1 })).messages) {
        if (message.type === 'task_delegation') await complete(door, runState, message);
        else noteMail(runState.history, door.agent, message);
      }
    } catch (error) {
      recordUnexpected(runState, `${door.agent}, over MCP,`, error);
    }
  }
}
