import { setMaxListeners } from 'node:events';
import type { Writable } from 'node:stream';
import type { WebSocket } from 'ws';
import type { Caller, Origin } from '#domain';
import { flatMap, type Logger, randomText } from '#util';
import { corkBriefly } from '#util/cork';
import {
  CLOSE_CODES,
  type ErrorBody,
  LIMITS,
  type Outcome,
  RemitError,
  type SubscribeFrame,
} from '#protocol';
import type { Api } from '../api/api';
import type { Mailbox } from '../handlers/mailbox';
import { callerOf, type Session, type Sessions } from '../auth/sessions';
import { Feed } from './feed';
import {
  answerFrame,
  type Frame,
  type FrameRequest,
  readCapacity,
  readFrame,
  readRenewal,
  readRequest,
  readSubscription,
} from './frames';

export interface ConnectionDependencies {
  api: Api;
  sessions: Sessions;
  mailbox: Mailbox;
  logger: Logger;
}

const SUBSCRIBE_TIMEOUT_MS = 5000;
/** Back-pressure: the socket is not read while this much is unanswered, or unread by the client. */
const MAX_UNANSWERED_BYTES = 4 * 1024 * 1024;
const FRAME_OVERHEAD_BYTES = 4096;

const CLOSE_CODE_OF: Partial<Record<ErrorBody['code'], number>> = {
  UNAUTHENTICATED: CLOSE_CODES.unauthenticated,
  LEASE_LOST: CLOSE_CODES.superseded,
  UNAVAILABLE: CLOSE_CODES.restarting,
};

interface Queued {
  request: FrameRequest;
  resolve: (answer: string | undefined) => void;
}

/** One client's socket, from its first frame to its end. */
export class Connection {
  /** Resolves once the socket has closed and the router has been told. */
  readonly ended: Promise<void>;

  private session?: Session;
  private stopWatching?: () => void;
  private subscribing?: Promise<void>;
  private subscription?: SubscribeFrame;
  private caller?: Caller;
  private feed?: Feed;
  private readonly sends: Queued[] = [];
  private sending = false;
  private readonly working = new Set<Promise<void>>();
  private unansweredBytes = 0;
  private restarting = false;
  private closed?: AbortController;
  /** Ends the socket's own waits, such as a `receive` call, which would hold up the release of its mail. */
  private readonly gone = (): AbortSignal => {
    if (this.socket.readyState === this.socket.CLOSED) return AbortSignal.abort();
    this.closed ??= new AbortController();
    setMaxListeners(0, this.closed.signal);
    return this.closed.signal;
  };

  constructor(
    readonly socket: WebSocket,
    private readonly stream: Writable,
    private readonly origin: Origin,
    private readonly dependencies: ConnectionDependencies,
  ) {
    const subscribeTimer = setTimeout(() => {
      if (!this.subscribing) socket.close(CLOSE_CODES.silent, 'No subscribe frame came within 5 s.');
    }, SUBSCRIBE_TIMEOUT_MS);
    // An error, such as a frame over the limit, is followed by a close with its code.
    socket.on('error', () => undefined);
    socket.on('message', (data: Buffer) => this.take(data));
    this.ended = new Promise<number>((resolve) => socket.once('close', resolve)).then((code) => {
      clearTimeout(subscribeTimer);
      return this.leave(code);
    });
  }

  /** Answers what it has taken, then sends the client to another gateway. */
  async restart(): Promise<void> {
    this.restarting = true;
    this.feed?.stop();
    await Promise.all(this.working);
    this.close(CLOSE_CODES.restarting, 'The gateway is stopping. Connect again.');
    await this.ended;
  }

  private close(code: number, reason: string): void {
    this.feed?.stop();
    this.socket.close(code, reason);
    this.socket.resume();
  }

  private take(data: Buffer): void {
    const { socket } = this;
    const bytes = data.length + FRAME_OVERHEAD_BYTES;
    if ((this.unansweredBytes += bytes) > MAX_UNANSWERED_BYTES) socket.pause();
    const release = (): void => {
      if ((this.unansweredBytes -= bytes) <= MAX_UNANSWERED_BYTES && socket.isPaused) socket.resume();
    };
    const answering = this.subscribing ? this.serve(data) : (this.subscribing = this.subscribe(data));
    const work = answering.then((answer) => {
      this.working.delete(work);
      if (!answer) return release();
      const taken = this.dependencies.api.limits.unread.hold((this.session as Session).agent, answer.length);
      corkBriefly(this.stream);
      socket.send(answer, () => {
        taken();
        release();
      });
    });
    this.working.add(work);
  }

