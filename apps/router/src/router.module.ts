import { Module } from '@nestjs/common';
import { type ServiceDefinition, ServiceModule } from '#service';
import { RouterMetrics } from './metrics';
import { router } from './router';

@Module({ imports: [ServiceModule.register('router', () => router)], providers: [RouterMetrics] })
export class RouterModule {}

export const service: ServiceDefinition = { name: 'router', module: RouterModule };
