import type { ContractView, EvidenceList, Finding, WorkPhase } from '#protocol';
import { outputEntry, ranEntry, WORK_PHASES } from '#protocol/envelope';
import { shorten } from '#protocol/text';
import type { Artifacts, TaskContext } from '#sdk';
import { OutputCapture } from '#sdk/contracts/output-capture';
import type { Action, ActionOutcome } from '../agents/hosted-agent';
import type { FileScope } from '../rules/file-scope';
import { untilAborted } from './abort';

/** A contract holds 4 MiB. What is observed leaves room for the checks: first outputs are dropped, then all. */
const OUTPUTS_BYTES = 1024 ** 2;
const OBSERVED_BYTES = 2 * 1024 ** 2;
const ENTRY_LENGTH = 4000;

type Contract = TaskContext['contract'];
type Findings = Partial<Record<EvidenceList, Finding[]>>;

const PHASES: Partial<Record<Action['kind'], WorkPhase>> = {
  read: 'investigating',
  search: 'investigating',
  edit: 'executing',
};

/** What a later run of the task needs in order to continue, on any machine. It is kept in the contract. */
export interface SavedState {
  /** The repository's commit that the task began at, and that commit with its dependencies merged in. */
  root?: string;
  base?: string;
  /** Files whose merge conflict was left for the agent to resolve. */
  unresolved?: string[];
  /** The last work that was handed in. */
  commit?: string;
  bundle?: string;
  /** The agent's own id for its work. */
  session?: string;
}

/** Keeps a task's contract on behalf of the hosted agent. */
export class TaskRecord {
  saved: SavedState;
  private queue: Promise<unknown> = Promise.resolve();
  private phase?: WorkPhase;
  private bytes: number;

  constructor(
    private readonly contract: Contract,
    view: ContractView,
    private readonly artifacts: Artifacts,
    private readonly signal: AbortSignal,
  ) {
    this.saved = { ...(view.envelope.consolidation_report as { worker?: SavedState } | null)?.worker };
    this.bytes = view.bytes;
  }

  /** Runs `use` after all earlier calls. A contract can wait for only one answer, and must not change meanwhile. */
  inTurn<Result>(use: (contract: Contract) => Result | Promise<Result>): Promise<Result> {
    const result = this.queue.then(() => use(this.contract));
    this.queue = result.catch(() => undefined);
    return untilAborted(result, this.signal);
  }

  save(change: SavedState): Promise<void> {
    const worker = (this.saved = { ...this.saved, ...change });
    return this.inTurn((contract) => contract.set('consolidation_report', { worker }));
  }

  enter(phase: WorkPhase): void {
    if (phase !== this.phase) this.write((contract) => void contract.phase(phase));
    this.phase = phase;
  }

  /** The agent's own word, which is not marked as observed. */
  claim(list: EvidenceList, text: string): Promise<void> {
    return this.inTurn((contract) => contract.add(list, text));
  }

  observe(findings: Findings): void {
    this.write((contract) => this.addObserved(contract, findings));
  }

  observeAction(action: Action, outcome: ActionOutcome, scope: FileScope): void {
    // Within a round the phase only moves forward, or it would change with every other step.
    const phase = PHASES[action.kind];
    if (
      phase &&
      (this.phase === 'verifying' ||
        WORK_PHASES.indexOf(phase) > WORK_PHASES.indexOf(this.phase ?? 'framing'))
    )
      this.enter(phase);
    const files = action.paths.map((path) => shorten(scope.locate(path) || path, ENTRY_LENGTH));
    const text = shorten(action.text ?? action.title, ENTRY_LENGTH);
    if (action.kind === 'command') this.write((contract) => this.addCommand(contract, text, outcome));
    else if (action.kind === 'search') this.observe({ patterns_checked: [text] });
    else if (outcome.succeeded && action.kind !== 'other' && files.length > 0)
      this.observe({
        files_checked: files.map((path) => (action.kind === 'edit' ? { path, changed: true } : path)),
      });
  }

  /** The SDK reports a write that fails, so none is awaited. */
  private write(use: (contract: Contract) => void | Promise<void>): void {
    this.inTurn(use).catch(() => undefined);
  }

  private async addCommand(contract: Contract, command: string, outcome: ActionOutcome): Promise<void> {
    const { exitCode, succeeded, output = '' } = outcome;
    const unknownExit = `${command} (${succeeded ? 'ended' : 'failed'}; no exit code was given)`;
    const findings: Findings = {
      commands_run: [exitCode === undefined ? unknownExit : ranEntry(command, exitCode)],
    };
    if (output.trim() && this.bytes < OUTPUTS_BYTES) {
      const capture = new OutputCapture(this.artifacts);
      capture.write(output);
      findings.verbatim_outputs = [outputEntry(command, await capture.text())];
    }
    this.addObserved(contract, findings);
  }

  private addObserved(contract: Contract, findings: Findings): void {
    if (this.bytes >= OBSERVED_BYTES) return;
    this.bytes += Buffer.byteLength(JSON.stringify(findings));
    void contract.observe(findings);
    if (this.bytes >= OBSERVED_BYTES)
      void contract.observe({ open_gaps: ["The record is full, and lacks the agent's later steps."] });
  }
}
