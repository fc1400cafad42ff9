import { Module } from '@nestjs/common';
import { CoreModule } from '../core.module';
import { Artifacts } from './artifacts';
import { ArtifactsDoor } from './artifacts-door';

/** Uploads and downloads. */
@Module({ imports: [CoreModule], providers: [Artifacts, ArtifactsDoor], exports: [Artifacts] })
export class ArtifactsModule {}
