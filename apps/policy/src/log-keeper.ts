import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import type { NatsConnection } from 'nats';
import { DAY_MS, type Leader, type ServiceHost } from '#domain';
import { Host } from '#event-store';
import { EveryService, Metrics, NATS, Settings, STORES, type Stores } from '#service';
import { pause } from '#util';
import { Eraser } from './erasure/eraser';
import { Leftovers } from './erasure/leftovers';
import { DropBox } from './mail/drop-box';
import { Trimmer } from './retention/trimmer';
import type { PolicyState } from './state';

const CHECK_MS = 50;
const RETRY_MS = 1000;
/** Retention runs this many times within its limit, but no more than once a second and at least hourly. */
const TRIMS_PER_LIMIT = 8;
const TRIM_EVERY_MS = { least: 1000, most: 60 * 60_000 };

/** The erasures whose text has left every store, and the clearing of files that their answers wait for. */
interface Waiting {
  erasers: Map<string, Eraser>;
  leftovers?: Leftovers;
}

/** While this replica leads, it does all that deletes from the log, one thing at a time. */
@Injectable()
export class LogKeeper implements OnModuleInit {
  private trimmer?: Trimmer;

  constructor(
    @Inject(Host) private readonly host: ServiceHost<PolicyState>,
    @Inject(EveryService) private readonly services: EveryService,
    @Inject(DropBox) private readonly dropBox: DropBox,
    @Inject(NATS) private readonly nats: NatsConnection,
    @Inject(STORES) private readonly stores: Stores,
    @Inject(Settings) private readonly settings: Settings,
    @Inject(Metrics) private readonly metrics: Metrics,
  ) {}

  onModuleInit(): void {
    this.host.onElected((leader) => void this.keep(leader));
    const help = 'How far past the retention limit the oldest open work of each kind keeps the log.';
    this.metrics.gauge('remit_retention_held_back_seconds', help, ['by'], (set) => {
      for (const [by, ms] of Object.entries((this.host.leader && this.trimmer?.heldBackMs) ?? {}))
        set(ms / 1000, { by });
    });
    this.metrics.gauge(
      'remit_retention_removed_records',
      'Records that retention has removed from the log.',
      [],
      (set) => set(this.host.state.trim.get('')?.records ?? 0),
    );
  }

  private async keep(leader: Leader<PolicyState>): Promise<void> {
    const { signal, logger } = leader;
    const { retentionDays } = this.settings;
    const share = ((retentionDays ?? Infinity) * DAY_MS) / TRIMS_PER_LIMIT;
    const trimEveryMs = Math.min(Math.max(share, TRIM_EVERY_MS.least), TRIM_EVERY_MS.most);
    const trimmer = (this.trimmer = new Trimmer(leader, this.services, retentionDays));
    const waiting: Waiting = { erasers: new Map() };
    const report =
      (what: string) =>
      (err: unknown): false => {
        if (!signal.aborted) logger.warn({ err }, `${what} is held up, and will be tried again`);
        return false;
      };
    for (let trimAt = 0; !signal.aborted;) {
      const erased = await this.erase(leader, waiting).then(() => true, report('an erasure'));
      if (performance.now() >= trimAt) {
        const waitMs = await trimmer.run().then(
          (isMoreLeft) => (isMoreLeft ? 0 : trimEveryMs),
          (err: unknown) => {
            report('retention')(err);
            return Math.min(trimEveryMs, 30 * RETRY_MS);
          },
        );
        trimAt = performance.now() + waitMs;
      }
      await pause(erased ? CHECK_MS : RETRY_MS, signal);
    }
  }

  /** Those that wait hold up no other, and share one clearing. One that fails starts afresh. */
  private async erase(leader: Leader<PolicyState>, waiting: Waiting): Promise<void> {
    const { erasers } = waiting;
    try {
      for (const erasure of [...leader.state.erasures.values()].filter(({ id }) => !erasers.has(id))) {
        const eraser = new Eraser(erasure, leader, this.services);
        await eraser.erase();
        erasers.set(erasure.id, eraser);
        waiting.leftovers = new Leftovers(leader, this.dropBox, this.nats, this.stores.redis);
      }
    } finally {
      if (erasers.size > 0 && (await waiting.leftovers?.clear()))
        for (const [id, eraser] of erasers) {
          erasers.delete(id);
          await eraser.complete();
        }
    }
  }
}
