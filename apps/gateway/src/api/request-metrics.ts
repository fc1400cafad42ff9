import { Inject, Injectable } from '@nestjs/common';
import type { Counter, Histogram } from 'prom-client';
import { type ErrorCode, isOperationName, type Outcome } from '#protocol';
import { Metrics } from '#service';

/** Counts and times the calls at every door. */
@Injectable()
export class RequestMetrics {
  private readonly requests: Counter;
  private readonly durations: Histogram;
  private readonly refusals: Counter;

  constructor(@Inject(Metrics) metrics: Metrics) {
    this.requests = metrics.counter('remit_requests_total', 'Calls answered.', ['door', 'operation', 'code']);
    const help = 'How long a call took, or a run of calls that came together. A receive includes its wait.';
    this.durations = metrics.histogram('remit_request_duration_seconds', help, ['door', 'operation']);
    this.refusals = metrics.counter('remit_refusals_total', 'Errors answered, failed logins too.', ['code']);
  }

  /** Consecutive equal calls are counted together, since a batch is mostly one operation with one outcome. */
  answered(door: string, calls: { operation: string }[], outcomes: Outcome[], ms: number): void {
    const codeAt = (i: number): string => outcomes[i]?.error?.code ?? 'OK';
    for (let start = 0, end = 1; start < calls.length; start = end++) {
      const name = calls[start]?.operation ?? '';
      const code = codeAt(start);
      while (calls[end]?.operation === name && codeAt(end) === code) end++;
      // An unknown name must not become a label value, or a caller could create any number of series.
      const operation = isOperationName(name) ? name : 'unknown';
      this.requests.inc({ door, operation, code }, end - start);
      this.durations.observe({ door, operation }, ms / 1000);
    }
  }

  refused(code: ErrorCode): void {
    this.refusals.inc({ code });
  }
}
