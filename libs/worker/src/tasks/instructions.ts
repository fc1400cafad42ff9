import type { Agent } from '#sdk';

export interface Instruction {
  from: string;
  body: unknown;
}

/**
 * A task's instructions, read from the bus's record of it. Mail would lose one that came before a crash, or while
 * the work was with its verifier.
 */
export class Instructions {
  private readonly taken = new Set<string>();
  private after?: string;

  constructor(
    private readonly bus: Agent,
    private readonly taskId: string,
  ) {}

  /** Those that no earlier call has returned. */
  async take(): Promise<Instruction[]> {
    const found: Instruction[] = [];
    for (;;) {
      const { messages, next } = await this.bus.call('listTaskMessages', {
        id: this.taskId,
        after: this.after,
      });
      for (const message of messages) {
        if (message.type !== 'message' || this.taken.has(message.ref)) continue;
        this.taken.add(message.ref);
        found.push({ from: message.from, body: message.body });
      }
      if (next === null) return found;
      this.after = next;
    }
  }
}
