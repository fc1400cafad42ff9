import type { CallOperation } from '#protocol/calls';
import { requestId } from '#protocol/request-ids';
import { taskMessages } from '#protocol/task-history';
import type { Delegation } from '../types';

interface EarlierMessages {
  /** Escalation ids, by the id of the message that asked. */
  questions: Map<string, string>;
  /** When the task last failed, to be retried. */
  failedAt?: string;
}

/** A request's place among the equal requests of its run. */
export interface Place {
  /** The same in every run. */
  id: string;
  occurrence: number;
  /**
   * For the `catch` of the call that makes the request. It leaves the place to the next equal request, and throws
   * `error`. Otherwise a second try would have an id that a later run, whose first try succeeds, never looks for.
   */
  giveUp: (error: unknown) => never;
}

/** Ties the requests of one run of a handler to those of the task's earlier runs. */
export class RunHistory {
  /** How often a verifier has sent the work back. Work that is done again makes its requests anew. */
  reworks = 0;
  private readonly occurrences = new Map<string, { count: number; givenUp: Set<number> }>();
  private messages?: Promise<EarlierMessages>;

  constructor(
    private readonly call: CallOperation,
    private readonly delegation: Delegation,
  ) {}

  /** Counts one more request with this content. */
  next(digest: string): Place {
    const places = this.occurrences.get(digest) ?? { count: 0, givenUp: new Set<number>() };
    this.occurrences.set(digest, places);
    const [occurrence = ++places.count] = places.givenUp;
    places.givenUp.delete(occurrence);
    return {
      id: requestId(`${this.delegation.contract_id} ${this.reworks}`, digest, occurrence),
      occurrence,
      giveUp: (error) => {
        places.givenUp.add(occurrence);
        throw error;
      },
    };
  }

  /** The bus forgets a message's id after a week, and a question can stay open for longer. */
  async escalationId(messageId: string): Promise<string | undefined> {
    return (await this.read()).questions.get(messageId);
  }

  /** Whether a request ended before the task failed. If it ended badly, the retry is there to make it again. */
  async endedBeforeRetry(closedAt: string | null): Promise<boolean> {
    if (closedAt === null || this.delegation.turn === 1) return false;
    const { failedAt } = await this.read();
    return failedAt !== undefined && closedAt <= failedAt;
  }

  private read(): Promise<EarlierMessages> {
    return (this.messages ??= this.readMessages());
  }

  private async readMessages(): Promise<EarlierMessages> {
    const found: EarlierMessages = { questions: new Map() };
    for await (const message of taskMessages(this.call, this.delegation.task.id)) {
      if (message.type === 'human_escalation') found.questions.set(message.id, message.ref);
      if (message.type === 'task_response' && message.status === 'failed')
        found.failedAt = message.accepted_at;
    }
    return found;
  }
}
