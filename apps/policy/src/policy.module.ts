import { Module } from '@nestjs/common';
import { EveryService, type ServiceDefinition, ServiceModule, type Settings, SettingsError } from '#service';
import { FirstAdmin } from './agents/first-admin';
import { LogKeeper } from './log-keeper';
import { Webhook } from './humans/webhook';
import { DropBox } from './mail/drop-box';
import { policy } from './policy';
import { PolicyMetrics } from './telemetry/metrics';
import { Tracing } from './telemetry/tracer';

function checkSettings({ webhookUrl, webhookSecret }: Settings): void {
  if (webhookUrl && !webhookSecret) {
    throw new SettingsError('REMIT_WEBHOOK_SECRET must be set, to sign what goes to REMIT_WEBHOOK_URL.');
  }
}

@Module({
  imports: [ServiceModule.register('policy', () => policy)],
  providers: [DropBox, EveryService, FirstAdmin, LogKeeper, PolicyMetrics, Tracing, Webhook],
})
export class PolicyModule {}

export const service: ServiceDefinition = { name: 'policy', module: PolicyModule, checkSettings };
