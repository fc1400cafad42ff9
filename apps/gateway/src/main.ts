import { bootstrap } from '#service';
import { service } from './gateway.module';

void bootstrap(service);
