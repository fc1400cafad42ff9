import { Fifo } from '#util';
import { type Mail, shareQueue, type AttemptedMail } from './mail';

/**
 * One sender's mail to one recipient. One instance at a time holds mail in a lane, and a release gives back all
 * that came later too, so a redelivery cannot fall behind later mail. A claimed message moves to a lane of its
 * own, where it holds up nothing.
 */
export interface Lane {
  agent: string;
  from: string;
  /** Set in a lane of one claimed message: its ref. */
  claim?: string;
  /** Mail that has been delivered. The first `held` of these are leased, and the rest were given back. */
  tried: readonly AttemptedMail[];
  held: number;
  /** Mail that has never been delivered, in as many queues as `shareQueue` makes. None is empty. */
  queues: readonly Fifo<Mail>[];
  /** The instance that holds the leases, or last did. */
  holder?: string;
  /** The holder is a WebSocket, whose end releases the lane. */
  socket?: true;
  /** The claim has no ack timeout, and ends with its task's turn. */
  untimed?: true;
  /** When the oldest held message's ack timeout began. */
  clock: number;
  /** The end of a back-off. */
  notBefore: number;
}

export type LaneName = Pick<Lane, 'agent' | 'from' | 'claim'>;

export const laneKey = (agent: string, from: string, claim?: string): string =>
  claim === undefined ? `${agent} ${from}` : `${agent} ${from} ${claim}`;

const NONE: readonly never[] = [];

export function emptyLane({ agent, from, claim }: LaneName): Lane {
  return {
    agent,
    from,
    claim,
    tried: NONE,
    held: 0,
    queues: NONE,
    holder: undefined,
    socket: undefined,
    untimed: undefined,
    clock: 0,
    notBefore: 0,
  };
}

/** Field by field, because a spread showed in the profile of this path. */
function changed(
  lane: Lane,
  { tried, held, queues, clock, notBefore }: Partial<Lane>,
  by: Pick<Lane, 'holder' | 'socket' | 'untimed'> = lane,
): Lane {
  return {
    agent: lane.agent,
    from: lane.from,
    claim: lane.claim,
    tried: tried ?? lane.tried,
    held: held ?? lane.held,
    queues: queues ?? lane.queues,
    holder: by.holder,
    socket: by.socket,
    untimed: by.untimed,
    clock: clock ?? lane.clock,
    notBefore: notBefore ?? lane.notBefore,
  };
}

export const headOf = (queue: Fifo<Mail>): Mail => Fifo.at(queue, 0) as Mail;

export const hasWaiting = (lane: Lane): boolean => lane.queues.length > 0 || lane.tried.length > lane.held;

export const waitingCount = (lane: Lane): number =>
  lane.queues.reduce((count, queue) => count + Fifo.size(queue), lane.tried.length - lane.held);

/** Receipts mostly come in order, so the place after the last one's is tried first. */
export const indexOfRef = ({ tried }: Lane, ref: string, guess = 0): number =>
  tried[guess]?.mail.ref === ref ? guess : tried.findIndex(({ mail }) => mail.ref === ref);

export const restartClock = (lane: Lane, now: number): Lane => changed(lane, { clock: now });

export function enqueue(lane: Lane, mail: Mail): Lane {
  const index = lane.queues.findIndex((queue) => shareQueue(headOf(queue), mail));
  const queue = Fifo.push(lane.queues[index] ?? Fifo.empty, mail);
  return changed(lane, { queues: index < 0 ? [...lane.queues, queue] : lane.queues.with(index, queue) });
}

/** Takes out a message that has been delivered or is at the head of a queue. */
export function remove(
  lane: Lane,
  ref: string,
  now: number,
): { rest: Lane; removed: AttemptedMail } | undefined {
  const queueIndex = lane.queues.findIndex((queue) => headOf(queue).ref === ref);
  const queue = lane.queues[queueIndex];
  if (queue) {
    const queues =
      Fifo.size(queue) > 1
        ? lane.queues.with(queueIndex, Fifo.drop(queue, 1))
        : lane.queues.toSpliced(queueIndex, 1);
    return { rest: changed(lane, { queues }), removed: { mail: headOf(queue), failures: 0 } };
  }

  const index = indexOfRef(lane, ref);
  const removed = lane.tried[index];
  if (!removed) return undefined;
  const held = lane.held - Number(index < lane.held);
  // A worker that takes its mail one by one gets a whole timeout for each.
  const clock = index === 0 ? now : lane.clock;
  return { rest: changed(lane, { tried: lane.tried.toSpliced(index, 1), held, clock }), removed };
}

export interface Lease {
  lease: string;
  instance: string;
  socket?: true;
  untimed?: true;
}

/** Adds a message behind those that the instance holds. */
export function hold(lane: Lane, { mail, failures, declined }: AttemptedMail, by: Lease, now: number): Lane {
  const change = {
    tried: lane.tried.toSpliced(lane.held, 0, { mail, failures, lease: by.lease, declined }),
    held: lane.held + 1,
    clock: lane.held === 0 ? now : lane.clock,
  };
  return changed(lane, change, { holder: by.instance, socket: by.socket, untimed: by.untimed });
}

export interface Release {
  /** It costs the first of the messages an attempt. */
  charged: boolean;
  declined: boolean;
  notBefore: number;
}

/** Gives back the message at `index` and all after it. */
export function release(lane: Lane, index: number, { charged, declined, notBefore }: Release): Lane {
  const tried = lane.tried.map((each, i): AttemptedMail => {
    if (i < index) return each;
    const failures = each.failures + Number(charged && i === index);
    return { mail: each.mail, failures, declined: declined || each.declined };
  });
  return changed(lane, { tried, held: Math.min(lane.held, index), notBefore });
}
