import type { Caller, Command, CommandOf, LeasedMessage, HangUp, Leader, Poll, Proposal } from '#domain';
import { type Output, RemitError, unavailable } from '#protocol';
import { connect, disconnectAbsent } from './connections';
import { deliver, type OtherInstances } from './delivery';
import { poolsOf } from './pools';
import { type Instance, Presence } from './presence';
import { handOver, hasShortBacklog, takeOver } from './push-ahead';
import { disconnect } from './release';
import type { RouterState } from './state';

const SWEEP_MS = 500;
const MAX_POLLS_PER_AGENT = 1000;

/** A poll that is waiting for mail. */
class Waiter {
  /** Something has changed since it last looked. */
  private woken = false;
  private resume?: () => void;
  ended = false;

  constructor(
    readonly caller: Caller,
    readonly poll: Poll,
  ) {}

  wake(): void {
    this.woken = true;
    this.resume?.();
  }

  end(): void {
    this.ended = true;
    this.wake();
  }

  /** Waits until `wake` is called, or until `time`. */
  async sleep(time: number): Promise<void> {
    if (!this.woken) {
      const timer = setTimeout(() => this.wake(), time - Date.now());
      await new Promise<void>((resolve) => (this.resume = resolve));
      clearTimeout(timer);
    }
    this.woken = false;
  }
}

/** Matches waiting polls with mail while this replica leads. */
export class Dispatcher {
  private readonly presence = new Presence();
  private readonly waiters = new Map<string, Set<Waiter>>();
  private changedInboxes = new Set<string>();
  private resigning = false;

  constructor(private readonly leader: Leader<RouterState>) {
    const { state, signal } = leader;
    for (const { agent, held, holder, socket } of state.lanes.values()) {
      if (held > 0 && socket) this.presence.expect(agent, holder as string);
    }
    // Decided here and now, so before any delivery. A leader that cannot record this must not serve.
    for (const socket of state.pushAhead.values()) {
      if (this.hasWaitingMail(socket.agent)) this.presence.expect(socket.agent, socket.instance);
      leader
        .run((latest) => ({ events: takeOver(latest, socket), reply: undefined, privileged: true }))
        .catch(() => leader.end());
    }
    leader.onResigning(() => {
      this.resigning = true;
      leader
        .run((latest) => ({ events: handOver(latest), reply: undefined }))
        .catch((err: unknown) => leader.logger.warn({ err }, 'the end of pushing ahead was not recorded'));
    });
    state.lanes.watch((key) => this.changedInboxes.add(key.slice(0, key.indexOf(' '))), signal);
    // A task that closes frees a slot.
    state.tasks.watch((id) => this.changedInboxes.add(state.tasks.get(id)?.agent ?? ''), signal);
    // So that a poll ends with its credentials, and not only when mail comes.
    state.identities.watch((agent) => this.wake(agent), signal);
    state.pauses.watch(() => {
      for (const agent of this.waiters.keys()) this.changedInboxes.add(agent);
    }, signal);
    leader.onApplied(() => this.wakeChanged());
    const sweeping = setInterval(() => {
      for (const { agent, name } of this.presence.sweep())
        this.release(agent, name, true).catch((err: unknown) =>
          leader.logger.warn({ err }, "a lost instance's mail was not released"),
        );
      const present = this.presence.agents();
      if (present) this.record((latest) => disconnectAbsent(latest, present, Date.now()));
    }, SWEEP_MS);
    signal.addEventListener('abort', () => {
      clearInterval(sweeping);
      for (const waiters of this.waiters.values()) for (const waiter of waiters) waiter.end();
    });
  }

