import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect, type ConnectionOptions, headers, type NatsConnection } from 'nats';
import { WebSocket } from 'ws';
import { eventually } from '#launcher';
import { checkOutcome } from './answers';
import type { TestClient } from './test-client';
import { retryWhileUnavailable } from './retries';

/** Stock clients at the WebSocket and NATS doors, which wait out UNAVAILABLE and never reconnect. */

const open: { close(): unknown }[] = [];

export const closeDoors = () => Promise.all(open.splice(0).map((client) => client.close()));

export class Socket {
  readonly frames: any[] = [];
  readonly texts: string[] = [];
  readonly closed: Promise<number>;

  private constructor(readonly ws: WebSocket) {
    ws.on('error', () => undefined).on('message', (data) => {
      this.texts.push(String(data));
      this.frames.push(JSON.parse(String(data)));
    });
    this.closed = new Promise((resolve) => ws.once('close', resolve));
    open.push({ close: () => ws.terminate() });
  }

  static async open(url: string) {
    const socket = new Socket(new WebSocket(`${url.replace('http', 'ws')}/a2a/ws`));
    await once(socket.ws, 'open');
    return socket;
  }

  static async subscribe({ id, token, credentials }: TestClient, more: object = {}) {
    const socket = await Socket.open(credentials.url);
    await socket.ask({ type: 'subscribe', agent_id: id, token, ...more });
    return socket;
  }

  get messages() {
    return this.frames.filter((frame) => frame.delivery);
  }

  send(frame: object | string) {
    this.ws.send(typeof frame === 'string' ? frame : JSON.stringify(frame));
  }

  async ask(frame: { type?: string; operation?: string; [field: string]: unknown }) {
    const ask = () => {
      const request_id = randomUUID();
      this.send({ ...frame, request_id });
      return eventually(() => this.frames.find((each) => each.request_id === request_id) ?? false);
    };
    return checkOutcome(
      frame.operation ?? frame.type ?? '',
      await retryWhileUnavailable(ask, ({ error }) => error),
    );
  }

  /** The first so many delivered messages. */
  delivered(count: number): Promise<any[]> {
    return eventually(() => this.messages.length >= count && this.messages.slice(0, count)) as Promise<any[]>;
  }
}

const WAIT_OPTIONS = { timeout: 30_000 };

function signedWith(signature?: string) {
  const all = headers();
  if (signature) all.set('Remit-Signature', signature);
  return all;
}

export class NatsClient {
  private constructor(
    readonly id: string,
    readonly nats: NatsConnection,
  ) {
    open.push(nats);
  }

  static async connect({ id, token, credentials }: TestClient, more: ConnectionOptions = {}) {
    const login = { user: id, pass: token, inboxPrefix: `_INBOX_${id}` };
    return new NatsClient(
      id,
      await connect({ servers: credentials.nats_url, ...login, reconnect: false, ...more }),
    );
  }

  async call(operation: string, body: object | string = {}, signature?: string): Promise<any> {
    const options = { ...WAIT_OPTIONS, headers: signedWith(signature) };
    const ask = async () =>
      (await this.nats.request(`remit.api.${this.id}.${operation}`, textOf(body), options)).json<any>();
    const answer = await retryWhileUnavailable(ask, ({ error }) => error);
    // This door answers with the result itself.
    if (!answer.error) checkOutcome(operation, { result: answer });
    return answer;
  }

  /** Resolves with the PubAck. */
  drop(message: object | string, signature?: string, msgID?: string) {
    const options = { ...WAIT_OPTIONS, headers: signedWith(signature), msgID };
    return this.nats.jetstream().publish(`remit.send.${this.id}`, textOf(message), options);
  }
}

const textOf = (body: object | string) => (typeof body === 'string' ? body : JSON.stringify(body));

export const note = (to: TestClient, body: unknown = 'hello', more: object = {}) => ({
  type: 'message',
  to: to.id,
  body,
  ...more,
});

export const bodies = (messages: any[]) => messages.map(({ body }) => body);

export const upTo = (count: number) => Array.from({ length: count }, (_, i) => i);

/** Receives and acks until at least so many have come. */
export async function collect(agent: TestClient, count: number) {
  const all = [];
  await eventually(async () => {
    const messages = await agent.receive({ wait: 1, max: 1000 });
    if (messages.length > 0 && (await agent.ack(messages)).status === 200) all.push(...messages);
    return all.length >= count;
  });
  return all;
}
