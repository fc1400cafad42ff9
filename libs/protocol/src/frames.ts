import type { ErrorBody, Outcome } from './errors';
import type { Delivered, Message } from './messages';

/** The frames of the WebSocket door at /a2a/ws. docs/doors.md explains them. */

export const WEBSOCKET_PATH = '/a2a/ws';

export const CLOSE_CODES = {
  /** From a client: it has not begun on what it still holds, so its going costs no attempt. */
  untried: 4000,
  badFrame: 4400,
  unauthenticated: 4401,
  silent: 4408,
  /** A newer socket took this one's instance. */
  superseded: 4409,
  /** The gateway is stopping; connect again. */
  restarting: 1012,
} as const;

export interface SubscribeFrame {
  type: 'subscribe';
  agent_id: string;
  token: string;
  /** Name the same one after a reconnect to be the same running copy. Default: a new one. */
  instance?: string;
  /** False for a socket that only calls, until it sends `listen`. Default: true. */
  receive?: boolean;
  /** Back-pressure: with this many unacked messages, it gets only one at a time from each sender. */
  window?: number;
  /** How many tasks it may hold at once, as one of a pool. Default: tasks come in order with all other mail. */
  max_tasks?: number;
  proof?: boolean;
  /** Deliveries come as `{"type":"messages"}` frames of many. Default: one frame each. */
  batch?: boolean;
  /** Asks for a `subscribed` answer that carries this id. */
  request_id?: string | number;
}

/** One operation. Its input is `body`, the exact JSON text, if it is signed, and else either. */
export interface Call {
  operation: string;
  body?: string;
  input?: object;
  signature?: string;
  idempotency_key?: string;
}

/** Without a `request_id`, a `listen`, `ack`, `nack` or `extend` is answered only if it fails. */
export type ClientFrame =
  | SubscribeFrame
  /** Starts delivery, and with `max_tasks` changes that. */
  | { type: 'listen'; max_tasks?: number }
  /** Moves the socket to another token of the same identity, so that it outlives the one it has. */
  | { type: 'renew'; token: string; request_id?: string | number }
  | { type: 'ack' | 'nack' | 'extend'; receipts: string[]; request_id?: string | number }
  | ({ type: 'call'; request_id?: string | number } & Call)
  /** Run in order. After a transient refusal the rest are refused too, so that a retry keeps the order. */
  | { type: 'batch'; calls: Call[]; request_id?: string | number }
  /** A bare message is an unsigned `send`, answered with its `id` as the `request_id`. */
  | Message;

export type ServerFrame =
  | Delivered
  | { type: 'messages'; messages: Delivered[] }
  | { type: 'subscribed'; request_id: string | number; instance: string }
  | { type: 'result'; request_id?: string | number; result: unknown }
  | { type: 'results'; request_id?: string | number; outcomes: Outcome[] }
  | { type: 'error'; request_id?: string | number; error: ErrorBody };
