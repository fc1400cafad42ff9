import { Inject, Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import type { ServiceHost } from '#domain';
import { Host } from '#event-store';
import { FIRST_ADMIN } from '#protocol';
import { pause } from '#util';
import { ProcessControl, Settings } from '#service';
import type { PolicyState } from '../state';
import { registerFirstAdmin } from './registry';

/** Registers the first admin on a new bus, and holds back readiness until its leader has. */
@Injectable()
export class FirstAdmin implements OnApplicationBootstrap {
  constructor(
    @Inject(Settings) private readonly settings: Settings,
    @Inject(ProcessControl) private readonly control: ProcessControl,
    @Inject(Host) private readonly host: ServiceHost<PolicyState>,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    const { adminTokenSha256 } = this.settings;
    if (!adminTokenSha256) return;
    this.host.onElected((leader) => {
      leader
        .run((state) => ({ events: registerFirstAdmin(state, adminTokenSha256), reply: undefined }))
        .catch((err: unknown) => leader.logger.warn({ err }, 'the first admin was not registered'));
    });
    const { signal } = this.control;
    while (!this.host.state.identities.has(FIRST_ADMIN) && !signal.aborted) await pause(10, signal);
  }
}
