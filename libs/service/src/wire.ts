import type { Command } from '#domain';
import type { Outcome } from '#protocol';

/** What the gateway and the services say to each other. Requests travel in bundles, and so do answers. */

/** One caller's commands, to be decided in order. */
export type Request = [id: number, commands: Command[]];

/**
 * Asks whether the leader still has these unanswered requests. NATS drops messages in flight when a connection
 * or a route breaks.
 */
export interface PendingCheck {
  awaited: number[];
}

/**
 * No outcomes means that this replica is not the leader and did nothing, so the request may be sent again. An
 * empty list answers a `PendingCheck`: the request is not in progress, so it or its answer was lost.
 */
export type Answer = [id: number, outcomes?: Outcome[]];

export interface Replies {
  send(answer: Answer): void;
}

export type Receiver = (requests: Request[], replies: Replies) => void;

const BUNDLE_CHARACTERS = 256 * 1024;

/** Splits items into JSON arrays, each small enough for one NATS message or WebSocket frame. */
export function* bundles<Item>(items: Item[], encode: (item: Item) => string): Generator<[Item[], string]> {
  let texts: string[] = [];
  let size = 0;
  for (const [i, item] of items.entries()) {
    const text = encode(item);
    if (size > 0 && size + text.length > BUNDLE_CHARACTERS) {
      yield [items.slice(i - texts.length, i), `[${texts.join()}]`];
      [texts, size] = [[], 0];
    }
    texts.push(text);
    size += text.length;
  }
  yield [items.slice(-texts.length), `[${texts.join()}]`];
}
