import { Module } from '@nestjs/common';
import { APP_FILTER } from '@nestjs/core';
import { CoreModule } from '../core.module';
import { HttpDoor } from './http-door';
import { UnknownRouteFilter } from './replies';

/** Each operation as an HTTP route, and the OpenAPI document. */
@Module({
  imports: [CoreModule],
  providers: [HttpDoor, { provide: APP_FILTER, useClass: UnknownRouteFilter }],
})
export class HttpModule {}
