import { Controller, Get, Header, Headers, Inject, ServiceUnavailableException } from '@nestjs/common';
import { prometheusContentType } from 'prom-client';
import { Runtime } from './runtime';

@Controller()
export class HealthController {
  constructor(@Inject(Runtime) private readonly runtime: Runtime) {}

  /** Answers while the process does, so that an outage of NATS restarts nothing. */
  @Get('healthz')
  health(): object {
    return { status: 'ok' };
  }

  /** A follower is ready too, or a rolling update would wait for ever. */
  @Get('readyz')
  readiness(): object {
    const reasons = this.runtime.readiness.map((check) => check()).filter(Boolean);
    if (reasons.length > 0) throw new ServiceUnavailableException({ status: 'not ready', reasons });
    return { status: 'ready' };
  }

  @Get('metrics')
  @Header('content-type', prometheusContentType)
  metrics(@Headers('authorization') authorization?: string): Promise<string> {
    return this.runtime.metrics.page(authorization);
  }
}
