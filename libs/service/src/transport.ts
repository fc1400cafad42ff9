import { type CustomTransportStrategy, Server } from '@nestjs/microservices';
import type { Msg } from 'nats';
import { gather } from '#event-store';
import { parseJson, type ServiceName, stringifyJson, SUBJECTS, unavailable } from '#protocol';
import type { Runtime } from './runtime';
import { type Answer, bundles, type Receiver, type Replies, type Request, type RollCall } from './wire';

/** The Nest transport between the gateway and the services. A pattern is a service's name. */
export class CommandTransport extends Server implements CustomTransportStrategy {
  /** The requests that have yet to be answered, by their client's inbox. */
  private readonly inHand = new Map<string, Set<number>>();

  constructor(private readonly runtime: Runtime) {
    super();
  }

  listen(ready: () => void): void {
    ready();
  }

  /** Takes a service's commands for one term. Only a leader does, so a caller learns at once if none leads. */
  open(service: ServiceName, { epoch, signal }: { epoch: string; signal: AbortSignal }): void {
    const { nats, localLeaders, logger } = this.runtime;
    const handle = this.getHandlerByPattern(service);
    const receive: Receiver = (requests, replies) => void handle?.(requests, replies);
    const subscription = nats.subscribe(SUBJECTS.commands(service, epoch), {
      callback: (error, message) => {
        if (error) logger.error({ err: error }, 'cannot take commands');
        else this.take(message, receive);
      },
    });
    localLeaders.set(service, receive);
    signal.addEventListener('abort', () => {
      localLeaders.delete(service);
      // What is already on its way is turned back, so that its sender need not wait for a timeout.
      subscription.drain().catch((err: unknown) => logger.warn({ err }, 'commands were not turned back'));
    });
  }

  close(): void {}

  on(): never {
    throw new Error('The command transport emits no events.');
  }

  unwrap<Connection>(): Connection {
    return this.runtime.nats as Connection;
  }

  private take(message: Msg, receive: Receiver): void {
    const asked = parseJson(message.string()) as Request[] | RollCall;
    const { reply = '' } = message;
    const client = reply.slice(0, reply.lastIndexOf('.'));
    const ids = this.inHand.get(client) ?? new Set();
    const replies = this.repliesTo(message, client);
    if (!Array.isArray(asked)) {
      for (const id of asked.awaited) if (!ids.has(id)) replies.send([id, []]);
      return;
    }
    for (const [id] of asked) ids.add(id);
    this.inHand.set(client, ids);
    receive(asked, replies);
  }

  private repliesTo(message: Msg, client: string): Replies {
    const limit = this.runtime.nats.info?.max_payload ?? Infinity;
    const encode = (answer: Answer): string => {
      const text = stringifyJson(answer);
      if (text.length < limit / 4 || Buffer.byteLength(text) < limit - 2) return text;
      const error = unavailable('The answer is larger than NATS may carry. Ask for a smaller page.');
      return stringifyJson([answer[0], answer[1]?.map(() => ({ error }))]);
    };
    const send = gather<Answer>(
      (answers) => {
        const ids = this.inHand.get(client);
        for (const [id] of answers) ids?.delete(id);
        if (ids?.size === 0) this.inHand.delete(client);
        if (this.runtime.nats.isClosed()) return;
        for (const [, text] of bundles(answers, encode)) message.respond(text);
      },
      (run) => process.nextTick(run),
    );
    return { send };
  }
}
