import { bootstrap } from '#service';
import { service } from './policy.module';

void bootstrap(service);
