import { Global, Module } from '@nestjs/common';
import { EventWatches } from './event-watches';
import { LongPolls } from './long-polls';

/** Requests that wait for news in the log. It is global, so that every door counts them against one limit. */
@Global()
@Module({ providers: [EventWatches, LongPolls], exports: [EventWatches, LongPolls] })
export class WaitsModule {}
