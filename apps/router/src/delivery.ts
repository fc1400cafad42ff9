import {
  type Caller,
  type Context,
  type Decision,
  type LeasedMessage,
  identify,
  pauseOfAgent,
  type Poll,
  type Proposal,
} from '#domain';
import { UNCOMMITTED } from '#event-store';
import { BUS, LIMITS } from '#protocol';
import { type Lane, laneKey } from './lane';
import { copyOf, isDelegation, type Mail, orderOf, type AttemptedMail } from './mail';
import { mayGoAhead, planPushAhead } from './push-ahead';
import { type QueueReader, readersOf } from './queue-reader';
import { formatReceipt } from './receipt';
import { repeatsLeft } from './repeat-limit';
import {
  autoAckedTasks,
  heldBy,
  holdsAnything,
  isOutdated,
  mustWithdraw,
  type RouterState,
  taskOf,
} from './state';

export interface DeliveryResult {
  leased: LeasedMessage[];
  /** When to try again: mail is waiting that only time keeps from this poll. */
  retryAt?: number;
  /** What is left of the poll's `max_tasks`. */
  freeSlots?: number;
}

/** The agent's other running copies. */
export interface OtherInstances {
  lives(instance: string): boolean;
  /** Whether one of them is waiting for mail. */
  anyWaits(): boolean;
  /** Whether there are none, and the log shows so little mail waiting that more may be pushed ahead of it. */
  allowPushAhead(): boolean;
}

/** A socket that comes back is sent all that it holds, so this bounds that, and the client's memory too. */
const WINDOW_BYTES = 32 * 1024 * 1024;
/**
 * How long other instances have to take a message that one has just failed at. Otherwise a hung instance would
 * use up every attempt.
 */
const HEAD_START_MS = 250;
/** How soon to look again at mail that waits for another instance, which may die, or for the repeat limit. */
const LOOK_AGAIN_MS = 500;
const MAX_WITHDRAWALS = 1000;

/** One sender's waiting mail. */
interface Sender {
  queues: QueueReader[];
  /** Its ordered lane, if that holds anything. */
  lane?: Lane;
  /** How many of its messages this instance holds, claims aside. */
  held: number;
  /** The highest sort key among the messages handed out from this sender so far. */
  order: number;
}

const mailIn = (queue: QueueReader): Mail => (queue.head as AttemptedMail).mail;

/**
 * Resends the messages that an instance still holds, then leases it new ones. docs/messages.md states the
 * order.
 */
export function deliver(
  state: RouterState,
  caller: Caller,
  poll: Poll,
  others: OtherInstances,
  context: Context,
): Decision<RouterState, DeliveryResult> {
  const { id, auto_ack } = identify(state, caller);
  return new DeliveryPlan(state, id, auto_ack, poll, others, context).decide();
}

class DeliveryPlan {
  private readonly events: Proposal[] = [];
  private readonly leased: { message: LeasedMessage; order: number }[] = [];
  /** The tasks that this plan hands out, whose instructions may follow them. */
  private readonly started = new Set<string | undefined>();
  /** An instance that states a capacity claims tasks one by one. Any other gets them in each sender's order. */
  private readonly claims: boolean;
  /** A paused agent's delegations stay queued, and its other mail overtakes them. */
  private readonly paused: boolean;
  private freeSlots: number;
  private repeats: number;
  /** Whether all that it hands out may be pushed ahead of its record. */
  private allMayGoAhead = true;
  private withdrawals = 0;
  private pageBytes = 0;
  private heldMessages = 0;
  private heldBytes = 0;
  private lease?: string;
  private retryAt?: number;

  constructor(
    private readonly state: RouterState,
    private readonly agent: string,
    private readonly autoAck: boolean,
    private readonly poll: Poll,
    private readonly others: OtherInstances,
    private readonly context: Context,
  ) {
    this.claims = poll.max_tasks !== undefined;
    this.paused = pauseOfAgent(state, agent) !== undefined;
    this.freeSlots = this.paused ? 0 : (poll.max_tasks ?? 0);
    this.repeats = repeatsLeft(state, agent, context.now);
  }

