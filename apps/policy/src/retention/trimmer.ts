import { DAY_MS, type Entry, type Holds, type Leader } from '#domain';
import { firstSequenceOf, positionOf, sequenceOf, type Trimmed } from '#event-store';
import { BUCKETS, BUS, objectStreamOf } from '#protocol';
import type { EveryService } from '#service';
import { deleteHoldings } from '../artifacts/deletion';
import type { PolicyState } from '../state';
import { expiryOf } from './expired-artifacts';

/** What the services write of their own accord, a trim's own events included. It is never worth a trim. */
const HOUSEKEEPING = /^(service|audit|log)\./;
/** Each costs NATS a rewrite of a file. A larger trim is a busy bus's, whose next trims remove that file whole. */
const MOST_OVERWRITTEN = 500;
/**
 * A change of any service's leader undoes a trim that is under way, and a backlog only grows. So a backlog goes in
 * steps, which start at this many messages after each failure, and double after each success.
 */
const FIRST_STEP = 2500;

/** What lies in the messages that are to go. */
interface Contents {
  hasWork: boolean;
  uploaded: Set<string>;
}

/**
 * Removes what is past the retention limit. Nothing that it stores counts until `log.trimmed` is committed, and
 * what follows that event is done again after a crash.
 */
export class Trimmer {
  /** For each kind of open work: how far its oldest lies past the limit. */
  heldBackMs: Record<string, number> = {};
  private finishedFor = 0;
  /** A look that found nothing to remove is not repeated until the limit has passed more of the log. */
  private lookedAt = 0;
  private step = FIRST_STEP;

  constructor(
    private readonly leader: Leader<PolicyState>,
    private readonly services: EveryService,
    private readonly retentionDays: number | undefined,
  ) {}

  /** Takes one step. Returns whether more is past the limit. */
  async run(): Promise<boolean> {
    await this.finish();
    if (this.retentionDays === undefined) return false;
    const { log, state } = this.leader;
    const limit = Date.now() - this.retentionDays * DAY_MS;
    const holds = await this.holds();
    await this.measure(holds, limit);
    const goal = Math.min(await this.firstAfter(limit), oldestOf(holds));
    const { first } = log;
    const reached = Math.max(this.lookedAt, first, state.trim.get('')?.finished_before ?? 0);
    if (goal <= reached) return false;
    const before = Math.min(goal, reached + this.step);
    const overdueMs = limit - (await log.entry(positionOf(first, 0))).at;
    try {
      if ((await log.stream.info()).config.deny_purge) throw new Error('The log has not been migrated.');
      await this.trim(before);
      this.heldBackMs.failure = 0;
    } catch (error) {
      this.heldBackMs.failure = overdueMs;
      this.step = FIRST_STEP;
      throw error;
    }
    this.lookedAt = before;
    if (before === goal) return false;
    this.step *= 2;
    return true;
  }

  /** Work that finished before the message `before` goes. The log is kept from where the rest began. */
  private async trim(before: number): Promise<void> {
    const { leader, services } = this;
    const { log, state } = leader;
    const first = Math.min(before, oldestOf(await this.holds(before)));
    const { hasWork, uploaded } = await this.contentsBefore(first);
    this.heldBackMs.artifact = 0;
    if (!hasWork) return;
    const { heldBy = Infinity } = await expiryOf(state, uploaded, first);
    if (heldBy < Infinity) {
      const { at } = await log.entry(heldBy);
      await this.trim(sequenceOf(heldBy));
      this.heldBackMs.artifact = Math.max(0, Date.now() - (this.retentionDays as number) * DAY_MS - at);
      return;
    }

    await log.stream.bases.create((await log.stream.info()).config.num_replicas);
    await services.ask('moveFence', { past: first });
    await services.ask('saveBase', { first });
    const records = await services.askOne<number>('audit', 'preserveRecords', { first });
    // Meanwhile new work may have come to rest on old, as a replayed message or a citation does.
    const expiry = await expiryOf(state, uploaded, first);
    if (oldestOf(await this.holds()) < first || expiry.heldBy !== undefined) return;
    for (const [sha256, agents] of expiry.expired) await deleteHoldings(leader, sha256, agents, BUS);
    const trim: Trimmed = { type: 'log.trimmed', first, finished_before: before, records };
    await leader.run(() => ({ events: [trim], reply: undefined, privileged: true }));
    await this.finish();
  }

  /** Deletes what the last `log.trimmed` gave up. */
  private async finish(): Promise<void> {
    const { log, state, logger } = this.leader;
    const { first = 0, records } = state.trim.get('') ?? {};
    if (first <= this.finishedFor) return;
    const { stream } = log;
    const { config, state: held } = await stream.info();
    if (Math.min(firstSequenceOf(config), held.first_seq) >= first) {
      this.finishedFor = first;
      return;
    }
    await this.services.ask('settle', {});
    // Older snapshots hold the drafts of work that has gone, and only this takes them out of NATS's files.
    await stream.manager.streams.purge(objectStreamOf(BUCKETS.snapshots));
    await this.services.ask('saveSnapshot', {});
    const withBodies = first - log.first <= 4 * MOST_OVERWRITTEN ? await this.withBodiesBefore(first) : [];
    await stream.trim(first, withBodies.slice(-MOST_OVERWRITTEN));
    await log.catchUp();
    this.finishedFor = first;
    logger.info({ first, records }, 'the log is trimmed');
  }

  /** The oldest position of each kind of open work, now or just before a message. */
  private async holds(before?: number): Promise<Holds> {
    const answers = await this.services.ask<'findHolds', Holds>('findHolds', { before });
    const oldest: Holds = {};
    for (const [kind, position] of answers.flatMap((holds) => Object.entries(holds)))
      oldest[kind] = Math.min(oldest[kind] ?? Infinity, position);
    return oldest;
  }

  private async measure(holds: Holds, limit: number): Promise<void> {
    // Only an attempt to trim finds these two.
    const { artifact = 0, failure = 0 } = this.heldBackMs;
    const heldBackMs: Record<string, number> = { artifact, failure };
    for (const [kind, position] of Object.entries(holds))
      heldBackMs[kind] = Math.max(0, limit - (await this.leader.log.entry(position)).at);
    this.heldBackMs = heldBackMs;
  }

  /** The first message that was decided after this time. */
  private async firstAfter(time: number): Promise<number> {
    const { log } = this.leader;
    let [low, high] = [log.first, log.sequence + 1];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if ((await log.entry(positionOf(middle, 0))).at <= time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private async contentsBefore(first: number): Promise<Contents> {
    const { log } = this.leader;
    const contents: Contents = { hasWork: false, uploaded: new Set() };
    for await (const batch of log.read(log.first, first - 1)) {
      for (const { event } of batch.entries as Entry[]) {
        contents.hasWork ||= !HOUSEKEEPING.test(event.type);
        if (event.type === 'artifact.stored') contents.uploaded.add(event.sha256);
      }
      batch.dropDecoded();
    }
    return contents;
  }

  private async withBodiesBefore(first: number): Promise<number[]> {
    const { log } = this.leader;
    const sequences: number[] = [];
    for await (const batch of log.read(log.first, first - 1))
      if (batch.entries.some(({ bodyHash }) => bodyHash)) sequences.push(batch.sequence);
    return sequences;
  }
}

const oldestOf = (holds: Holds): number => sequenceOf(Math.min(...Object.values(holds)));
