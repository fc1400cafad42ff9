import type { Poll } from '#domain';
import { RemitError, unavailable } from '#protocol';
import { Counts } from '#util';

/** A running copy of an agent, as far as its polls show. */
export interface Instance {
  agent: string;
  name: string;
  polls: number;
  /** It counts as alive until then, even with no poll outstanding. */
  livesUntil: number;
  socket?: { poller: string; since: number; serial: number };
  /** From its latest poll: how many tasks it can start, and whether that counts those it has claimed and not acked. */
  capacity?: { tasks: number; countsHeld: boolean };
}

/** A socket polls again at once, so this only has to cover a takeover. */
const SOCKET_GRACE_MS = 4000;
/** A polling client may be busy between polls, so it counts as alive for longer. */
const POLLER_GRACE_MS = 30_000;

const instanceKey = (agent: string, instance: string): string => `${agent} ${instance}`;

/** Which instances are alive. It is not in the log: after a takeover, their polls tell it again. */
export class Presence {
  private readonly instances = new Map<string, Instance>();
  /** By agent: how many of `instances` are its own. */
  private readonly counts = new Counts();
  private readonly knowsAllFrom = Date.now() + SOCKET_GRACE_MS;

  /** Gives a socket that held mail under the previous leader a moment to poll again. */
  expect(agent: string, name: string): void {
    const socket = { poller: '', since: 0, serial: 0 };
    this.put({ agent, name, polls: 0, livesUntil: this.knowsAllFrom, socket });
  }

  /** For an instance that is polling: whether its agent has had no other of late. */
  isAlone(agent: string): boolean {
    return this.counts.of(agent) === 1;
  }

  lives(agent: string, name: string): boolean {
    const instance = this.instances.get(instanceKey(agent, name));
    if (!instance) return Date.now() < this.knowsAllFrom;
    return instance.polls > 0 || Date.now() < instance.livesUntil;
  }

  arrive(agent: string, { instance: name, poller, socket, max_tasks, repeat_tasks }: Poll): Instance {
    const instance =
      this.instances.get(instanceKey(agent, name)) ?? this.put({ agent, name, polls: 0, livesUntil: 0 });
    if (socket) {
      const { since, serial } = socket;
      const latest = instance.socket;
      if (latest && latest.poller !== poller && since < latest.since) throw superseded();
      // It would take mail that the socket never gets, and that the socket's later mail then overtakes.
      if (latest?.poller === poller && serial <= latest.serial)
        throw unavailable('The socket has polled again since.');
      instance.socket = { poller, since, serial };
    }
    const countsHeld = socket !== undefined || repeat_tasks === true;
    instance.capacity = max_tasks === undefined ? undefined : { tasks: max_tasks, countsHeld };
    instance.polls++;
    return instance;
  }

  depart(instance: Instance, poll: Poll): void {
    instance.polls--;
    instance.livesUntil = Date.now() + (poll.socket ? SOCKET_GRACE_MS : POLLER_GRACE_MS);
  }

  /** Ends a socket's instance, and says so, unless a newer socket has taken it. */
  close(agent: string, name: string, poller: string): boolean {
    const current = this.instances.get(instanceKey(agent, name))?.socket?.poller;
    if (current && current !== poller) return false;
    this.put({ agent, name, polls: 0, livesUntil: 0 });
    return true;
  }

  living(): Instance[] {
    return [...this.instances.values()].filter(({ agent, name }) => this.lives(agent, name));
  }

  /** The agents that have a live instance, or undefined just after a takeover, when that is not yet known. */
  agents(): Set<string> | undefined {
    if (Date.now() < this.knowsAllFrom) return undefined;
    return new Set(this.counts.keys());
  }

  /** Forgets the instances that have fallen silent, and returns the sockets among them. */
  sweep(): Instance[] {
    const now = Date.now();
    const lost: Instance[] = [];
    if (now < this.knowsAllFrom) return lost;
    for (const [key, instance] of this.instances) {
      if (instance.polls > 0 || now < instance.livesUntil) continue;
      this.instances.delete(key);
      this.counts.add(instance.agent, -1);
      if (instance.socket) lost.push(instance);
    }
    return lost;
  }

  private put(instance: Instance): Instance {
    const key = instanceKey(instance.agent, instance.name);
    if (!this.instances.has(key)) this.counts.add(instance.agent, 1);
    this.instances.set(key, instance);
    return instance;
  }
}

export const superseded = (): RemitError =>
  new RemitError('LEASE_LOST', 'A newer socket has taken this instance.');
