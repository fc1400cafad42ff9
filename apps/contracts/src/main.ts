import { bootstrap } from '#service';
import { service } from './contracts.module';

void bootstrap(service);
