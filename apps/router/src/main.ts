import { bootstrap } from '#service';
import { service } from './router.module';

void bootstrap(service);
