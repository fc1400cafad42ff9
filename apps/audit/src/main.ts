import { bootstrap } from '#service';
import { service } from './audit.module';

void bootstrap(service);
