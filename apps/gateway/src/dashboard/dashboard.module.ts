import { Inject, Module } from '@nestjs/common';
import type { CallsOf } from '#domain';
import type { OperationName } from '#protocol';
import { CommandExecutor, type Handler, type Handlers } from '../api/command-executor';
import { CoreModule } from '../core.module';
import { Overview } from './overview';
import { Site } from './site';
import { Trees } from './trees';

/** The dashboard's files, and the operations that only it needs. */
@Module({ imports: [CoreModule], providers: [Overview, Site, Trees] })
export class DashboardModule {
  constructor(
    @Inject(CommandExecutor) executor: CommandExecutor,
    @Inject(Overview) overview: Overview,
    @Inject(Trees) trees: Trees,
  ) {
    const handlers: Handlers<Exclude<CallsOf<'gateway'> & OperationName, 'erase'>> = {
      ...overview.handlers,
      ...trees.handlers,
    };
    for (const [name, handler] of Object.entries<Handler>(handlers)) executor.handle(name as never, handler);
  }
}
