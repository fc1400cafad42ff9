import pino, { type DestinationStream } from 'pino';
import type { Counter } from 'prom-client';
import type { Logger } from '#util';
import type { Metrics } from './metrics';

/** A failure that keeps happening is written at most this often. */
const REPEAT_MS = 10_000;

/**
 * Writes JSON lines. A warning or an error whose facts hold `err` is a failure: it is always counted, and its
 * repeats are written at a bounded rate. So a retry loop can report every attempt.
 */
export class ServiceLogger implements Logger {
  private readonly repeats = new Map<string, { writtenAt: number; skipped: number }>();

  private constructor(
    private readonly output: pino.Logger,
    private readonly failures: Counter,
  ) {}

  static create(level: string, metrics: Metrics, destination: DestinationStream): ServiceLogger {
    const options: pino.LoggerOptions = {
      level,
      base: { pid: process.pid },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (name) => ({ level: name }) },
    };
    const help = 'Failures inside a service, by the message that its log has for them.';
    return new ServiceLogger(
      pino(options, destination),
      metrics.counter('remit_failures_total', help, ['failure']),
    );
  }

  /** A logger that adds `facts` to each line. */
  child(facts: object): ServiceLogger {
    return new ServiceLogger(this.output.child(facts), this.failures);
  }

  debug(facts: object, message: string): void {
    this.output.debug(facts, message);
  }

  info(facts: object, message: string): void {
    this.output.info(facts, message);
  }

  warn(facts: object, message: string): void {
    this.writeBounded('warn', facts, message);
  }

  error(facts: object, message: string): void {
    this.writeBounded('error', facts, message);
  }

  fatal(facts: object, message: string): void {
    this.output.fatal(facts, message);
  }

  private writeBounded(level: 'warn' | 'error', facts: object, message: string): void {
    if (!('err' in facts)) return this.output[level](facts, message);
    this.failures.inc({ failure: message });
    const last = this.repeats.get(message);
    const now = performance.now();
    if (last && now - last.writtenAt < REPEAT_MS) return void last.skipped++;
    this.repeats.set(message, { writtenAt: now, skipped: 0 });
    this.output[level]({ ...facts, skipped: last?.skipped }, message);
  }
}
