import { rm } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { endProcessTree } from './process-tree';
import type { Resource } from './watchdog';

/** The watchdog's own process. Its input closes when the worker is gone, however that happened. */

const watched = new Set<string>();

async function release(resource: Resource): Promise<void> {
  if ('group' in resource) await endProcessTree(resource.group);
  else await rm(resource.folder, { recursive: true, force: true });
}

// A supervisor may signal every process of a service. This one must outlast the worker.
for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => undefined);

createInterface({ input: process.stdin })
  .on('line', (line) => (line.startsWith('+') ? watched.add(line.slice(1)) : watched.delete(line.slice(1))))
  .on(
    'close',
    () => void Promise.allSettled([...watched].map((each) => release(JSON.parse(each) as Resource))),
  );
