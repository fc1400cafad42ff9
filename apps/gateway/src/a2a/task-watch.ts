import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import type { BusEvent, ServiceHost } from '#domain';
import { Host } from '#event-store';
import { RemitError } from '#protocol';

const MAX_WATCHES_PER_CALLER = 1000;
/** A quiet task is read again this often, which ends the wait of a caller that has been revoked. */
const RECHECK_MS = 15_000;
/** Signs of life, which change a task's state only while it is pending. */
const ROUTINE = new Set(['contract.written', 'task.heartbeat', 'message.delivered', 'message.extended']);

/** What a wait is for: any news, news of a task that is under way, or the task's end or question. */
export type WatchFilter = 'any' | 'progress' | 'rest';

const waitsInContract = (event: BusEvent): boolean =>
  event.type === 'contract.finalized' && event.state !== 'COMPLETE';

/** One request's interest in one task. It misses nothing that happens between two waits. */
export class Watch {
  /** What has happened since the watch began. */
  readonly seen = { closing: false, talk: false };
  filter: WatchFilter = 'any';
  private woken = false;
  private resume?: () => void;

  constructor(readonly end: () => void) {}

  onEvent(event: BusEvent): void {
    const [closes, asks] = [event.type === 'task.closed', waitsInContract(event)];
    this.seen.closing ||= closes;
    this.seen.talk ||= asks || event.type === 'task.progressed';
    if (this.filter === 'rest' && !closes && !asks) return;
    if (this.filter === 'progress' && ROUTINE.has(event.type)) return;
    this.woken = true;
    this.resume?.();
  }

  /** Resolves when the task may have changed, or at the signal. */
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

/** Wakes the requests that wait for a task when the log has news of it. */
@Injectable()
export class TaskWatch implements OnModuleInit {
  private readonly watches = new Map<string, Set<Watch>>();
  private readonly counts = new Map<string, number>();

  constructor(@Inject(Host) private readonly host: ServiceHost) {}

  onModuleInit(): void {
    this.host.onBatch((batch) => {
      if (this.watches.size === 0) return;
      for (const { event } of batch.entries) {
        const watches = this.watches.get((event as { task_id?: string }).task_id ?? '');
        if (watches) for (const watch of watches) watch.onEvent(event as BusEvent);
      }
    });
  }

  watch(caller: string, taskId: string): Watch {
    if ((this.counts.get(caller) ?? 0) >= MAX_WATCHES_PER_CALLER) {
      const message = `${caller} already waits for ${MAX_WATCHES_PER_CALLER} tasks. Let some end, or use returnImmediately.`;
      throw new RemitError('RATE_LIMITED', message, { retry_after_ms: 1000 });
    }
    const watches = this.watches.get(taskId) ?? new Set();
    const watch = new Watch(() => {
      if (!watches.delete(watch)) return;
      if (watches.size === 0) this.watches.delete(taskId);
      this.count(caller, -1);
    });
    this.watches.set(taskId, watches.add(watch));
    this.count(caller, 1);
    return watch;
  }

  private count(caller: string, change: number): void {
    const count = (this.counts.get(caller) ?? 0) + change;
    if (count > 0) this.counts.set(caller, count);
    else this.counts.delete(caller);
  }
}