  private async subscribe(data: Buffer): Promise<void> {
    const { api, sessions } = this.dependencies;
    let subscription: SubscribeFrame;
    try {
      subscription = readSubscription(readFrame(data));
    } catch (cause) {
      return this.closeWithError(await api.refuse(this.origin, 'login', cause));
    }
    try {
      const session = await api.login(this.origin, subscription.token, subscription.agent_id);
      const instance = subscription.instance ?? `ws-${randomText(9, 'base64url')}`;
      this.caller = callerOf(await sessions.identify(session), session);
      this.adopt({ ...session, instance });
      this.subscription = subscription;
      const { request_id } = subscription;
      if (request_id !== undefined)
        this.socket.send(JSON.stringify({ type: 'subscribed', request_id, instance }));
      if (subscription.receive !== false) this.listen();
      // Its later frames wait for this, so a client that has had an answer is known to have connected.
      else await this.dependencies.mailbox.recordConnection(this.caller);
    } catch (error) {
      this.closeWithError(error as RemitError);
    }
  }

  /** The socket lasts as long as this session's token. */
  private adopt(session: Session): void {
    this.session = session;
    this.stopWatching?.();
    if (this.socket.readyState === this.socket.CLOSED) return;
    this.stopWatching = this.dependencies.sessions.watch(session, () =>
      this.close(CLOSE_CODES.unauthenticated, 'The token has expired, or was replaced or revoked.'),
    );
  }

  /** A refusal leaves the socket with the token that it has. */
  private async renew({ agent, instance }: Session, token: string): Promise<Outcome> {
    try {
      this.adopt({ ...(await this.dependencies.api.login(this.origin, token, agent)), instance });
      return { result: {} };
    } catch (error) {
      return { error: (error as RemitError).toJSON() };
    }
  }

  private closeWithError({ code, message }: ErrorBody): void {
    // A close frame has room for 123 bytes.
    const reason = `${code}: ${message}`.replace(/[^ -~]/g, '.').slice(0, 123);
    this.close(CLOSE_CODE_OF[code] ?? CLOSE_CODES.badFrame, reason);
  }

  private listen(maxTasks?: number): void {
    const { socket, session, subscription, dependencies } = this;
    if (this.feed) return this.feed.setCapacity(this.caller as Caller, maxTasks);
    if (!session || !subscription || socket.readyState !== socket.OPEN) return;
    this.feed = new Feed(socket, dependencies.mailbox, dependencies.logger, {
      ...subscription,
      max_tasks: maxTasks ?? subscription.max_tasks,
      instance: session.instance as string,
    });
    this.feed
      .run(async () => callerOf(await dependencies.sessions.identify(this.session as Session), session))
      .catch((error: RemitError) => this.closeWithError(error));
  }

  private async serve(data: Buffer): Promise<string | undefined> {
    await this.subscribing;
    const { session } = this;
    if (!session) return undefined;
    let frame: Frame | undefined;
    let request: FrameRequest;
    try {
      frame = readFrame(data);
      if (frame.fields.type === 'listen') return void this.listen(readCapacity(frame));
      if (frame.fields.type === 'renew')
        return answerFrame(frame.id, await this.renew(session, readRenewal(frame)));
      request = readRequest(frame);
    } catch (cause) {
      return answerFrame(frame?.id, { error: await this.dependencies.api.refuse(session, '', cause) });
    }
    for (const call of request.calls) call.gone = this.gone;
    if (!request.calls.some(({ operation }) => operation === 'send')) {
      return request.answer(await this.dependencies.api.run(session, request.calls));
    }
    return new Promise((resolve) => {
      this.sends.push({ request, resolve });
      if (!this.sending) void this.sendInOrder();
    });
  }

  /** One run of sends is in flight at a time, so their order is the order of the frames. */
  private async sendInOrder(): Promise<void> {
    this.sending = true;
    while (this.sends.length > 0) {
      let bytes = 0;
      const over = this.sends.findIndex(({ request }, i) => {
        for (const { text = '' } of request.calls) bytes += text.length + FRAME_OVERHEAD_BYTES;
        return i > 0 && bytes > LIMITS.bodyBytes;
      });
      const run = this.sends.splice(0, over < 0 ? Infinity : over);
      const outcomes = await this.dependencies.api.run(
        this.session as Session,
        flatMap(run, ({ request }) => request.calls),
      );
      for (const { request, resolve } of run)
        resolve(request.answer(outcomes.splice(0, request.calls.length)));
    }
    this.sending = false;
  }

  private async leave(code: number): Promise<void> {
    this.feed?.stop();
    this.stopWatching?.();
    this.closed?.abort();
    // An ack that came just before the close must land before what it names is released.
    await Promise.all(this.working);
    if (!this.feed || !this.caller) return;
    const comesBack = this.restarting && this.subscription?.instance !== undefined;
    await this.feed.hangUp(
      this.caller,
      comesBack ? undefined : { countsAsAttempt: !this.restarting && code !== CLOSE_CODES.untried },
    );
  }
}
