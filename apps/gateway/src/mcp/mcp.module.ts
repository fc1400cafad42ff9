import { Module } from '@nestjs/common';
import { CoreModule } from '../core.module';
import { ArtifactsModule } from '../artifacts/artifacts.module';
import { McpDoor } from './mcp-door';

/** The Model Context Protocol, over HTTP. */
@Module({ imports: [CoreModule, ArtifactsModule], providers: [McpDoor] })
export class McpModule {}
