import { createInbox, type Msg, type MsgHdrs, type NatsConnection, type Payload } from 'nats';

export const newInbox = (nats: NatsConnection): string =>
  createInbox((nats as { options?: { inboxPrefix?: string } }).options?.inboxPrefix);

interface Waiting {
  resolve(message: Msg): void;
  timer: NodeJS.Timeout;
}

/**
 * JetStream requests for the busy paths. The client's own `request` makes an error with a stack trace for every
 * answer, which was a twentieth of the time of a lone round trip.
 */
export class JetStreamRequests {
  private readonly inbox: string;
  private readonly waiting = new Map<string, Waiting>();
  private count = 0;

  constructor(private readonly nats: NatsConnection) {
    this.inbox = newInbox(nats);
    nats.subscribe(`${this.inbox}.*`, {
      callback: (error, message) => error ?? this.take(message.subject)?.resolve(message),
    });
  }

  send(subject: string, data: Payload | undefined, timeoutMs: number, headers?: MsgHdrs): Promise<Msg> {
    const reply = `${this.inbox}.${++this.count}`;
    return new Promise<Msg>((resolve, reject) => {
      this.nats.publish(subject, data, { reply, headers });
      const timeOut = (): void => {
        this.take(reply);
        reject(new Error(`NATS did not answer within ${timeoutMs} ms`));
      };
      this.waiting.set(reply, { resolve, timer: setTimeout(timeOut, timeoutMs).unref() });
    });
  }

  /** A refusal is thrown with its `api_error`, as the client does. */
  async ask<Answer>(
    subject: string,
    data: Uint8Array | undefined,
    timeoutMs: number,
    headers?: MsgHdrs,
  ): Promise<Answer> {
    const message = await this.send(subject, data, timeoutMs, headers);
    if (message.data.length === 0) throw new Error('No stream answers');
    const answer = message.json<Answer & { error?: { description: string } }>();
    if (answer.error) throw Object.assign(new Error(answer.error.description), { api_error: answer.error });
    return answer;
  }

  private take(reply: string): Waiting | undefined {
    const waiting = this.waiting.get(reply);
    this.waiting.delete(reply);
    clearTimeout(waiting?.timer);
    return waiting;
  }
}
