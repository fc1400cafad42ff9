import type { BusEvent } from '#domain';
import { Watch } from '../api/event-watches';

/** Signs of life, which change a task's state only until it is under way. */
const ROUTINE = new Set(['contract.written', 'task.heartbeat', 'message.delivered', 'message.extended']);

/** Responses before the last, and notices. */
const TALK = new Set(['task.progressed', 'task.retrying', 'message.issued']);

/** What a wait is for: any news, news of a task that is under way, or the task's end or question. */
export type WatchFilter = 'any' | 'progress' | 'rest';

const waitsInContract = (event: BusEvent): boolean =>
  event.type === 'contract.finalized' && event.state !== 'COMPLETE';

/** A watch on one task, which also remembers what kinds of events it has seen. */
export class TaskWatch extends Watch {
  private readonly seen = { closing: false, talk: false };
  filter: WatchFilter = 'any';

  constructor() {
    super((event) => this.record(event));
  }

  /** The task has closed, and its final response is all the mail that it had. */
  get closedQuietly(): boolean {
    return this.seen.closing && !this.seen.talk;
  }

  /** Returns whether the event passes the filter. */
  private record(event: BusEvent): boolean {
    const [closes, asks] = [event.type === 'task.closed', waitsInContract(event)];
    this.seen.closing ||= closes;
    this.seen.talk ||= asks || TALK.has(event.type);
    if (this.filter === 'rest') return closes || asks;
    return this.filter === 'any' || !ROUTINE.has(event.type);
  }
}
