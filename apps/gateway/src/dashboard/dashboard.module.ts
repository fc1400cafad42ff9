import { Module } from '@nestjs/common';
import { CoreModule } from '../core.module';
import { Overview } from './overview';
import { Site } from './site';
import { Trees } from './trees';

/** The dashboard's files, and the operations that only it needs. */
@Module({ imports: [CoreModule], providers: [Overview, Site, Trees] })
export class DashboardModule {}
