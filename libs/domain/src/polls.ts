import type { Input } from '#protocol';

/** What the gateway and the router say to each other to deliver mail. */

/**
 * One request for mail. A WebSocket keeps one outstanding, which also shows that it lives. A socket's `max_tasks`
 * includes the tasks that it holds already.
 */
export interface Poll extends Pick<Input<'receive'>, 'max' | 'max_tasks' | 'wait' | 'instance'> {
  /** Names the poll, so that `hangUp` can end it. A socket's polls share one name. */
  poller: string;
  socket?: {
    /** When it subscribed. Of two sockets with one instance, the newer wins. */
    since: number;
    /** Unacked messages past which each sender gets only one. */
    window: number;
    /** It has got all that it was ever handed, so what it holds need not come again. */
    current: boolean;
  };
}

export interface HangUp {
  instance: string;
  poller: string;
  /** For a socket: whether its end was the client's doing, and so costs an attempt. */
  socket?: { countsAsAttempt: boolean };
}

/** A leased message, as a pointer into the log. */
export interface LeasedMessage {
  position: number;
  receipt: string;
  attempt: number;
  /** Another instance is waiting for mail. */
  shared?: true;
}

/** The longest that a socket's poll waits, and so the longest before the router misses a dead gateway. */
export const SOCKET_POLL_SECONDS = 8;
