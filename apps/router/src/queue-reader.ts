import { Fifo } from '#util';
import { headOf, type Lane } from './lane';
import { type Mail, shareQueue, type AttemptedMail } from './mail';

/** Reads one of a lane's queues from the front, so that a decision can plan several deliveries. */
export class QueueReader {
  /** The next waiting message. */
  head: AttemptedMail | undefined;
  private read = 0;

  constructor(
    readonly lane: Lane,
    /** Mail of this queue that was given back, which goes first. */
    private readonly returned: AttemptedMail[],
    private readonly untried: Fifo<Mail>,
  ) {
    this.head = this.at(0);
  }

  /** Whether the head has been delivered before. */
  get isRedelivery(): boolean {
    return this.read < this.returned.length;
  }

  advance(): void {
    this.head = this.at(++this.read);
  }

  private at(index: number): AttemptedMail | undefined {
    if (index < this.returned.length) return this.returned[index];
    const mail = Fifo.at(this.untried, index - this.returned.length);
    return mail && { mail, failures: 0 };
  }
}

/** A reader for each queue in which mail waits. */
export function readersOf(lane: Lane): QueueReader[] {
  const queues = lane.queues.map((untried) => ({
    like: headOf(untried),
    returned: [] as AttemptedMail[],
    untried,
  }));
  for (let i = lane.held; i < lane.tried.length; i++) {
    const tried = lane.tried[i] as AttemptedMail;
    const queue = queues.find(({ like }) => shareQueue(like, tried.mail));
    if (queue) queue.returned.push(tried);
    else queues.push({ like: tried.mail, returned: [tried], untried: Fifo.empty });
  }
  return queues.map(({ returned, untried }) => new QueueReader(lane, returned, untried));
}
