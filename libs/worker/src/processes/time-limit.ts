import type { Ran, RunOptions } from '#sdk';
import { spawnInGroup } from './process-group';

/** As `timeout` reports it. */
const TIMED_OUT = 124;

/** Runs one of the SDK's commands in a process group, and ends it at the time limit. */
export async function runWithin(
  limitMs: number,
  { cwd, signal }: { cwd: string; signal: AbortSignal },
  run: (options: RunOptions) => Promise<Ran>,
): Promise<Ran> {
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(), limitMs);
  try {
    const ran = await run({ cwd, signal: AbortSignal.any([signal, limit.signal]), start: spawnInGroup });
    signal.throwIfAborted();
    if (!limit.signal.aborted) return ran;
    return { ...ran, exitCode: TIMED_OUT, output: `${ran.output}\n[ended after ${limitMs / 1000} s]` };
  } finally {
    clearTimeout(timer);
  }
}
