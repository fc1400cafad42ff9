import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { eventually } from '#launcher';
import type { Delivered } from '#protocol';
import { type Addresses, type Door, type Identity, retrying } from './doors';
import { noteMail } from './recipient';
import { recordUnexpected, type RunState } from './run-state';

/** One `receive` makes several calls to the bus, and two at once would get in each other's way. */
const RECEIVE_MS = 15_000;

/** The official client over streamable HTTP, with two operations: `send`, and a `receive` that acks the one before. */
export async function mcpDoor({ url }: Addresses, identity: Identity): Promise<Door> {
  const client = await eventually(async () => {
    const requestInit = { headers: { authorization: `Bearer ${identity.token}` } };
    const fresh = new Client({ name: 'faults', version: '1' });
    await fresh.connect(new StreamableHTTPClientTransport(new URL('/mcp', url), { requestInit }));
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
      return operation === 'receive'
        ? use('receive', { ack, wait_seconds: wait }, RECEIVE_MS, readMail)
        : use(type === 'message' ? 'send_message' : 'broadcast', input, timeoutMs, ([sent]) => sent);
    },
    () => client.close(),
  );
}

export async function readOverMcp(door: Door, runState: RunState): Promise<void> {
  while (!runState.over) {
    await door.call('receive', { wait: 1 }).then(
      ({ messages }) =>
        messages.forEach((message: Delivered) => noteMail(runState.history, door.agent, message)),
      (error) => recordUnexpected(runState, `${door.agent}, receiving,`, error),
    );
  }
}
