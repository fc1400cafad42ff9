import { Module } from '@nestjs/common';
import { CoreModule } from '../core.module';
import { ArtifactsModule } from '../artifacts/artifacts.module';
import { A2aDoor } from './a2a-door';

/** The Agent2Agent protocol. */
@Module({ imports: [CoreModule, ArtifactsModule], providers: [A2aDoor] })
export class A2aModule {}
