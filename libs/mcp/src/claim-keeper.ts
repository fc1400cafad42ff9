import { isTransient, type RemitError } from '#protocol';
import type { CallOperation } from '#protocol/calls';
import { pause } from '#util';

const RETRY_MS = 1000;

/** Extends the lease on a session's task while its process lives. If that dies, the ack timeout frees the task. */
export class ClaimKeeper {
  private receipt?: string;

  constructor(private readonly call: CallOperation) {}

  keep(receipt: string): void {
    if (receipt !== this.receipt) void this.extendWhileHeld((this.receipt = receipt));
  }

  /** Gives the task back at once. If that fails, the lease runs out to the same effect. */
  async release(): Promise<void> {
    const { receipt } = this;
    this.receipt = undefined;
    if (receipt) await this.call('nack', { receipts: [receipt], unhandled: true }).catch(() => undefined);
  }

  private async extendWhileHeld(receipt: string): Promise<void> {
    while (this.receipt === receipt) {
      try {
        await pause((await this.call('whoami', {})).limits.ack_timeout_ms / 4);
        await this.call('extend', { receipts: [receipt] });
      } catch (error) {
        if (!isTransient((error as RemitError).code)) return;
        await pause(RETRY_MS);
      }
    }
  }
}