  async receive({ caller, input: poll }: Command<Poll>): Promise<LeasedMessage[]> {
    const waiters = this.waiters.get(caller.id) ?? new Set();
    if (waiters.size >= MAX_POLLS_PER_AGENT) {
      const message = `${caller.id} already has ${waiters.size} receives waiting. Let some end first.`;
      throw new RemitError('RATE_LIMITED', message, { retry_after_ms: 1000 });
    }
    const instance = this.presence.arrive(caller.id, poll);
    if (!this.leader.state.connectedSince.has(caller.id)) this.record((state) => connect(state, caller.id));
    // A socket has one poll. An older one would take mail that its later ones then overtake.
    if (poll.socket)
      this.endPolls(caller.id, (other) => other.socket !== undefined && other.instance === poll.instance);
    const waiter = new Waiter(caller, poll);
    this.waiters.set(caller.id, waiters.add(waiter));
    try {
      return await this.serve(waiter, instance.capacity);
    } finally {
      waiters.delete(waiter);
      if (waiters.size === 0) this.waiters.delete(caller.id);
      this.presence.depart(instance, poll);
    }
  }

  async hangUp({ caller, input: { instance, poller, socket } }: Command<HangUp>): Promise<object> {
    this.endPolls(caller.id, (poll) => poll.poller === poller);
    if (socket && this.presence.close(caller.id, instance, poller))
      await this.release(caller.id, instance, socket.countsAsAttempt);
    return {};
  }

  async listPools(command: CommandOf<'listPools'>): Promise<Output<'listPools'>> {
    await this.leader.catchUp();
    return poolsOf(this.leader.state, this.presence.living(), command);
  }

  /** If this fails, the next poll or sweep tries again. */
  private record(decide: (state: RouterState) => Proposal[]): void {
    this.leader
      .run((state) => ({ events: decide(state), reply: undefined }))
      .catch((err: unknown) => this.leader.logger.debug({ err }, 'a connection was not recorded'));
  }

  private async serve(waiter: Waiter, capacity: Instance['capacity']): Promise<LeasedMessage[]> {
    const { leader } = this;
    const { caller, poll } = waiter;
    const until = Date.now() + poll.wait * 1000;
    const others: OtherInstances = {
      lives: (name) => this.presence.lives(caller.id, name),
      anyWaits: () =>
        [...(this.waiters.get(caller.id) ?? [])].some((each) => each.poll.instance !== poll.instance),
      allowPushAhead: () =>
        !this.resigning && this.presence.isAlone(caller.id) && hasShortBacklog(leader.state, caller.id),
    };
    // Read-your-writes: a polling client expects all that was accepted before it asked. A socket gets the rest
    // with its next poll.
    if (!poll.socket) await leader.log.catchUp();
    while (!waiter.ended) {
      let retryAt: number | undefined;
      if (!poll.socket?.current || this.hasWaitingMail(caller.id)) {
        const delivering = await leader.run((state, context) =>
          waiter.ended
            ? { events: [], reply: { leased: [] } }
            : deliver(state, caller, poll, others, context),
        );
        if (capacity && !capacity.countsHeld) capacity.tasks = delivering.freeSlots ?? 0;
        if (delivering.leased.length > 0) return delivering.leased;
        retryAt = delivering.retryAt;
      }
      if (Date.now() >= until) break;
      await waiter.sleep(Math.min(until, retryAt ?? until));
    }
    if (leader.signal.aborted) throw unavailable('The router service changed leader.');
    return [];
  }

  private hasWaitingMail(agent: string): boolean {
    const [first] = this.leader.state.lanes.keysWhere('waiting', agent);
    return first !== undefined;
  }

  private wakeChanged(): void {
    if (this.changedInboxes.size === 0) return;
    for (const agent of this.changedInboxes)
      if (this.waiters.has(agent) && this.hasWaitingMail(agent)) this.wake(agent);
    this.changedInboxes = new Set();
  }

  /** Newest first: a NATS client cannot cancel a request, so an older poll may have been abandoned. */
  private wake(agent: string): void {
    for (const waiter of [...(this.waiters.get(agent) ?? [])].reverse()) waiter.wake();
  }

  private endPolls(agent: string, matches: (poll: Poll) => boolean): void {
    for (const waiter of this.waiters.get(agent) ?? []) if (matches(waiter.poll)) waiter.end();
  }

  private release(agent: string, instance: string, charged: boolean): Promise<void> {
    return this.leader.run((state, context) => ({
      events: disconnect(state, agent, instance, charged, context),
      reply: undefined,
    }));
  }
}
