import { Inject, Injectable } from '@nestjs/common';
import { isOverseer } from '#domain';
import { Metrics } from '#service';
import { bearerToken } from '../http/replies';
import { Sessions } from './sessions';

/** Anyone can reach a gateway's port, so its /metrics names agents only to those who may read everything. */
@Injectable()
export class MetricsAccess {
  constructor(@Inject(Metrics) metrics: Metrics, @Inject(Sessions) sessions: Sessions) {
    metrics.mayNameAgents = async (authorization) => {
      const token = bearerToken({ headers: { authorization } });
      const identity = token ? await sessions.holderOf(token) : undefined;
      return identity !== undefined && isOverseer(identity);
    };
  }
}
