import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import type { Leader, ServiceHost } from '#domain';
import { Host } from '#event-store';
import { EveryService, STORES, type Stores } from '#service';
import { pause, repeat } from '#util';
import type { PolicyState } from '../state';
import { Eraser } from './eraser';

const CHECK_MS = 50;
const RETRY_MS = 1000;

/** While this replica leads, it does all that deletes from the log, one thing at a time. */
@Injectable()
export class LogKeeper implements OnModuleInit {
  constructor(
    @Inject(Host) private readonly host: ServiceHost<PolicyState>,
    @Inject(EveryService) private readonly services: EveryService,
    @Inject(STORES) private readonly stores: Stores,
  ) {}

  onModuleInit(): void {
    this.host.onElected((leader) => {
      const waiting = new Map<string, Eraser>();
      void repeat(
        CHECK_MS,
        leader.signal,
        () =>
          this.erase(leader, waiting).catch((err: unknown) => {
            if (!leader.signal.aborted)
              leader.logger.warn({ err }, 'an erasure is held up, and will be tried again');
            return pause(RETRY_MS, leader.signal);
          }),
        (err) => leader.logger.error({ err }, 'the log is not being kept'),
      );
    });
  }

  /** `waiting` has those that wait for the drop box, which hold up no other. One that fails starts afresh. */
  private async erase(leader: Leader<PolicyState>, waiting: Map<string, Eraser>): Promise<void> {
    for (const erasure of [...leader.state.erasures.values()]) {
      const eraser = waiting.get(erasure.id) ?? new Eraser(erasure, leader, this.services, this.stores.redis);
      waiting.delete(erasure.id);
      if (!(await eraser.run())) waiting.set(erasure.id, eraser);
    }
  }
}
