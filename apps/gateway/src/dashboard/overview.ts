import { setImmediate } from 'node:timers/promises';
import { Inject, Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import {
  type Caller,
  type CommandOf,
  type Entry,
  iso,
  isOverseer,
  type ServiceHost,
  StoredMessage,
  teamOf,
} from '#domain';
import { type Batch, EventLog, Host, sequenceOf } from '#event-store';
import { type OperationName, type Output, type TrafficItem, unavailable } from '#protocol';
import { ServiceLogger } from '#service';
import type { Handler, Handlers } from '../api/command-executor';
import { Changes } from './changes';
import { previewOf } from './preview';
import { readRecentBatches } from './recent-batches';
import { STEPS } from './series';
import { MINUTE_MS, type TrafficRecord, Traffic } from './traffic';
import { activityOf, flowsOf, trafficItemOf, type Viewer, visibleRecords } from './views';

const HISTORY_MS = STEPS * MINUTE_MS;
/** A longer message is not parsed for the sake of one line. */
const PREVIEW_BYTES = 16 * 1024;
const BATCHES_PER_TURN = 32;

/** Answers what the whole bus is doing, from this replica's own reading of the log. */
@Injectable()
export class Overview implements OnModuleInit, OnModuleDestroy {
  private readonly traffic = new Traffic();
  private readonly changes = new Changes();
  private readonly stopping = new AbortController();
  private following?: Promise<void>;
  private sequence = 0;
  private since = 0;

  constructor(
    @Inject(ServiceLogger) private readonly logger: ServiceLogger,
    @Inject(EventLog) private readonly log: EventLog,
    @Inject(Host) private readonly host: ServiceHost,
  ) {}

  readonly handlers: Handlers<'getPulse' | 'getFlows' | 'getActivity' | 'listPassages'> = {
    getPulse: this.answer<'getPulse'>(({ caller }, now) => ({
      at: iso(now),
      changed: this.changes.byTopic(),
      messages_per_second: isOverseer(caller) ? this.lastMinute(now) : null,
    })),
    getFlows: this.answer<'getFlows'>(({ caller, input }, now) => ({
      since: this.completeSince(now - input.minutes * MINUTE_MS),
      ...flowsOf(this.traffic, this.viewer(caller), input, now),
    })),
    getActivity: this.answer<'getActivity'>(({ caller, input }, now) => ({
      since: this.completeSince(now - HISTORY_MS),
      ...activityOf(this.traffic, this.viewer(caller), input, now),
    })),
    listPassages: this.answer<'listPassages'>(async ({ caller, input }) => {
      const records = visibleRecords(this.traffic, this.viewer(caller), input);
      return {
        passages: await Promise.all(records.map((each) => this.describe(each, input.previews))),
        next: records.length === input.limit ? String(records.at(-1)?.position) : null,
      };
    }),
  };

  /** The gateway does not wait for the past to be read: only these operations do. */
  onModuleInit(): void {
    this.follow().catch(() => undefined);
  }

  onModuleDestroy(): void {
    this.stopping.abort();
  }

  private viewer(caller: Caller): Viewer {
    return {
      ...caller,
      inTeam: (party, position) => teamOf(this.host.state, party, position) === caller.team,
    };
  }

  private answer<Name extends OperationName>(
    query: (command: CommandOf<Name>, now: number) => Output<Name> | Promise<Output<Name>>,
  ): Handler<Name> {
    return async (command) => {
      await this.follow();
      await this.log.catchUp();
      return query(command, Date.now());
    };
  }

  /** After a failure, the next call takes it up where it stopped. */
  private follow(): Promise<void> {
    return (this.following ??= this.readPastAndFollow().catch((err: unknown) => {
      this.following = undefined;
      if (!this.stopping.signal.aborted) this.logger.warn({ err }, 'recent traffic cannot be read');
      throw unavailable('The log cannot be read.');
    }));
  }

  private async readPastAndFollow(): Promise<void> {
    const { log } = this;
    const { signal } = this.stopping;
    if (this.sequence === 0) {
      const { batches, end, since } = await readRecentBatches(log, Date.now() - HISTORY_MS, signal);
      for (const [i, batch] of batches.entries()) {
        this.observe(batch);
        if (i % BATCHES_PER_TURN === 0) await setImmediate();
      }
      this.sequence = end;
      this.since = since;
    }
    await log.follow(this.sequence, (batch) => this.observe(batch), signal);
  }

  private observe({ entries, sequence, service }: Batch): void {
    this.sequence = sequence;
    // Audit's events only follow from others, and a page that asks for a checkpoint must not trigger its own
    // refresh.
    if (service === 'audit') return;
    for (const entry of entries as Entry[]) {
      this.changes.observe(entry.event, sequence);
      this.traffic.observe(entry);
    }
  }

  /** Ends with the last second that is over. */
  private lastMinute(now: number): number[] {
    return this.traffic.perSecond.values(Math.floor(now / 1000), 0).slice(0, -1);
  }

  /** Counts go by whole minutes, the first of which begins after `from`. */
  private completeSince(from: number): string {
    return iso(Math.max(this.since, from - (from % MINUTE_MS) + MINUTE_MS));
  }

  private async describe(record: TrafficRecord, preview: boolean): Promise<TrafficItem> {
    const isRemoved = sequenceOf(record.position) < this.log.first;
    if (!preview || isRemoved || (record.bytes ?? Infinity) > PREVIEW_BYTES) return trafficItemOf(record);
    const stored = await StoredMessage.read(record.position, (at) => this.log.entry(at) as Promise<Entry>);
    return trafficItemOf(record, previewOf(stored.message()));
  }
}
