import type { EnvelopePatch, Params } from '#protocol';
import { isEvidenceList } from '#protocol/envelope';
import { stringifyJson } from '#protocol/json';
import type { ContractWrite } from './command-runner';

export type Write =
  | ContractWrite
  | [operation: 'fillContract', write: Pick<Params<'fillContract'>, 'patch' | 'observed' | 'commit'>];

interface Held {
  write: Write;
  settle: (outcome: Promise<unknown>) => void;
}

const isFinding = ([operation]: Write): boolean => operation === 'addContractEntry';

/** The writes as one patch, if that does the same to a blank draft. */
function asPatch(writes: Write[]): EnvelopePatch | undefined {
  const evidence_report: Record<string, unknown> = {};
  const patch: Record<string, unknown> = { evidence_report };
  for (const [operation, write] of writes) {
    if (operation === 'fillContract' || write.observed) return undefined;
    const { field, value } = write;
    const key = field.replace(/^evidence_report\./, '');
    if (operation === 'addContractEntry') {
      if (key === field || !isEvidenceList(key)) return undefined;
      ((evidence_report[key] ??= []) as unknown[]).push(value);
    } else if (field === 'evidence_report.verification') evidence_report.verification = value;
    else if (field === 'work_phase') patch.work_phase = value;
    else return undefined;
  }
  return patch;
}

/** The most that writes may add to a finalize request, whose result needs the rest of the room. */
const MAX_FOLDED_LENGTH = 16 * 1024;

/**
 * One turn's writes, in order. Each waits for the end of the event loop's round, so that a short handler's
 * whole record can travel in its finalize.
 */
export class Recorder {
  private held: Held[] = [];
  private lastSent?: Promise<unknown>;
  private sentOnlyFindings = true;

  /** `mayFold`: no earlier run has written to the contract, and the order across its lists does not matter. */
  constructor(
    private readonly send: (write: Write) => Promise<unknown>,
    private readonly mayFold: boolean,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** A handler need not await it, so its failure is reported here and ends no process. */
  write(write: Write): Promise<void> {
    if (this.held.length === 0) setImmediate(() => this.flush());
    const stored = new Promise((settle) => this.held.push({ write, settle })).then(() => undefined);
    stored.catch(this.onError);
    return stored;
  }

  /** Resolves once the bus has answered every write so far. */
  async flushed(): Promise<void> {
    this.flush();
    await this.lastSent?.catch(() => undefined);
  }

  /** Calls `close` behind every write. If it is refused, what it carried is still stored. */
  async closeWith<Reply>(close: (patch: EnvelopePatch) => Promise<Reply>): Promise<Reply> {
    const writes = this.held.map(({ write }) => write);
    // A patch merges and skips known findings, so it does the same only where nothing has been written.
    const untouched = !this.lastSent || (this.sentOnlyFindings && !writes.some(isFinding));
    const patch = this.mayFold && untouched && asPatch(writes);
    if (!patch || stringifyJson(patch).length > MAX_FOLDED_LENGTH)
      return this.flushed().then(() => close({}));
    const folded = this.held.splice(0);
    const closing = close(patch);
    this.lastSent = closing;
    this.sentOnlyFindings = false;
    try {
      await closing;
      for (const { settle } of folded) settle(closing);
    } catch {
      this.held.unshift(...folded);
      await this.flushed();
    }
    return closing;
  }

  private flush(): void {
    for (const { write, settle } of this.held.splice(0)) {
      this.sentOnlyFindings &&= isFinding(write);
      settle((this.lastSent = this.send(write)));
    }
  }
}
