import { setTimeout as sleep } from 'node:timers/promises';
import { type Child, eventually } from '#launcher';
import { Workload } from './clients/workload';
import type { DoorName } from './clients/doors';
import { SeededRandom } from './seeded-random';
import { type Injection, copyRedis, RANDOM_FAULTS, type Fault } from './faults';
import { fillStorage, freeStorage } from './storage';
import { Testbed } from './testbed';

/** For each door, the longest that one of its senders went without a message being taken. */
export type Gaps = Record<DoorName, number>;

const MAX_AT_ONCE = 5;
/** Some end within a lease, and some outlast it. */
const HOLD_MS = [200, 3500] as const;
/** Long enough for NATS to elect another leader, or a task to go to another worker, while the old one does not know. */
const NATS_ELECTION_MS = 9000;
const STAGGER_MS = 600;
const TIMED_PACE_MS = 50;
const FULL_MS = 2000;
const COPY_REDIS_EVERY = 30;
/** This share of the rounds waits a while for a trim. In the others, one begins when it can. */
const MID_TRIM_PERCENT = 25;
const TRIM_WAIT_MS = 3000;

/** A bus, its clients, and the things that can be done to them. */
export class Run {
  readonly testbed: Testbed;
  workload!: Workload;
  /** The name of each fault so far. */
  readonly injected: string[] = [];
  /** Stops the faults after the current round. */
  stopRequested = false;
  private readonly random: SeededRandom;
  private remainingFaults: Fault[] = [];

  constructor(
    seed: string,
    storageBytes: number,
    private readonly tell: (line: string) => void = () => undefined,
  ) {
    this.random = new SeededRandom(seed);
    this.testbed = new Testbed(storageBytes);
  }

  async start(): Promise<void> {
    await this.testbed.start();
    this.workload = new Workload(this.testbed, this.random.fork('clients'));
    await this.workload.connect();
    this.workload.start();
    await this.workload.waitForMail();
    await this.workload.waitForHandlers();
    await copyRedis(this.testbed);
  }

  async stop(): Promise<void> {
    await this.workload?.close();
    await this.testbed.stop();
  }

  /** Rounds of overlapping faults, until `total` have been injected in all. */
  async injectRandomFaults(total: number): Promise<void> {
    // A trim of all that the slow faults have left would seldom fit between two of these.
    if (this.injected.length < total && !this.stopRequested) await this.workload.waitForRetentionToCatchUp();
    for (let copiedAt = this.injected.length; this.injected.length < total && !this.stopRequested;) {
      const length = Math.min(this.random.between(2, MAX_AT_ONCE), total - this.injected.length);
      await this.round(
        Array.from({ length }, () => this.draw()),
        this.random.chance(MID_TRIM_PERCENT) ? TRIM_WAIT_MS : 0,
      );
      if (this.injected.length < copiedAt + COPY_REDIS_EVERY) continue;
      await copyRedis(this.testbed);
      copiedAt = this.injected.length;
    }
  }

  /** Injects these so that they overlap, heals each after a while, and waits for mail to flow again. The first comes just as a trim writes its archive file, if one does within `trimWaitMs`. */
  async round(faults: Fault[], trimWaitMs = 0): Promise<void> {
    const { workload } = this;
    const plans = faults.map(async (fault, i) => {
      const random = this.random.fork(`fault ${this.injected.length + i}`);
      const isLong = /NATS leader|pause a worker/.test(fault.name) && random.chance(40);
      const holdMs = isLong ? NATS_ELECTION_MS : random.between(...HOLD_MS);
      return {
        fault,
        holdMs,
        afterMs: trimWaitMs > 0 && i === 0 ? 0 : random.between(0, STAGGER_MS),
        injection: await fault.prepare(this.testbed, random),
      };
    });
    const planned = await Promise.all(plans);
    if (await workload.trims.waitToBegin(trimWaitMs)) this.tell('A trim is writing its archive file.');
    if (planned.some(({ injection }) => injection.victim.startsWith('router')))
      workload.clients.soloPair.hurry(STAGGER_MS);
    const turns = new Map<string, Promise<void>>();
    for (const { fault, injection, afterMs, holdMs } of planned) {
      const earlier = turns.get(injection.victim) ?? sleep(afterMs);
      turns.set(
        injection.victim,
        earlier.then(() => this.inflict(fault.name, injection, () => sleep(holdMs))),
      );
    }
    await Promise.all(turns.values());
    await this.recover();
  }

