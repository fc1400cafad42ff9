import type { CommandOf, Commands, Proposal } from '#domain';
import { flatMap } from '#util';
import { quote, RemitError } from '#protocol';
import { indexOfRef, type Lane } from './lane';
import { copyOf, type AttemptedMail } from './mail';
import { parseReceipt, type Receipt } from './receipt';
import { giveBack } from './release';
import { assertRepeatLeft } from './repeat-limit';
import { copyKey, laneOf, type RouterState } from './state';

interface ClassifiedReceipts {
  /** For each lane, the places of the held messages that the receipts name. */
  held: Map<Lane, number[]>;
  good: number;
  stale: string[];
}

interface Located {
  text: string;
  receipt: Receipt;
  lane?: Lane;
  /** Negative if its message is not among the lane's tried ones. */
  index: number;
}

function locate(state: RouterState, { caller, input }: CommandOf<'ack'>): Located[] {
  let last: Located | undefined;
  return [...new Set(input.receipts)].map((text) => {
    const receipt = parseReceipt(text);
    const lane = laneOf(state, { agent: caller.id, from: receipt.from, ref: receipt.ref });
    const index = lane ? indexOfRef(lane, receipt.ref, lane === last?.lane ? last.index + 1 : 0) : -1;
    return (last = { text, receipt, lane, index });
  });
}

/** Sorts receipts into good and stale, and refuses if none is good. */
function classifyReceipts(
  state: RouterState,
  command: CommandOf<'ack'>,
  alreadyDone: (receipt: Receipt) => boolean = () => false,
): ClassifiedReceipts {
  const sorted: ClassifiedReceipts = { held: new Map(), good: 0, stale: [] };
  for (const { text, receipt, lane, index } of locate(state, command)) {
    const holds = lane !== undefined && lane.tried[index]?.lease === receipt.lease;
    if (holds && !sorted.held.get(lane)?.push(index)) sorted.held.set(lane, [index]);
    if (holds || (index < 0 && alreadyDone(receipt))) sorted.good++;
    else sorted.stale.push(text);
  }
  if (sorted.good > 0 || sorted.stale.length === 0) return sorted;
  const details = sorted.stale
    .slice(0, 50)
    .map((text) => ({ code: 'LEASE_LOST', field: 'receipts', message: `${quote(text)} is stale` }));
  const why = 'timed out, was given back or was never yours. Receive again, and use the new receipt.';
  throw new RemitError('LEASE_LOST', `The lease that the receipt names ${why}`, { details });
}

export const receiptCommands: Commands<RouterState, 'ack' | 'nack' | 'extend'> = {
  ack: (state, command) => {
    const agent = command.caller.id;
    // Acks are idempotent, since the answer to one can be lost.
    const { held, good, stale } = classifyReceipts(state, command, ({ ref, lease }) => {
      if (!ref || !lease) return false;
      const whole = state.statuses.get(ref);
      const copy = whole && !whole.status ? state.statuses.get(copyKey(ref, agent)) : whole;
      return copy?.lease === `${agent} ${lease}`;
    });
    const events: Proposal[] = [];
    for (const [lane, indexes] of held) {
      for (const index of indexes) {
        const copy = copyOf(lane, (lane.tried[index] as AttemptedMail).mail);
        events.push({ type: 'message.acked', ...copy, instance: lane.holder as string });
      }
    }
    return { events, reply: { acked: good, stale } };
  },

  nack: (state, command, context) => {
    const { unhandled, delay_ms } = command.input;
    const { held, good, stale } = classifyReceipts(state, command);
    const release = {
      cause: 'nack',
      charged: !unhandled,
      delayMs: delay_ms ?? (unhandled ? 0 : undefined),
    } as const;
    const events = [...held].flatMap(([lane, indexes]) =>
      giveBack(state, lane, Math.min(...indexes), release, context),
    );
    return { events, reply: { nacked: good, stale } };
  },

  extend: (state, command, { now }) => {
    const { held, good, stale } = classifyReceipts(state, command);
    assertRepeatLeft(state, command.caller.id, now);
    const events = [...held.keys()].map((lane): Proposal => ({
      type: 'message.extended',
      ...copyOf(lane, (lane.tried[0] as AttemptedMail).mail),
    }));
    return { events, reply: { extended: good, stale } };
  },
};

/** What an ack will ask the archive about: the receipts that are not held, in one round trip. */
export function ackPrefetchKeys(state: RouterState, command: CommandOf<'ack'>): string[] {
  const unheld = locate(state, command).filter(({ index }) => index < 0);
  const keys = flatMap(unheld, ({ receipt: { ref } }) => [ref, copyKey(ref, command.caller.id)]);
  return keys.map((key) => state.statuses.keyOf(key));
}
