import type { Runtime } from '../runtime';

const LOOK_AHEAD_MS = 500;

/**
 * Runs up to `--concurrency` verifications at once. The bus hands over its notices one at a time, and an early ack
 * would lose one in a crash. So while one is handled, this starts on the work whose notices wait behind it.
 */
export class VerificationQueue {
  /** By contract. */
  private readonly running = new Map<string, Promise<void>>();

  /** `verify` does nothing for work that already has its verdict. */
  constructor(
    private readonly runtime: Runtime,
    private readonly verify: (contractId: string, isLastAttempt: boolean) => Promise<void>,
  ) {}

  /** Resolves once the work that a notice names has its verdict. */
  async handle(contractId: string, isLastAttempt: boolean): Promise<void> {
    const tried = new Set<string>();
    const timer = setInterval(() => void this.lookAhead(tried).catch(() => undefined), LOOK_AHEAD_MS);
    try {
      // One that started early may have failed, or judged an earlier version of the work.
      await this.running.get(contractId)?.catch(() => undefined);
      while (!this.hasRoom()) await Promise.race(this.running.values()).catch(() => undefined);
      await this.start(contractId, isLastAttempt);
    } finally {
      clearInterval(timer);
    }
  }

  private hasRoom(): boolean {
    return this.running.size < (this.runtime.options.concurrency ?? 1);
  }

  private start(contractId: string, isLastAttempt: boolean): Promise<void> {
    const job = this.runtime
      .run(() => this.verify(contractId, isLastAttempt))
      .finally(() => this.running.delete(contractId));
    this.running.set(contractId, job);
    return job;
  }

  private async lookAhead(tried: Set<string>): Promise<void> {
    if (!this.hasRoom()) return;
    const { bus } = this.runtime;
    const filter = { verifier: bus.id, status: 'waiting', state: 'NEEDS_VERIFICATION' } as const;
    const { contracts } = await bus.call('listContracts', filter);
    for (const { contract_id, close } of contracts.reverse()) {
      const version = `${contract_id} ${close}`;
      if (!this.hasRoom() || this.running.has(contract_id) || tried.has(version)) continue;
      tried.add(version);
      // An error shows when this work's own notice is handled.
      this.start(contract_id, false).catch(() => undefined);
    }
  }
}