  decide(): Decision<RouterState, DeliveryResult> {
    this.reviewHeld();
    const all = this.waitingSenders();
    let senders = all;
    if (this.claims) {
      for (const sender of senders) this.leaseInstructions(sender);
      this.claimTasks(senders);
    }
    // Senders take turns, so that a flood from one delays no other.
    while (senders.length > 0) senders = senders.filter((sender) => this.leaseNext(sender));

    const leased = this.leased.sort((a, b) => a.order - b.order).map(({ message }) => message);
    if (leased.length > 0 && this.others.anyWaits()) for (const each of leased) each.shared = true;
    const freeSlots = this.claims ? this.freeSlots : undefined;
    const { events, poll } = this;
    const early = planPushAhead(this.state.pushAhead.get(this.agent), poll, {
      events,
      handsOutMail: leased.length > 0,
      allMayGoAhead: this.allMayGoAhead,
      mailIsLeft: all.some(({ queues }) => queues.some(({ head }) => head)),
      takesTasks: !this.paused && (!this.claims || this.freeSlots > 0),
      // With auto_ack a repeat would break "at most once".
      isAllowed: () => !this.autoAck && !this.context.storageFull && this.others.allowPushAhead(),
    });
    return { events, reply: { leased, retryAt: this.retryAt, freeSlots }, early };
  }

  /** Counts what the instance holds against its limits, and hands over again what it may have missed. */
  private reviewHeld(): void {
    const { socket, instance, repeat_tasks } = this.poll;
    if (socket && this.autoAck) this.freeSlots -= autoAckedTasks(this.state, this.agent, instance);
    for (const lane of heldBy(this.state, this.agent, instance)) {
      for (let i = 0; i < lane.held; i++) {
        const tried = lane.tried[i] as AttemptedMail;
        const isClaim = lane.claim !== undefined && isDelegation(tried.mail);
        // A socket is sent each message once, so it gets them all again. A polling client is still working on
        // what it claimed.
        const resends = socket ? !socket.current : (!isClaim || repeat_tasks) && this.hasRoom();
        if ((isClaim || resends) && isOutdated(this.state, tried.mail)) {
          if (resends) this.withdraw(lane, tried.mail);
          continue;
        }
        this.heldBytes += tried.mail.bytes;
        if (!isClaim) this.heldMessages++;
        else if (socket || repeat_tasks) this.freeSlots--;
        if (resends) this.addToResult(lane, tried, tried.lease as string, 0);
      }
    }
  }

  /** The one that was served longest ago comes first. */
  private waitingSenders(): Sender[] {
    const { lanes } = this.state;
    const senders = new Map<string, Sender>();
    for (const waiting of lanes.where('waiting', this.agent)) {
      let sender = senders.get(waiting.from);
      if (!sender) {
        const lane = waiting.claim === undefined ? waiting : lanes.get(laneKey(this.agent, waiting.from));
        const held = lane?.holder === this.poll.instance ? lane.held : 0;
        senders.set(waiting.from, (sender = { queues: [], lane, held, order: 0 }));
      }
      for (const queue of readersOf(waiting)) if (this.skipOutdated(queue)) sender.queues.push(queue);
    }
    const servedAt = ({ lane }: Sender): number => lane?.clock ?? 0;
    const oldest = ({ queues }: Sender): number => (queues[0] ? orderOf(mailIn(queues[0])) : 0);
    return [...senders.values()].sort((a, b) => servedAt(a) - servedAt(b) || oldest(a) - oldest(b));
  }

  /** Instructions about running tasks are delivered before new tasks. */
  private leaseInstructions(sender: Sender): void {
    const waits = (queue: QueueReader): boolean =>
      queue.head?.mail.instruction === true && this.isFor(queue, sender);
    while (sender.queues.some(waits) && this.leaseNext(sender));
  }

