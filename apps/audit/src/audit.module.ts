import { Module } from '@nestjs/common';
import { type ServiceDefinition, ServiceModule, SettingsError } from '#service';
import { isKeyName } from '#tlog';
import { createAudit } from './audit';
import { signerWith } from './checkpoints';
import { CopyAccount } from './copy/account';

@Module({
  imports: [
    ServiceModule.register('audit', ({ auditKey, archiveDir }) =>
      createAudit(signerWith(auditKey as string), archiveDir),
    ),
  ],
  providers: [CopyAccount],
})
export class AuditModule {}

export const service: ServiceDefinition = {
  name: 'audit',
  module: AuditModule,
  checkSettings: ({ auditKey, auditOrigin }) => {
    if (!auditKey) {
      throw new SettingsError(
        'REMIT_AUDIT_KEY is needed to sign checkpoints. `openssl rand -base64 32` makes one.',
      );
    }
    if (auditOrigin !== undefined && !isKeyName(auditOrigin)) {
      throw new SettingsError('REMIT_AUDIT_ORIGIN must hold no space and no "+", as in example.com/remit.');
    }
  },
};
