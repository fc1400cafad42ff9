import { randomUUID } from 'node:crypto';
import { type RoundTrip, taskFor, work } from './workload';

export const IN_FLIGHT = 256;
const RUNS = 3;

export interface Speed {
  perSecond: number;
  p50Ms: number;
  p99Ms: number;
  /** CPU time for one round trip, in µs, in this process and in the subject's own. */
  agentsUs: number;
  servicesUs: number;
}

export interface Subject {
  roundTrip: RoundTrip;
  /** Resolves once all that the round trips set off is done. A run's time includes it. */
  settled?: () => Promise<void>;
  /** The CPU time that its services have used. */
  cpuSeconds?: () => Promise<number>;
}

export const quantile = (values: number[], share: number): number =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length * share)] as number;

export const median = (values: number[]): number => quantile(values, 0.5);

export async function timeMs(action: () => unknown): Promise<number> {
  const start = performance.now();
  await action();
  return performance.now() - start;
}

/** The median time of `times` runs, one after another. */
export async function medianMs(times: number, action: (run: number) => unknown): Promise<number> {
  const all: number[] = [];
  for (let run = 0; run < times; run++) all.push(await timeMs(() => action(run)));
  return median(all);
}

/** Does `action` `count` times, `width` at once. */
export async function inParallel(
  count: number,
  width: number,
  action: (index: number) => unknown,
): Promise<void> {
  let next = 0;
  const lane = async (): Promise<void> => {
    while (next < count) await action(next++);
  };
  await Promise.all(Array.from({ length: width }, lane));
}

export async function checkedTrip(roundTrip: RoundTrip): Promise<void> {
  const id = randomUUID();
  const task = taskFor(id);
  if ((await roundTrip(id, task)) !== work(task)) throw new Error(`The result of task ${id} is wrong.`);
}

async function run(
  { roundTrip, settled, cpuSeconds }: Subject,
  inFlight: number,
  seconds: number,
): Promise<Speed> {
  const times: number[] = [];
  const [servicesBefore = 0, agentsBefore] = [await cpuSeconds?.(), process.cpuUsage()];
  const start = performance.now();
  const lane = async (): Promise<void> => {
    while (performance.now() - start < seconds * 1000) times.push(await timeMs(() => checkedTrip(roundTrip)));
  };
  await Promise.all(Array.from({ length: inFlight }, lane));
  await settled?.();
  const perSecond = (1000 * times.length) / (performance.now() - start);
  const { user, system } = process.cpuUsage(agentsBefore);
  return {
    perSecond,
    p50Ms: quantile(times, 0.5),
    p99Ms: quantile(times, 0.99),
    agentsUs: (user + system) / times.length,
    servicesUs: (1e6 * (((await cpuSeconds?.()) ?? 0) - servicesBefore)) / times.length,
  };
}

/** A warm-up, then the medians of three runs. */
export async function measure(subject: Subject, inFlight: number, seconds: number): Promise<Speed> {
  await run(subject, inFlight, seconds);
  const runs: Speed[] = [];
  while (runs.length < RUNS) runs.push(await run(subject, inFlight, seconds));
  const fields = Object.keys(runs[0] as Speed) as (keyof Speed)[];
  return Object.fromEntries(
    fields.map((field) => [field, median(runs.map((each) => each[field]))]),
  ) as Record<keyof Speed, number>;
}
