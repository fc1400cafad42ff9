import { Module } from '@nestjs/common';
import { CoreModule } from '../core.module';
import { WebSocketDoor } from './websocket-door';

/** Calls and pushed mail over a WebSocket. */
@Module({ imports: [CoreModule], providers: [WebSocketDoor] })
export class WebSocketModule {}