  /** The most urgent task first, and then the oldest, whoever sent it. */
  private claimTasks(senders: Sender[]): void {
    const candidates = new Map<QueueReader, Sender>();
    for (const sender of this.freeSlots > 0 ? senders : []) {
      for (const queue of sender.queues)
        if (queue.head && isDelegation(mailIn(queue))) candidates.set(queue, sender);
    }
    while (this.freeSlots > 0 && this.heldBytes < WINDOW_BYTES) {
      let best: QueueReader | undefined;
      for (const queue of candidates.keys())
        if (!best || goesFirst(mailIn(queue), mailIn(best))) best = queue;
      if (!best) return;
      const sender = candidates.get(best) as Sender;
      const ready = this.leaseMailBefore(sender, orderOf(mailIn(best))) && this.isReady(best);
      if (ready) {
        this.leaseHead(sender, best, true);
        this.freeSlots--;
      }
      if (!ready || !best.head) candidates.delete(best);
    }
  }

  /** A task must not overtake its sender's earlier mail. Returns whether all of that is out of its way now. */
  private leaseMailBefore(sender: Sender, order: number): boolean {
    while (this.leaseNext(sender, order));
    const isContext = (mail: Mail): boolean =>
      orderOf(mail) < order && !isDelegation(mail) && !mail.instruction && mail.instance === undefined;
    if (sender.queues.some(({ head }) => head && isContext(head.mail))) return false;
    const { lane } = sender;
    if (!lane || !this.isHeldElsewhere(lane)) return true;
    return !lane.tried.some(({ mail, lease, declined }) => lease && !declined && isContext(mail));
  }

  /** Leases the sender's next message for this instance, unless that has to wait or comes after `before`. */
  private leaseNext(sender: Sender, before = Infinity): boolean {
    let next: QueueReader | undefined;
    for (const queue of sender.queues) {
      if (!queue.head || orderOf(mailIn(queue)) >= (next ? orderOf(mailIn(next)) : before)) continue;
      if (this.isFor(queue, sender)) next = queue;
    }
    if (!next || !this.isReady(next)) return false;

    const { socket } = this.poll;
    const windowFull = socket && (this.heldMessages >= socket.window || this.heldBytes >= WINDOW_BYTES);
    // Past the window a sender with nothing held still gets one: what is held may be waiting for it.
    if (windowFull && sender.held > 0) return false;
    const heldElsewhere = sender.lane !== undefined && this.isHeldElsewhere(sender.lane);
    if (!this.claims && (heldElsewhere || this.isReservedElsewhere(mailIn(next)))) return false;

    // A notice about a task can start work that takes long, which must hold up no other instance either.
    const aboutTask = this.claims && next.lane.from === BUS && mailIn(next).task_id !== undefined;
    this.leaseHead(sender, next, heldElsewhere || aboutTask);
    this.heldMessages++;
    sender.held++;
    return true;
  }

  /** Whether a queue's head takes its turn in this instance's order. If not, later mail may overtake it. */
  private isFor(queue: QueueReader, { lane }: Sender): boolean {
    const mail = mailIn(queue);
    const { instance } = this.poll;
    if (mail.instruction) {
      const holder = this.started.has(mail.task_id) ? instance : taskOf(this.state, mail)?.holder;
      return (
        holder === instance || (holder !== undefined && !this.claims && !this.isOtherLiveInstance(holder))
      );
    }
    if (this.paused && isDelegation(mail)) return false;
    if (!this.claims || mail.instance === instance) return true;
    return !isDelegation(mail) && !(lane && this.isHeldElsewhere(lane)) && !this.isReservedElsewhere(mail);
  }

  /** Whether a queue's head can go now. If only time is in its way, the poll looks again then. */
  private isReady(queue: QueueReader): boolean {
    const { lane, isRedelivery } = queue;
    const { now } = this.context;
    if (mustWithdraw(this.state, mailIn(queue))) return false;
    // The router's own notices and replays cannot be read until they are committed, which wakes the poll again.
    if (!this.hasRoom() || orderOf(mailIn(queue)) === UNCOMMITTED) return false;
    if (isRedelivery && this.repeats <= 0) return this.lookAgainAt(now + LOOK_AGAIN_MS);

    const failedHere =
      lane.held === 0 && lane.holder === this.poll.instance && Boolean(lane.tried[0]?.failures);
    const notBefore = lane.notBefore + (failedHere && this.others.anyWaits() ? HEAD_START_MS : 0);
    return notBefore <= now || this.lookAgainAt(notBefore);
  }

