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

/** Ties the requests of one run of a handler to those of the task's earlier runs. */
export class RunHistory {
  /** How often a verifier has sent the work back. Work that is done again makes its requests anew. */
  reworks = 0;
  private readonly occurrences = new Map<string, number>();
  private messages?: Promise<EarlierMessages>;

  constructor(
    private readonly call: CallOperation,
    private readonly delegation: Delegation,
  ) {}

  /** Counts one more request with this content, and gives the id that it has in every run. */
  next(digest: string): { id: string; occurrence: number } {
    const occurrence = (this.occurrences.get(digest) ?? 0) + 1;
    this.occurrences.set(digest, occurrence);
    return {
      id: requestId(`${this.delegation.contract_id} ${this.reworks}`, digest, occurrence),
      occurrence,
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
