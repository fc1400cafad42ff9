import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Child } from '#launcher';
import type { Journal } from '../history';
import type { Testbed } from '../testbed';
import type { WorkerOrders } from './pool-worker';

const PROGRAM = join(
  dirname(require.resolve('remit-bus/package.json')),
  'dist/test/faults/clients/pool-worker.js',
);
const KINDS = ['sdk', 'sdk', 'polling'] as const;

/** The processes that run the pools' instances, and the one file to which they all append. */
export class WorkerProcesses {
  private readonly journalFile: string;
  private linesRead = 0;

  constructor(private readonly testbed: Testbed) {
    this.journalFile = join(testbed.cluster.dir, 'journal.jsonl');
  }

  async start(identities: Pick<WorkerOrders, 'pool' | 'parents'>): Promise<void> {
    const { journalFile } = this;
    const { url, natsUrls, workers, cluster } = this.testbed;
    writeFileSync(journalFile, '');
    for (const [i, kind] of KINDS.entries()) {
      const name = `worker-${i + 1}`;
      const orders: WorkerOrders = { ...identities, kind, url, natsUrls, journalFile };
      const worker = new Child({
        name,
        file: process.execPath,
        args: [PROGRAM],
        cwd: cluster.dir,
        env: { WORKER_ORDERS: JSON.stringify(orders) },
        logFile: join(cluster.dir, 'logs', `${name}.log`),
        // It may be started while the bus is down, so nothing waits for it to connect.
        probe: () => Promise.resolve(),
      });
      workers.push(worker);
      await worker.start();
    }
  }

  /** Adds what they have written since the last call. */
  copyJournalTo(journal: Journal): void {
    const lines = readFileSync(this.journalFile, 'utf8').split('\n').slice(this.linesRead, -1);
    this.linesRead += lines.length;
    for (const line of lines) {
      const [list, entry] = JSON.parse(line) as [keyof Journal, never];
      journal[list].push(entry);
    }
  }
}
