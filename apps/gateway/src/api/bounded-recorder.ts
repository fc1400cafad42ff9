import { type GatewayEvent, iso, type Summary } from '#domain';
import { coalesce, type Logger, pause, repeat } from '#util';
import type { Services } from './services';

/** In each period, past these, events are only counted. Those with no identity share one allowance. */
export interface RecordLimits {
  perCaller: number;
  inAll: number;
  summary: Summary['type'];
}

const PERIOD_MS = 10_000;
const SUMMARIES_IN_ALL = 100;
const UNSENT_PERIODS = 4;
const EVENTS_PER_REQUEST = 500;
/** The caller's answer waits this long at most for its event to be on record. */
const RECORD_TIMEOUT_MS = 250;
/** A flood's answers wait up to this long, which slows its sender and leaves the gateway to the others. */
const THROTTLE_MS = 100;

/** Writes the gateway's events to the log, and a flood of them as a summary, so that it cannot fill the disk. */
export class BoundedRecorder {
  private unsent: GatewayEvent[] = [];
  private since = Date.now();
  private recorded = 0;
  private throttle?: Promise<undefined>;
  private readonly recordedOf = new Map<string | undefined, number>();
  private readonly counted = new Map<string | undefined, Summary['counts']>();

  constructor(
    private readonly limits: RecordLimits,
    private readonly services: Services,
    private readonly logger: Logger,
  ) {}

  start(signal: AbortSignal): void {
    void repeat(PERIOD_MS, signal, () => this.endPeriod(), this.report);
  }

  async stop(): Promise<void> {
    await this.endPeriod().catch(this.report);
  }

  /** Whether the next event of this identity would be recorded in full. */
  hasRoomFor(agent: string | undefined): boolean {
    const { perCaller, inAll } = this.limits;
    const own = this.recordedOf.get(agent) ?? 0;
    return own < perCaller && this.recorded < inAll && this.unsent.length < UNSENT_PERIODS * inAll;
  }

  /** With no room, the event adds one to the summary's count of `countAs`. */
  async record(event: GatewayEvent, countAs: string): Promise<void> {
    const { agent } = event;
    if (!this.hasRoomFor(agent)) {
      const key = this.counted.has(agent) || this.counted.size < SUMMARIES_IN_ALL ? agent : undefined;
      const counts = this.counted.get(key) ?? {};
      counts[countAs] = (counts[countAs] ?? 0) + 1;
      this.counted.set(key, counts);
      return (this.throttle ??= pause(THROTTLE_MS).then(() => (this.throttle = undefined)));
    }
    this.recorded++;
    this.recordedOf.set(agent, (this.recordedOf.get(agent) ?? 0) + 1);
    this.unsent.push(event);
    await Promise.race([this.flush().catch(this.report), pause(RECORD_TIMEOUT_MS)]);
  }

  private readonly report = (err: unknown): void =>
    this.logger.warn({ err }, "the gateway's records are not yet in the log");

  private endPeriod(): Promise<void> {
    if (this.unsent.length < UNSENT_PERIODS * this.limits.inAll + SUMMARIES_IN_ALL) {
      for (const [agent, counts] of this.counted) {
        this.unsent.push({ type: this.limits.summary, agent, since: iso(this.since), counts });
      }
      this.counted.clear();
      this.since = Date.now();
    }
    this.recordedOf.clear();
    this.recorded = 0;
    return this.flush();
  }

  private readonly flush = coalesce(async () => {
    while (this.unsent.length > 0) {
      const input = this.unsent.slice(0, EVENTS_PER_REQUEST);
      await this.services.ask('recordEvents', { input });
      this.unsent = this.unsent.slice(input.length);
    }
  });
}