  private leaseHead(sender: Sender, queue: QueueReader, claimed: boolean): void {
    const { instance, socket } = this.poll;
    const tried = queue.head as AttemptedMail;
    const { mail } = tried;
    const failures = this.state.maybeDelivered.has(mail.ref) ? 1 : tried.failures;
    const ahead = this.state.pushAhead.get(this.agent);
    if (!ahead || queue.isRedelivery || failures > 0 || !mayGoAhead(mail, ahead)) this.allMayGoAhead = false;
    const lease = (this.lease ??= this.context.randomHex(4));
    const copy = copyOf(queue.lane, mail);
    this.events.push({
      type: 'message.delivered',
      ...copy,
      instance,
      lease,
      attempt: failures + 1,
      socket: socket && true,
      claimed: claimed || undefined,
      untimed: (claimed && isDelegation(mail) && this.poll.untimed) || undefined,
      push_ahead: undefined,
    });
    if (this.autoAck) this.events.push({ type: 'message.acked', ...copy, instance });
    else this.heldBytes += mail.bytes;
    if (queue.isRedelivery) this.repeats--;
    if (isDelegation(mail)) this.started.add(mail.task_id);

    // Senders are merged by acceptance, and each keeps the order that was planned for it.
    sender.order = Math.max(sender.order, orderOf(mail));
    this.addToResult(
      queue.lane,
      { mail, failures },
      lease,
      claimed && isDelegation(mail) ? this.afterAll(sender) : sender.order,
    );
    queue.advance();
    this.skipOutdated(queue);
  }

  /** Claims stay in the order of their priority, across senders too. */
  private afterAll(sender: Sender): number {
    return (sender.order = Math.max(sender.order, this.leased.at(-1)?.order ?? 0));
  }

  private addToResult({ from }: Lane, { mail, failures }: AttemptedMail, lease: string, order: number): void {
    const receipt = formatReceipt(from, mail.ref, lease);
    this.leased.push({ message: { position: mail.position, receipt, attempt: failures + 1 }, order });
    this.pageBytes += mail.bytes;
  }

  /** Returns whether anything is left at the head. What one plan cannot withdraw is left to the timer. */
  private skipOutdated(queue: QueueReader): boolean {
    for (; queue.head && mustWithdraw(this.state, queue.head.mail); queue.advance()) {
      if (this.withdrawals >= MAX_WITHDRAWALS) break;
      this.withdraw(queue.lane, queue.head.mail);
    }
    return queue.head !== undefined;
  }

  private withdraw(lane: Lane, mail: Mail): void {
    this.withdrawals++;
    this.events.push({ type: 'message.withdrawn', ...copyOf(lane, mail) });
  }

  private hasRoom(): boolean {
    return this.leased.length < this.poll.max && this.pageBytes < LIMITS.pageBytes;
  }

  private isHeldElsewhere({ held, holder }: Lane): boolean {
    return held > 0 && holder !== this.poll.instance;
  }

  private isReservedElsewhere({ instance }: Mail): boolean {
    return instance !== undefined && instance !== this.poll.instance && this.isOtherLiveInstance(instance);
  }

  /** An instance that holds a lease is at work, however long ago it last polled. */
  private isOtherLiveInstance(instance: string): boolean {
    const lives = this.others.lives(instance) || holdsAnything(this.state, this.agent, instance);
    if (lives) this.lookAgainAt(this.context.now + LOOK_AGAIN_MS);
    return lives;
  }

  private lookAgainAt(time: number): false {
    this.retryAt = Math.min(this.retryAt ?? time, time);
    return false;
  }
}

const goesFirst = (a: Mail, b: Mail): boolean =>
  ((a.priority as number) - (b.priority as number) || orderOf(a) - orderOf(b)) < 0;
