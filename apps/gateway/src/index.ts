import { APP_FILTER } from '@nestjs/core';
import { defineService } from '#service';
import { Allowances } from './allowances';
import { Api } from './api';
import { dashboard } from './dashboard';
import { directory } from './directory';
import { Discovery } from './discovery';
import { Finalizing } from './finalizing';
import { HttpDoor } from './http/http-door';
import { UnknownRouteFilter } from './http/replying';
import { interop } from './interop';
import { Mailbox } from './mailbox';
import { Meter } from './meter';
import { MetricsAccess } from './metrics-access';
import { NatsLogins } from './nats/logins';
import { NatsDoor } from './nats/nats-door';
import { Refusals } from './refusals';
import { Services } from './services';
import { Sessions } from './sessions';
import { Signatures } from './signatures';
import { Tokens } from './tokens';
import { WebSocketDoor } from './websocket/websocket-door';

export const service = defineService(directory, {
  lifecycles: [
    Services,
    Sessions,
    Refusals,
    Signatures,
    Api,
    WebSocketDoor,
    NatsDoor,
    NatsLogins,
    ...dashboard.lifecycles,
    ...interop.lifecycles,
  ],
  providers: [
    Allowances,
    Mailbox,
    Meter,
    MetricsAccess,
    Tokens,
    Discovery,
    Finalizing,
    HttpDoor,
    ...dashboard.providers,
    ...interop.providers,
    { provide: APP_FILTER, useClass: UnknownRouteFilter },
  ],
});
