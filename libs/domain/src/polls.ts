import type { Input } from '#protocol';

/** What the gateway and the router say to each other to deliver mail. */

/**
 * One long poll for mail. A WebSocket always has one outstanding, which doubles as its heartbeat. A socket's
 * `max_tasks` includes the tasks that it holds already.
 */
export interface Poll extends Pick<
  Input<'receive'>,
  'max' | 'max_tasks' | 'repeat_tasks' | 'untimed' | 'wait' | 'instance'
> {
  /** Names the poll, so that `hangUp` can end it. A socket's polls share one name. */
  poller: string;
  socket?: {
    /** When it subscribed. Of two sockets with one instance, the newer wins. */
    since: number;
    /** Counts its polls. One that comes late, or twice, has no one waiting for its answer. */
    serial: number;
    /** Back-pressure: with this many unacked messages, it gets only one at a time from each sender. */
    window: number;
    /** It received every earlier answer, so the messages leased to it need not be sent again. */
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

/** The longest that a socket's poll waits, and so the longest before the router notices a dead gateway. */
export const SOCKET_POLL_SECONDS = 8;
