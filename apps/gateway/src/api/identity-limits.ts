import { Injectable } from '@nestjs/common';
import { RemitError, unavailable } from '#protocol';
import { Counts } from '#util';

const MAX_MIB = 32;
/** What a request costs beside its body, which bounds the number of small ones. */
export const REQUEST_BYTES = 8 * 1024;
/** Over HTTP and NATS, only answers of this size are counted until the client has read them. */
export const LARGE_ANSWER_BYTES = 16 * 1024;
const READS_AT_ONCE = 32;
const SLOT_WAIT_MS = 3000;

/** Bytes of one kind that the gateway holds for each identity. */
export class ByteBudget {
  private readonly bytes = new Counts();

  constructor(private readonly kind: string) {}

  assertRoom(holder: string): void {
    if (this.bytes.of(holder) < MAX_MIB * 1024 ** 2) return;
    const message = `This gateway holds ${MAX_MIB} MiB of your ${this.kind}. Have fewer requests open at once.`;
    throw new RemitError('RATE_LIMITED', message, { retry_after_ms: 100 });
  }

  /** Returns a function that releases the bytes. Call it once. */
  hold(holder: string, bytes: number): () => void {
    this.bytes.add(holder, bytes);
    return () => this.bytes.add(holder, -bytes);
  }
}

interface ReadQueue {
  running: number;
  waiting: Set<() => void>;
}

/** Bounds what one identity can make a gateway hold, however many doors and connections it uses. */
@Injectable()
export class IdentityLimits {
  readonly unanswered = new ByteBudget('unanswered requests');
  readonly unread = new ByteBudget('unread answers');
  private readonly readQueues = new Map<string, ReadQueue>();

  /**
   * A small request can have a large answer, so this limits an identity's concurrent reads, and refuses them
   * while it has too many unread answers.
   */
  async limitRead<Result>(agent: string, read: () => Promise<Result>): Promise<Result> {
    const queue = this.readQueues.get(agent) ?? { running: 0, waiting: new Set() };
    this.readQueues.set(agent, queue);
    if (queue.running < READS_AT_ONCE) queue.running++;
    else await waitForSlot(queue);
    try {
      this.unread.assertRoom(agent);
      return await read();
    } finally {
      const [next] = queue.waiting;
      if (next) next();
      else if (--queue.running === 0) this.readQueues.delete(agent);
    }
  }
}

function waitForSlot({ waiting }: ReadQueue): Promise<void> {
  return new Promise((resolve, reject) => {
    const begin = (): void => {
      waiting.delete(begin);
      clearTimeout(timer);
      resolve();
    };
    const timer = setTimeout(() => {
      waiting.delete(begin);
      reject(unavailable('Your earlier reads have yet to be answered.'));
    }, SLOT_WAIT_MS);
    waiting.add(begin);
  });
}