  /** Injects one fault into a healthy bus, and heals it only after sends have resumed without its victim. */
  timed(fault: Fault): Promise<Gaps> {
    return this.measure(async () => {
      const injection = await fault.prepare(this.testbed, this.random.fork(`fault ${this.injected.length}`));
      // Twice, since an answer that was already on its way proves nothing.
      await this.inflict(fault.name, injection, () =>
        this.workload.waitForMail().then(() => this.workload.waitForMail()),
      );
    });
  }

  /** Injects one fault for a while into a healthy bus, which must go on taking mail, and waits until it is healthy again. */
  async alone(fault: Fault): Promise<void> {
    await this.testbed.waitUntilHealthy();
    const injection = await fault.prepare(this.testbed, this.random.fork(`fault ${this.injected.length}`));
    await this.inflict(fault.name, injection, () =>
      sleep(NATS_ELECTION_MS).then(() => this.workload.waitForMail()),
    );
    await this.testbed.waitUntilHealthy();
    await this.recover();
  }

  /** One step of a rolling restart: SIGTERM and a new start, on a bus that is healthy before and after. */
  restart(child: Child): Promise<Gaps> {
    return this.measure(async () => {
      const injection = { victim: child.name, inject: () => child.stop(), heal: () => child.start() };
      await this.inflict('restart in turn', injection, () => Promise.resolve());
      await this.testbed.waitUntilHealthy();
    });
  }

  /** Keeps the storage at this share of its limit until a send has been refused for it, and a little longer. */
  async fill(share: number): Promise<void> {
    const { testbed } = this;
    const { sent } = this.workload.runState.history;
    const from = sent.length;
    await testbed.waitUntilHealthy();
    const injection = {
      victim: 'storage',
      inject: () => fillStorage(testbed, share),
      heal: () => freeStorage(testbed),
    };
    await this.inflict(`fill the storage to ${share * 100}%`, injection, async () => {
      // With no room at all, every sender may be waiting behind a commit that does not fit, and none is refused.
      if (share < 1) await eventually(() => sent.slice(from).some(({ code }) => code === 'STORAGE_FULL'));
      await sleep(FULL_MS);
    });
    await this.recover();
  }

  private draw(): Fault {
    if (this.remainingFaults.length === 0) this.remainingFaults = this.random.shuffle(RANDOM_FAULTS);
    return this.remainingFaults.pop() as Fault;
  }

  private async inflict(name: string, injection: Injection, hold: () => Promise<unknown>): Promise<void> {
    this.tell(`${this.injected.push(name)}. ${name} (${injection.victim})`);
    await injection.inject();
    await hold();
    await injection.heal();
  }

  private async recover(): Promise<void> {
    const { cluster, workers } = this.testbed;
    const dead = [...cluster.processes(), ...workers].find(({ pid }) => !pid);
    if (dead) throw new Error(`${dead.name} ended by itself: it ${await dead.exited()}.`);
    await this.workload.waitForMail();
  }

  private async measure(disturb: () => Promise<void>): Promise<Gaps> {
    const { runState } = this.workload;
    const { senders } = this.workload.clients;
    const { paceMs } = runState;
    await this.testbed.waitUntilHealthy();
    runState.paceMs = TIMED_PACE_MS;
    await this.workload.waitForMail();
    const starts = senders.map(({ takenAt }) => takenAt.length);
    await disturb();
    await this.recover();
    runState.paceMs = paceMs;
    const gaps: Gaps = { sdk: 0, http: 0, nats: 0, dropbox: 0, mcp: 0 };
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
