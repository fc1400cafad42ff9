import { Inject, Module, type OnApplicationShutdown } from '@nestjs/common';
import { Admission } from './admission';
import { Allowances } from './allowances';
import { Api } from './api';
import { CommandExecutor } from './command-executor';
import { Discovery } from './discovery';
import { Finalizing } from './finalizing';
import { Mailbox } from './mailbox';
import { Meter } from './meter';
import { MetricsAccess } from './metrics-access';
import { Refusals } from './refusals';
import { Services } from './services';
import { Sessions } from './sessions';
import { Signatures } from './signatures';
import { Tokens } from './tokens';

const shared = [Api, CommandExecutor, Mailbox, Services, Sessions];

/** What every door needs: sessions, admission, and the way to the services. */
@Module({
  providers: [
    ...shared,
    Admission,
    Allowances,
    Discovery,
    Finalizing,
    Meter,
    MetricsAccess,
    Refusals,
    Signatures,
    Tokens,
  ],
  exports: shared,
})
export class CoreModule implements OnApplicationShutdown {
  constructor(@Inject(Services) private readonly services: Services) {}

  /** Nest calls a module's hook after its providers', which may still need the services. */
  onApplicationShutdown(): void {
    this.services.close();
  }
}
