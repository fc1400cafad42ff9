import { setTimeout as sleep } from 'node:timers/promises';
import { type Child, eventually } from '#launcher';
import { Crowd } from './clients/crowd';
import type { DoorName } from './clients/doors';
import { Dice } from './dice';
import { type Blow, copyRedis, DECK, type Fault } from './faults';
import { fillStorage, freeStorage } from './storage';
import { Testbed } from './testbed';

/** For each door, the longest that one of its senders went without a message being taken. */
export type Gaps = Record<DoorName, number>;

const MAX_AT_ONCE = 5;
/** Some end within a lease, and some outlast it. */
const HOLD_MS = [200, 3500] as const;
/** Long enough for NATS to elect another leader, while the old one may still think that it leads. */
const NATS_ELECTION_MS = 9000;
const STAGGER_MS = 600;
const TIMED_PACE_MS = 50;
const FULL_MS = 2000;
const COPY_REDIS_EVERY = 30;

/** A bus, its clients, and the things that can be done to them. */
export class Run {
  readonly bed: Testbed;
  crowd!: Crowd;
  /** The name of each fault so far. */
  readonly injected: string[] = [];
  /** Ends a storm after its current round. */
  calmed = false;
  private readonly dice: Dice;
  private deck: Fault[] = [];

  constructor(
    seed: string,
    storageBytes: number,
    private readonly tell: (line: string) => void = () => undefined,
  ) {
    this.dice = new Dice(seed);
    this.bed = new Testbed(storageBytes);
  }

  async start(): Promise<void> {
    await this.bed.start();
    this.crowd = new Crowd(this.bed, this.dice.fork('clients'));
    await this.crowd.collectPerTick();
    this.crowd.begin();
    await this.crowd.flowing();
    await copyRedis(this.bed);
  }

  async stop(): Promise<void> {
    await this.crowd?.disperse();
    await this.bed.stop();
  }

  /** Rounds of overlapping faults, until `total` have been injected in all. */
  async storm(total: number): Promise<void> {
    for (let copiedAt = this.injected.length; this.injected.length < total && !this.calmed;) {
      const length = Math.min(this.dice.between(2, MAX_AT_ONCE), total - this.injected.length);
      await this.round(Array.from({ length }, () => this.draw()));
      if (this.injected.length < copiedAt + COPY_REDIS_EVERY) continue;
      await copyRedis(this.bed);
      copiedAt = this.injected.length;
    }
  }

  /** Injects these so that they overlap, heals each after a while, and waits for mail to flow again. */
  async round(faults: Fault[]): Promise<void> {
    const plans = faults.map(async (fault, i) => {
      const dice = this.dice.fork(`fault ${this.injected.length + i}`);
      const isLong = fault.name.includes('NATS leader') && dice.chance(40);
      const holdMs = isLong ? NATS_ELECTION_MS : dice.between(...HOLD_MS);
      return { fault, holdMs, afterMs: dice.between(0, STAGGER_MS), blow: await fault.aim(this.bed, dice) };
    });
    const turns = new Map<string, Promise<void>>();
    for (const { fault, blow, afterMs, holdMs } of await Promise.all(plans)) {
      const earlier = turns.get(blow.victim) ?? sleep(afterMs);
      turns.set(
        blow.victim,
        earlier.then(() => this.inflict(fault.name, blow, () => sleep(holdMs))),
      );
    }
    await Promise.all(turns.values());
    await this.recover();
  }

  /** One fault on a whole bus, not healed until sends have resumed without its victim. */
  timed(fault: Fault): Promise<Gaps> {
    return this.measure(async () => {
      const blow = await fault.aim(this.bed, this.dice.fork(`fault ${this.injected.length}`));
      // Twice, since an answer that was already on its way proves nothing.
      await this.inflict(fault.name, blow, () => this.crowd.flowing().then(() => this.crowd.flowing()));
    });
  }

  /** One step of a rolling restart: SIGTERM and a new start, on a bus that is whole before and after. */
  restart(child: Child): Promise<Gaps> {
    return this.measure(async () => {
      const blow = { victim: child.name, strike: () => child.stop(), heal: () => child.start() };
      await this.inflict('restart in turn', blow, () => Promise.resolve());
      await this.bed.whole();
    });
  }

  /** Keeps the storage at this share of its limit until a send has been refused for it, and a little longer. */
  async fill(share: number): Promise<void> {
    const { bed } = this;
    const { sent } = this.crowd.stage.history;
    const from = sent.length;
    await bed.whole();
    const blow = { victim: 'storage', strike: () => fillStorage(bed, share), heal: () => freeStorage(bed) };
    await this.inflict(`fill the storage to ${share * 100}%`, blow, async () => {
      await eventually(() => sent.slice(from).some(({ code }) => code === 'STORAGE_FULL'));
      await sleep(FULL_MS);
    });
    await this.recover();
  }

  private draw(): Fault {
    if (this.deck.length === 0) this.deck = this.dice.shuffle(DECK);
    return this.deck.pop() as Fault;
  }

  private async inflict(name: string, blow: Blow, hold: () => Promise<unknown>): Promise<void> {
    this.tell(`${this.injected.push(name)}. ${name} (${blow.victim})`);
    await blow.strike();
    await hold();
    await blow.heal();
  }

  private async recover(): Promise<void> {
    const dead = this.bed.cluster.processes().find(({ pid }) => !pid);
    if (dead) throw new Error(`${dead.name} ended by itself: it ${await dead.exited()}.`);
    await this.crowd.flowing();
  }

  private async measure(disturb: () => Promise<void>): Promise<Gaps> {
    const { stage, senders } = this.crowd;
    const { paceMs } = stage;
    await this.bed.whole();
    stage.paceMs = TIMED_PACE_MS;
    await this.crowd.flowing();
    const starts = senders.map(({ takenAt }) => takenAt.length);
    await disturb();
    await this.recover();
    stage.paceMs = paceMs;
    const gaps: Gaps = { sdk: 0, http: 0, nats: 0, dropbox: 0 };
    senders.forEach(({ doorName, takenAt }, sender) => {
      for (let i = starts[sender] as number; i < takenAt.length; i++)
        gaps[doorName] = Math.max(
          gaps[doorName],
          Math.round((takenAt[i] as number) - (takenAt[i - 1] as number)),
        );
    });
    this.tell(`   longest gaps in ms: ${JSON.stringify(gaps)}`);
    return gaps;
  }
}
