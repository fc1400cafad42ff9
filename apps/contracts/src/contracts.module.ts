import { Module } from '@nestjs/common';
import { type ServiceDefinition, ServiceModule, SettingsError } from '#service';
import { contracts } from './contracts';
import { ContractsMetrics } from './metrics';

/** With the room for closing it and its timeline, a whole contract must fit in one NATS message. */
const MAX_CONTRACT_BYTES = 5 * 1024 ** 2;

@Module({ imports: [ServiceModule.register('contracts', () => contracts)], providers: [ContractsMetrics] })
export class ContractsModule {}

export const service: ServiceDefinition = {
  name: 'contracts',
  module: ContractsModule,
  checkSettings: ({ contractBytes }) => {
    if (contractBytes > MAX_CONTRACT_BYTES)
      throw new SettingsError(`REMIT_CONTRACT_BYTES must be at most ${MAX_CONTRACT_BYTES}.`);
  },
};
