import { Inject, Injectable } from '@nestjs/common';
import type { BusEvent, ServiceHost } from '#domain';
import { Host } from '#event-store';
import { RemitError } from '#protocol';
import { Counts } from '#util';

const MAX_WATCHES_PER_CALLER = 1000;
/** A wait reads again at least this often, which ends it for a caller that has been revoked. */
const RECHECK_MS = 15_000;

const ID_FIELDS = ['task_id', 'escalation_id', 'contract_id'] as const;
/** The events that have this id in this field. */
export type Topic = [field: (typeof ID_FIELDS)[number], id: string];

/** One request's subscription to a topic. It misses nothing that happens between two calls of `changed`. */
export class Watch {
  /** Unsubscribes. It may be called more than once. */
  end = (): void => undefined;
  private woken = false;
  private resume?: () => void;

  constructor(private readonly wakesOn: (event: BusEvent) => boolean) {}

  onEvent(event: BusEvent): void {
    if (!this.wakesOn(event)) return;
    this.woken = true;
    this.resume?.();
  }

  /** Resolves when what is watched may have changed, or at the signal. */
  async changed(signal: AbortSignal): Promise<void> {
    if (!this.woken && !signal.aborted) {
      const wake = (): void => this.resume?.();
      const timer = setTimeout(wake, RECHECK_MS);
      signal.addEventListener('abort', wake);
      await new Promise<void>((resolve) => (this.resume = resolve));
      signal.removeEventListener('abort', wake);
      clearTimeout(timer);
    }
    this.woken = false;
  }
}

/** Wakes waiting requests from the log, which every gateway follows whichever process leads a service. */
@Injectable()
export class EventWatches {
  private readonly byField = new Map(ID_FIELDS.map((field) => [field, new Map<string, Set<Watch>>()]));
  private readonly counts = new Counts();

  constructor(@Inject(Host) host: ServiceHost) {
    host.onBatch((batch) => {
      for (const [field, byId] of this.byField) {
        if (byId.size === 0) continue;
        for (const { event } of batch.entries) {
          const id = (event as Partial<Record<Topic[0], string>>)[field];
          byId.get(id ?? '')?.forEach((watch) => watch.onEvent(event as BusEvent));
        }
      }
    });
  }

  add<Added extends Watch>(caller: string, [field, id]: Topic, watch: Added): Added {
    if (this.counts.of(caller) >= MAX_WATCHES_PER_CALLER) {
      const message = `${caller} already has ${MAX_WATCHES_PER_CALLER} requests that wait. Let some end, or ask without waiting.`;
      throw new RemitError('RATE_LIMITED', message, { retry_after_ms: 1000 });
    }
    const byId = this.byField.get(field) as Map<string, Set<Watch>>;
    const watches = byId.get(id) ?? new Set();
    byId.set(id, watches.add(watch));
    this.counts.add(caller, 1);
    watch.end = (): void => {
      if (!watches.delete(watch)) return;
      if (watches.size === 0) byId.delete(id);
      this.counts.add(caller, -1);
    };
    return watch;
  }
}
