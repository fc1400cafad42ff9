import { availableParallelism } from 'node:os';
import type { Worker } from 'node:worker_threads';
import { Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import type { Request } from '#domain';
import { collectPerTick, flatMap } from '#util';
import { startThread } from '#util/thread';
import { LIMITS } from '#protocol';
import { ProcessControl } from '#service';

export type Claim = [text: string, signature: string, publicKey: string];

interface Job {
  requests: Request[];
  publicKey: string;
  done: () => void;
}

interface Thread {
  worker: Worker;
  /** It answers in the order that it is asked. */
  awaiting: ((verdicts: boolean[]) => void)[];
}

const MAX_THREADS = 3;
/** Fewer than this are checked sooner where they are. */
const WORTH_A_THREAD = 3;

/** Signatures are a third of what a message costs, so a busy gateway checks them on its other cores. */
@Injectable()
export class Signatures implements OnApplicationShutdown {
  private readonly threads: Thread[] = [];
  private readonly maxThreads = Math.min(MAX_THREADS, availableParallelism() - 1);

  constructor(@Inject(ProcessControl) private readonly control: ProcessControl) {}

  async onApplicationShutdown(): Promise<void> {
    await Promise.all(this.threads.map(({ worker }) => worker.terminate()));
  }

  /** Marks the requests that it has found to be signed by this key. `admit` checks any others itself. */
  prove(all: Request[], publicKey: string): Promise<void> | undefined {
    const requests = all.filter(({ text = '', signature }) => signature && text.length <= LIMITS.bodyBytes);
    if (requests.length === 0 || this.maxThreads === 0) return undefined;
    return new Promise((done) => this.enqueue({ requests, publicKey, done }));
  }

  private readonly enqueue = collectPerTick<Job>((jobs) => {
    const claims = flatMap(jobs, ({ requests, publicKey }) =>
      requests.map(({ text = '', signature = '' }): Claim => [text, signature, publicKey]),
    );
    const finish = (verdicts: boolean[]): void => {
      let next = 0;
      for (const { requests, publicKey, done } of jobs) {
        for (const request of requests) if (verdicts[next++]) request.signedWith = publicKey;
        done();
      }
    };
    if (claims.length < WORTH_A_THREAD) return finish([]);
    const { worker, awaiting } = this.leastBusy();
    awaiting.push(finish);
    worker.postMessage(claims);
  });

  private leastBusy(): Thread {
    const [least] = this.threads.toSorted((a, b) => a.awaiting.length - b.awaiting.length);
    if (least && (least.awaiting.length === 0 || this.threads.length === this.maxThreads)) return least;
    const thread: Thread = { worker: startThread(require.resolve('./signature-thread')), awaiting: [] };
    thread.worker.on('message', (verdicts: boolean[]) => thread.awaiting.shift()?.(verdicts));
    thread.worker.on('error', (error) => this.control.fail(error));
    this.threads.push(thread);
    return thread;
  }
}
