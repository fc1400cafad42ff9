import type { Writable } from 'node:stream';
import { WebSocket } from 'ws';
import type { ClientFrame, Delivered, ServerFrame, SubscribeFrame } from '#protocol';
import { RemitError, unavailable } from '#protocol/errors';
import { CLOSE_CODES, WEBSOCKET_PATH } from '#protocol/frames';
import { parseJson, stringifyJson } from '#protocol/json';
import { corkBriefly } from '#util/cork';
import type { LiveCredentials } from '../credentials';
import { currentToken, msUntilNextCheck } from '../tokens';
import { backoffMs } from './calls';
import { unreachable } from './http-request';

/** How long a file or a callback has to come up with a new token once the bus has ended the old one. */
const NEW_TOKEN_MS = 5000;
const ANSWER_MS = 30_000;
const PING_AFTER_MS = 10_000;
const DEAD_AFTER_MS = 20_000;
const CLOSE_TIMEOUT_MS = 1000;

export interface ConnectionEvents {
  mail(messages: Delivered[]): void;
  /** Subscribed, for the first time or again. */
  up(): void;
  /** The socket is gone, and the bus takes back what it held. */
  down(): void;
  /** No reconnect can help. */
  refused(error: RemitError): void;
}

type Request = Extract<ClientFrame, { type: 'call' | 'batch' | 'subscribe' | 'renew' }>;

interface PendingRequest {
  resolve(answer: unknown): void;
  reject(error: RemitError): void;
  leftMs: number;
}

/** One WebSocket that comes back by itself as the same instance. It retries no request. */
export class Connection {
  /** Why the last socket ended or never opened. */
  private lastFailure = unavailable('Not connected yet.');
  private socket?: WebSocket;
  /** What the socket writes to. */
  private stream?: Writable;
  /** The socket on which a subscribe frame has gone, so that others may follow it. */
  private subscribedOn?: WebSocket;
  private subscribed = false;
  private listening = false;
  private maxTasks = 0;
  private ended?: RemitError;
  private failures = 0;
  private silentMs = 0;
  private redial?: NodeJS.Timeout;
  private renewal?: NodeJS.Timeout;
  /** When to stop waiting for a new token. It is Infinity while the token works, and 0 if none ever has. */
  private newTokenDeadline = 0;
  private lastRequestId = 0;
  private readonly pending = new Map<number, PendingRequest>();

  constructor(
    private readonly url: string,
    private readonly subscription: Omit<SubscribeFrame, 'type' | 'token'> & Pick<LiveCredentials, 'token'>,
    private readonly events: ConnectionEvents,
  ) {}

  get isUp(): boolean {
    return this.subscribed;
  }

  dial(): void {
    const socket = new WebSocket(this.url.replace(/^http/, 'ws') + WEBSOCKET_PATH, {
      handshakeTimeout: PING_AFTER_MS,
      perMessageDeflate: false,
    });
    this.socket = socket;
    this.silentMs = 0;
    let cause: Error | undefined;
    const heard = (): void => void (this.silentMs = 0);
    socket.on('ping', heard).on('pong', heard);
    socket.on('error', (error) => (cause = error));
    socket.on('upgrade', (response) => (this.stream = response.socket));
    socket.on('open', () => void this.subscribe(socket));
    socket.on('message', (data: Buffer) => {
      heard();
      this.read(parseJson(data.toString()) as ServerFrame);
    });
    socket.on('close', (code, reason) => this.lost(code, reason.toString(), cause));
  }

  /** Rejects with UNAVAILABLE if there is no socket, or it is lost before the answer. */
  request(frame: Request, waitMs = 0): Promise<unknown> {
    if (this.ended) return Promise.reject(this.ended);
    if (!this.subscribed && frame.type !== 'subscribe') return Promise.reject(this.lastFailure);
    return new Promise((resolve, reject) => {
      const request_id = ++this.lastRequestId;
      if (this.stream) corkBriefly(this.stream);
      this.socket?.send(stringifyJson({ request_id, ...frame }));
      this.pending.set(request_id, { resolve, reject, leftMs: ANSWER_MS + waitMs });
    });
  }

  /** Asks for mail, and for as many as `maxTasks` tasks at once. */
  listen(maxTasks = this.maxTasks): void {
    if (this.listening && maxTasks === this.maxTasks) return;
    this.listening = true;
    this.maxTasks = maxTasks;
    if (this.socket && this.socket === this.subscribedOn)
      this.socket.send(JSON.stringify({ type: 'listen', max_tasks: maxTasks }));
  }

