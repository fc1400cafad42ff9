import { Inject, Module, type OnApplicationShutdown } from '@nestjs/common';
import { Admission } from './api/admission';
import { IdentityLimits } from './api/identity-limits';
import { Api } from './api/api';
import { CommandExecutor } from './api/command-executor';
import { Finalizing } from './handlers/task-completion';
import { Erasures } from './handlers/erasures';
import { Mailbox } from './handlers/mailbox';
import { RequestMetrics } from './api/request-metrics';
import { MetricsAccess } from './auth/metrics-access';
import { AccessLog } from './api/access-log';
import { ClientAddresses } from './auth/client-addresses';
import { JwtVerifier } from './auth/jwt-verifier';
import { Services } from './api/services';
import { Sessions } from './auth/sessions';
import { Signatures } from './auth/signatures';
import { Tokens } from './handlers/tokens';

const shared = [Api, CommandExecutor, Mailbox, Services, Sessions];

/** What every door needs: sessions, admission, and the way to the services. */
@Module({
  providers: [
    ...shared,
    AccessLog,
    Admission,
    ClientAddresses,
    JwtVerifier,
    IdentityLimits,
    Finalizing,
    Erasures,
    RequestMetrics,
    MetricsAccess,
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
