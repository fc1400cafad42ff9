import { Inject, Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { iso, type RefusalEvent } from '#domain';
import { coalesce, pause, repeat } from '#util';
import { type ErrorCode, shorten } from '#protocol';
import { ProcessControl, ServiceLogger } from '#service';
import { Services } from './services';

export interface Refusal {
  agent?: string;
  door: string;
  operation: string;
  code: ErrorCode;
  message: string;
  task_id?: string;
}

/** In each period, past these, refusals are only counted. Those with no identity share one allowance. */
const PERIOD_MS = 10_000;
const RECORDS_PER_CALLER = 50;
const RECORDS_IN_ALL = 500;
const SUMMARIES_IN_ALL = 100;
const MAX_UNSENT = 2000;
const MESSAGE_LENGTH = 500;
/** The caller's answer waits this long at most for its refusal to be on record. */
const RECORD_TIMEOUT_MS = 250;
/** A flood's answers wait up to this long, which slows its sender and leaves the gateway to the others. */
const THROTTLE_MS = 100;

type Counts = Record<string, number>;

/** Puts each refusal on record, and a flood of them in a summary, so that it cannot fill the disk. */
@Injectable()
export class Refusals implements OnModuleInit, OnApplicationShutdown {
  private unsent: RefusalEvent[] = [];
  private since = Date.now();
  private recorded = 0;
  private throttle?: Promise<undefined>;
  private readonly recordedOf = new Map<string | undefined, number>();
  private readonly counted = new Map<string | undefined, Counts>();

  constructor(
    @Inject(ServiceLogger) private readonly logger: ServiceLogger,
    @Inject(ProcessControl) private readonly control: ProcessControl,
    @Inject(Services) private readonly services: Services,
  ) {}

  onModuleInit(): void {
    void repeat(PERIOD_MS, this.control.signal, () => this.endPeriod(), this.report);
  }

  /** Last, so that it holds the refusals of the calls that were still running. */
  async onApplicationShutdown(): Promise<void> {
    await this.endPeriod().catch(this.report);
  }

  async record(refusal: Refusal): Promise<void> {
    const { agent, code } = refusal;
    const own = this.recordedOf.get(agent) ?? 0;
    if (own >= RECORDS_PER_CALLER || this.recorded >= RECORDS_IN_ALL || this.unsent.length >= MAX_UNSENT) {
      const key = this.counted.has(agent) || this.counted.size < SUMMARIES_IN_ALL ? agent : undefined;
      const counts = this.counted.get(key) ?? {};
      counts[code] = (counts[code] ?? 0) + 1;
      this.counted.set(key, counts);
      return (this.throttle ??= pause(THROTTLE_MS).then(() => (this.throttle = undefined)));
    }
    this.recorded++;
    this.recordedOf.set(agent, own + 1);
    // A caller may have put a token where an error then quotes it.
    const message = shorten(refusal.message.replace(/remit_[\w-]{4,}/g, 'remit_…'), MESSAGE_LENGTH);
    this.unsent.push({ type: 'request.refused', ...refusal, message });
    await Promise.race([this.flush().catch(this.report), pause(RECORD_TIMEOUT_MS)]);
  }

  private readonly report = (err: unknown): void =>
    this.logger.warn({ err }, 'refusals are not yet on record');

  private endPeriod(): Promise<void> {
    if (this.unsent.length < MAX_UNSENT + SUMMARIES_IN_ALL) {
      for (const [agent, counts] of this.counted) {
        this.unsent.push({ type: 'refusals.summarized', agent, since: iso(this.since), counts });
      }
      this.counted.clear();
      this.since = Date.now();
    }
    this.recordedOf.clear();
    this.recorded = 0;
    return this.flush();
  }

  private readonly flush = coalesce(async () => {
    const input = [...this.unsent];
    if (input.length === 0) return;
    await this.services.ask('recordRefusals', { input });
    this.unsent = this.unsent.slice(input.length);
  });
}
