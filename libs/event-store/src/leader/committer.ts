import { RemitError, unavailable } from '#protocol/errors';
import { LIMITS } from '#protocol/limits';
import type { ServiceName } from '#protocol/names';
import { type Logger, pause } from '#util';
import type { Decision } from '../decider';
import { type Batch, encodeBatch } from '../log/batch';
import { type PendingEntry, ENTRIES_PER_BATCH, type Event } from '../log/entry';
import { isWrongSequence } from './lease';
import { jetStreamCode, OUT_OF_STORAGE } from '../log/jetstream';
import type { EventLog } from '../log/event-log';
import { STORAGE_SHARES } from '../log/storage-shares';

/** A batch takes no further decision past this size. One decision is never split. */
const BATCH_BYTES = 256 * 1024;
/** With a nearly full batch before it, a decision of this size still fits one message and its positions. */
const DECISION_BYTES = LIMITS.natsPayloadBytes - 4 * BATCH_BYTES;
const DECISION_EVENTS = ENTRIES_PER_BATCH - 8192;
const MAX_QUEUED_BYTES = 32 * 1024 * 1024;
/** How long events that no one waits for may wait for others to share their commit. */
const LINGER_MS = 10;
const RETRY_MS = 50;
/** A lost append holds up every sender, and a needless repeat is only refused, so the first wait is short. */
const FIRST_TIMEOUT_MS = 250;
const MAX_TIMEOUT_MS = 1000;

export const storageFull = (): RemitError =>
  new RemitError('STORAGE_FULL', 'The log has no room for new work. An operator must give it more storage.');

/** The events that go out as one message. */
export class CommitGroup<E extends Event> {
  readonly entries: PendingEntry<E>[] = [];
  bytes = 0;
  sent = false;
  /** Someone waits for it, so it goes out as soon as it can. */
  awaited = false;
  /** Some of its decisions were answered early. */
  early = false;
  settle!: (failure?: RemitError) => void;
  /** Resolves once the group is in the committed state, or with the reason why it may not be. */
  readonly settled = new Promise<RemitError | undefined>((resolve) => (this.settle = resolve));
}

export interface Term {
  log: EventLog;
  service: ServiceName;
  epoch: string;
  signal: AbortSignal;
  logger: Logger;
  /** The service's last message as applied. */
  fence(): number;
  onDropped(groups: readonly CommitGroup<Event>[]): void;
}

/**
 * Group commit: one append in flight, and whatever queues meanwhile is the next. The log itself says how an
 * append ended: the service's first message after the fence is either this term's or a rival's.
 */
export class Committer<E extends Event> {
  /** Uncommitted, oldest first. */
  readonly groups: CommitGroup<E>[] = [];
  private queuedBytes = 0;
  private lingering?: NodeJS.Timeout;

  constructor(private readonly term: Term) {
    term.signal.addEventListener('abort', () =>
      this.drop(unavailable(`The ${term.service} service changed leader.`)),
    );
  }

  /** The storage in use once all is committed. What is queued counts twice, as another service may have as much. */
  get expectedBytes(): number {
    return this.term.log.bytes + 2 * this.queuedBytes;
  }

  assertRoom(): void {
    if (this.queuedBytes > MAX_QUEUED_BYTES)
      throw unavailable(`The ${this.term.service} service is overloaded.`);
  }

  /**
   * The entries go out at the next `hurry`, which comes by itself for early ones. It refuses what NATS would never
   * take, since retrying that would stop the service for good.
   */
  add(
    entries: PendingEntry<E>[],
    { privileged, early = false }: Pick<Decision<never, E>, 'privileged' | 'early'>,
  ): void {
    let bytes = 0;
    for (const { header, storedBody } of entries)
      bytes += Buffer.byteLength(header) + (storedBody?.length ?? 0);
    if (bytes > DECISION_BYTES || entries.length > DECISION_EVENTS) {
      const size = `${entries.length} events of ${bytes} bytes`;
      throw new RemitError('TOO_LARGE', `This takes ${size}, more than one commit holds. Do it in parts.`);
    }
    const ceiling = this.term.log.capacityBytes * STORAGE_SHARES.unprivileged;
    if (!privileged && this.expectedBytes + bytes > ceiling) throw storageFull();
    let group = this.groups.at(-1);
    if (!group || group.sent || group.bytes >= BATCH_BYTES) this.groups.push((group = new CommitGroup()));
    for (const entry of entries) group.entries.push(entry);
    group.bytes += bytes;
    this.queuedBytes += bytes;
    group.early ||= early;
    if (early && !group.awaited) this.lingering ??= setTimeout(() => this.hurry(), LINGER_MS);
  }

  /** Has all that is decided go out as soon as it can. Returns the last group, for the caller to wait for. */
  hurry(): CommitGroup<E> | undefined {
    const last = this.groups.at(-1);
    if (!last || last.awaited) return last;
    clearTimeout(this.lingering);
    this.lingering = undefined;
    for (const group of this.groups) group.awaited = true;
    if (!this.groups[0]?.sent) this.sendSoon();
    return last;
  }

  /** Told each message of this service's once it is applied. Returns false if it was a rival's. */
  observe(batch: Batch): boolean {
    if (batch.epoch !== this.term.epoch) return false;
    const group = this.groups.shift();
    this.queuedBytes -= group?.bytes ?? 0;
    group?.settle();
    if (this.groups[0]?.awaited) this.sendSoon();
    return true;
  }

  /** After the commands that arrived in this turn of the event loop have joined. */
  private sendSoon(): void {
    setImmediate(() => void this.send());
  }

  private async send(): Promise<void> {
    const [group] = this.groups;
    if (!group?.awaited || group.sent) return;
    group.sent = true;
    const { log, service, epoch, signal, logger } = this.term;
    const commit = { bytes: encodeBatch(epoch, group.entries), entries: group.entries };
    const fence = this.term.fence();
    for (let attempt = 1; this.groups[0] === group; attempt++) {
      try {
        return await log.append(service, commit, fence, Math.min(attempt * FIRST_TIMEOUT_MS, MAX_TIMEOUT_MS));
      } catch (error) {
        logger.warn({ err: error, attempt }, 'a commit failed');
        // Only a first attempt is surely not stored: an earlier one might still land.
        if (attempt === 1 && OUT_OF_STORAGE.includes(jetStreamCode(error) ?? 0))
          return this.drop(storageFull());
        if (isWrongSequence(error)) await log.tryCatchUp();
        await pause(RETRY_MS, signal);
      }
    }
  }

  private drop(failure: RemitError): void {
    const dropped = this.groups.splice(0);
    for (const group of dropped) group.settle(failure);
    this.queuedBytes = 0;
    clearTimeout(this.lingering);
    this.lingering = undefined;
    this.term.onDropped(dropped);
  }
}
