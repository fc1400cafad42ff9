import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';

export type Labels = Record<string, string>;
/** Tells a gauge's present value, once for each set of labels. */
export type Sampler = (set: (value: number, labels?: Labels) => void) => void;

const LATENCY_BUCKETS_SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10];

/** 0 if there are no times. */
export function secondsSinceOldest(timesMs: number[]): number {
  const now = Date.now();
  return timesMs.reduce((longest, time) => Math.max(longest, now - time), 0) / 1000;
}

/** The process's Prometheus metrics. Services in one process share those of the same name. */
export class Metrics extends Registry {
  private readonly samplers = new Map<string, Sampler[]>();

  /** Whether a request may see the series that name agents. The gateway sets it, since its port is public. */
  mayNameAgents: (authorization?: string) => boolean | Promise<boolean> = () => true;

  constructor() {
    super();
    collectDefaultMetrics({ register: this, eventLoopMonitoringPrecision: 100 });
  }

  /** What /metrics answers to a request with this Authorization header. */
  async page(authorization?: string): Promise<string> {
    const text = await this.metrics();
    return (await this.mayNameAgents(authorization)) ? text : text.replace(/^.*[{,]agent=".*\n/gm, '');
  }

  counter(name: string, help: string, labelNames: string[]): Counter {
    return (
      (this.getSingleMetric(name) as Counter) ?? new Counter({ name, help, labelNames, registers: [this] })
    );
  }

  histogram(name: string, help: string, labelNames: string[], buckets = LATENCY_BUCKETS_SECONDS): Histogram {
    const known = this.getSingleMetric(name) as Histogram | undefined;
    return known ?? new Histogram({ name, help, labelNames, buckets, registers: [this] });
  }

  /** Sampled at each scrape, so it costs nothing in between. */
  gauge(name: string, help: string, labelNames: string[], sampler: Sampler): void {
    if (this.samplers.get(name)?.push(sampler)) return;
    const samplers = [sampler];
    this.samplers.set(name, samplers);
    new Gauge({
      name,
      help,
      labelNames,
      registers: [this],
      collect() {
        this.reset();
        // A gauge with no labels starts at 0 by itself, which a replica that does not know must not claim.
        this.remove({});
        for (const sample of samplers) sample((value, labels = {}) => this.set(labels, value));
      },
    });
  }
}
