import { Module } from '@nestjs/common';
import { CoreModule } from '../core.module';
import { NatsLogins } from './logins';
import { NatsDoor } from './nats-door';

/** Agents' NATS logins, and their calls over NATS. */
@Module({ imports: [CoreModule], providers: [NatsDoor, NatsLogins] })
export class NatsModule {}
