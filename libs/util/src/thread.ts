import { setFlagsFromString } from 'node:v8';
import { Worker, type WorkerOptions } from 'node:worker_threads';

const YOUNG_HEAP_MB = 24;

/** A thread with a small young heap. With the main thread's, each busy one would take over 100 MB. */
export function startThread(source: string, options: WorkerOptions = {}): Worker {
  // The flag outranks the limit below. The main thread's heap has taken its size from it already.
  setFlagsFromString('--max-semi-space-size=0');
  return new Worker(source, { ...options, resourceLimits: { maxYoungGenerationSizeMb: YOUNG_HEAP_MB } });
}