  /** Only a new socket can stop listening. */
  stopListening(): void {
    if (!this.listening) return;
    this.listening = false;
    this.socket?.close(CLOSE_CODES.untried);
  }

  /** Time is counted in ticks, so that a blocked event loop is not taken for a dead bus. */
  tick(elapsedMs: number): void {
    for (const [id, request] of this.pending) {
      if ((request.leftMs -= elapsedMs) < 0)
        this.take(id)?.reject(unavailable('The bus did not answer in time.'));
    }
    this.silentMs += elapsedMs;
    if (this.silentMs > DEAD_AFTER_MS) this.socket?.terminate();
    else if (this.silentMs > PING_AFTER_MS && this.subscribed) this.socket?.ping();
  }

  /** Later requests reject with `reason`. */
  async end(reason: RemitError): Promise<void> {
    this.ended ??= reason;
    clearTimeout(this.redial);
    const { socket } = this;
    if (!socket) return;
    const closeTimer = setTimeout(() => socket.terminate(), CLOSE_TIMEOUT_MS);
    await new Promise((resolve) => socket.once('close', resolve).close(CLOSE_CODES.untried));
    clearTimeout(closeTimer);
  }

  get failure(): RemitError {
    return this.ended ?? this.lastFailure;
  }

  private async subscribe(socket: WebSocket): Promise<void> {
    try {
      const token = await currentToken(this.subscription.token);
      if (socket !== this.socket) return;
      this.subscribedOn = socket;
      const { listening: receive, maxTasks: max_tasks } = this;
      await this.request({ type: 'subscribe', ...this.subscription, token, receive, max_tasks });
      this.scheduleRenewal(socket, token);
    } catch (error) {
      if ((error as RemitError).code !== 'UNAVAILABLE') return this.refuse(error as RemitError);
      // So that the socket's end is reported with this cause.
      socket.emit('error', error);
      socket.terminate();
    }
  }

  /** Moves the socket to each new token that the source gives, so that it outlives the one it began with. */
  private scheduleRenewal(socket: WebSocket, inUse: string): void {
    const source = this.subscription.token;
    if (typeof source === 'string' || socket !== this.socket) return;
    const renew = async (): Promise<string> => {
      const token = await currentToken(source);
      if (token !== inUse && socket === this.socket) await this.request({ type: 'renew', token });
      return token;
    };
    // After a failure the old token may still work. If it does not, the bus closes the socket.
    const check = async (): Promise<void> => this.scheduleRenewal(socket, await renew().catch(() => inUse));
    this.renewal = setTimeout(() => void check(), msUntilNextCheck(inUse));
  }

  private read(frame: ServerFrame): void {
    switch (frame.type) {
      case 'messages':
        return this.events.mail(frame.messages);
      case 'results':
        return this.take(frame.request_id)?.resolve(frame.outcomes);
      case 'result':
        return this.take(frame.request_id)?.resolve(frame.result);
      case 'error':
        return this.take(frame.request_id)?.reject(RemitError.from(frame.error));
      case 'subscribed':
        this.take(frame.request_id)?.resolve(undefined);
        this.subscribed = true;
        this.failures = 0;
        if (typeof this.subscription.token === 'function') this.newTokenDeadline = Infinity;
        return this.events.up();
      default:
        return this.events.mail([frame]);
    }
  }

  private take(id: string | number | undefined): PendingRequest | undefined {
    const request = this.pending.get(id as number);
    this.pending.delete(id as number);
    return request;
  }

  private refuse(error: RemitError): void {
    if (this.ended) return;
    void this.end(error);
    this.events.refused(error);
  }

  private lost(code: number, reason: string, cause = new Error(reason || 'the connection was lost')): void {
    this.socket = undefined;
    clearTimeout(this.renewal);
    this.subscribed = false;
    this.lastFailure = unreachable(this.url, cause);
    if (code === CLOSE_CODES.unauthenticated) {
      this.newTokenDeadline = Math.min(this.newTokenDeadline, Date.now() + NEW_TOKEN_MS);
      const message = `The bus does not accept the token of "${this.subscription.agent_id}": it is wrong, expired, rotated, disabled or revoked.`;
      if (Date.now() > this.newTokenDeadline) this.refuse(new RemitError('UNAUTHENTICATED', message));
    } else if (code === CLOSE_CODES.superseded) {
      this.refuse(new RemitError('LEASE_LOST', 'Another connection took this instance. Give each its own.'));
    }
    for (const id of this.pending.keys()) this.take(id)?.reject(this.failure);
    this.events.down();
    if (!this.ended) this.redial = setTimeout(() => this.dial(), backoffMs(this.failures++));
  }
}
