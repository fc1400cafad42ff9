import { Module } from '@nestjs/common';
import { APP_FILTER } from '@nestjs/core';
import { SignOnDoor } from '../auth/sign-on-door';
import { CoreModule } from '../core.module';
import { HttpDoor } from './http-door';
import { UnknownRouteFilter } from './replies';

/** Each operation as an HTTP route, the OpenAPI document, and single sign-on. */
@Module({
  imports: [CoreModule],
  providers: [HttpDoor, SignOnDoor, { provide: APP_FILTER, useClass: UnknownRouteFilter }],
})
export class HttpModule {}
