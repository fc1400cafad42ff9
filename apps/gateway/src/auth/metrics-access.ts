import { Inject, Injectable } from '@nestjs/common';
import { hashToken, OVERSEERS } from '#protocol';
import { Metrics } from '#service';
import { bearerToken } from '../http/replies';
import { Sessions } from './sessions';

/** Anyone can reach a gateway's port, so its /metrics names agents only to those who may read everything. */
@Injectable()
export class MetricsAccess {
  constructor(@Inject(Metrics) metrics: Metrics, @Inject(Sessions) sessions: Sessions) {
    metrics.mayNameAgents = (authorization) => {
      const token = bearerToken({ headers: { authorization } });
      const identity = token ? sessions.holderOf(hashToken(token)) : undefined;
      return identity !== undefined && OVERSEERS.includes(identity.role);
    };
  }
}
