import { setTimeout as sleep } from 'node:timers/promises';
import type { ErrorCode, Message } from '#protocol';
import type { SeededRandom } from '../seeded-random';
import type { TaskHistory } from '../history';
import type { ReadLater } from './bookmarks';
import type { Door } from './doors';
import { recordUnexpected, type RunState, ignoringRefusals, whenThereIsRoom } from './run-state';

/** Each identity's doors. Every call takes one by chance, so a task's steps pass through both gateways. */
export interface TeamMembers {
  lead: Door[];
  worker: Door[];
  human: Door[];
}

const COMMANDS = ['git push origin main', 'gh pr create --fill'];
const REST_MS = 500;
/** What a step may meet when a rival has closed the task, or the storage is full. */
const LOST_RACE_CODES: ErrorCode[] = ['TASK_CLOSED', 'CONTRACT_CLOSED', 'STORAGE_FULL'];
const LOST_RESERVATION_CODES: ErrorCode[] = [
  ...LOST_RACE_CODES,
  'COMMAND_SET_FROZEN',
  'COMMAND_MISMATCH',
  'NOT_APPROVED',
];

const COMPLETE = {
  agent_status: { agent_state: 'COMPLETE', pending_steps: [], next_action: 'done' },
  evidence_report: { verification: { result: 'pass', type: 'command', command: 'npm test' } },
};

/** Runs one task after another, while a cancel or a second copy of the worker races to close it. */
export class Team {
  private count = 0;

  constructor(
    private readonly name: string,
    private readonly members: TeamMembers,
    private readonly runState: RunState,
    private readonly random: SeededRandom,
  ) {}

  async run(): Promise<void> {
    while (this.runState.busy) {
      const id = `${this.name}-${++this.count}`;
      await this.runState.bookmarks
        .keep((readLater) => this.runTask(id, readLater))
        .catch((error) => recordUnexpected(this.runState, `The task ${id}`, error));
      await sleep(REST_MS);
    }
  }

  /** Reads how each task and its contract ended. */
  private async readBack(taskHistory: TaskHistory): Promise<void> {
    const { status, contract_id } = await this.as('lead').call('getTask', { id: taskHistory.id });
    const { envelope } = await this.as('lead').call('getContract', { contract_id });
    taskHistory.final = { status, findings: envelope.evidence_report.key_outputs as string[] };
  }

  private as(role: keyof TeamMembers): Door {
    return this.random.pick(this.members[role]);
  }

  private async runTask(id: string, readLater: ReadLater): Promise<void> {
    const task = { id, description: 'Ship it' };
    const delegation = { type: 'task_delegation', id, from: 'lead', to: 'worker', task } as const;
    const accepted = await ignoringRefusals(['STORAGE_FULL'], this.as('lead').call('send', delegation));
    if (!accepted) return;
    const taskHistory: TaskHistory = { id, refs: [accepted.ref], closes: [], findings: [] };
    this.runState.history.tasks.push(taskHistory);
    readLater(() => this.readBack(taskHistory));
    taskHistory.contract = (await this.as('worker').call('getTask', { id })).contract_id;
    const rival = async (percent: number, status: string): Promise<void> => {
      if (!this.random.chance(percent)) return;
      // Some do not wait, so that rivals win on a fast machine too.
      if (this.random.chance(75)) await sleep(this.random.between(0, 400));
      await this.close(taskHistory, status);
    };
    await Promise.all([
      ignoringRefusals(LOST_RACE_CODES, this.work(taskHistory, taskHistory.contract)),
      rival(35, 'cancelled'),
      rival(20, 'failed'),
    ]);
    // A full store stopped the work. Left open, the task would hold back every trim.
    if (taskHistory.closes.length === 0) await this.close(taskHistory, 'cancelled');
  }

  private async work(taskHistory: TaskHistory, contract_id: string): Promise<void> {
    const note = async (value: string): Promise<void> => {
      await this.as('worker').call('addContractEntry', {
        contract_id,
        field: 'evidence_report.key_outputs',
        value,
      });
      taskHistory.findings.push(value);
    };
    await Promise.all([note(`${taskHistory.id} builds`), note(`${taskHistory.id} passes`)]);
    if (this.random.chance(60)) await this.runCommands(taskHistory, contract_id);
    await this.as('worker').call('finalizeContract', { contract_id, patch: COMPLETE as never });
    await this.close(taskHistory, 'completed');
  }

  private async runCommands({ id: task }: TaskHistory, contract_id: string): Promise<void> {
    const request = { contract_id, commands: COMMANDS, rationale: 'The work is done' };
    const { approval_id, fingerprint } = await this.as('worker').call('requestApproval', request);
    const signing = this.as('human').call('signApproval', { approval_id, fingerprint });
    if (!(await ignoringRefusals(['ALREADY_DECIDED', 'NOT_APPROVED'], signing))) return;
    for (const command of COMMANDS) {
      const claims = this.members.worker.map(async (door) => {
        const granted = await ignoringRefusals(
          LOST_RESERVATION_CODES,
          door.call('reserveCommand', { approval_id, command }),
        );
        if (granted)
          this.runState.history.grants.push({ approval: approval_id, task, command: granted.index });
        return granted;
      });
      if (!(await Promise.all(claims)).some(Boolean)) return;
      await ignoringRefusals(
        LOST_RESERVATION_CODES,
        whenThereIsRoom(() => this.as('worker').call('settleCommand', { approval_id, exit_code: 0 })),
      );
    }
  }

  private async close(taskHistory: TaskHistory, status: string): Promise<void> {
    const from = status === 'cancelled' ? 'lead' : 'worker';
    const words = status === 'cancelled' ? { type: 'task_cancel' } : { type: 'task_response', status };
    const message = { ...words, id: `${taskHistory.id}-${status}`, from, task_id: taskHistory.id } as Message;
    const accepted = await ignoringRefusals(
      LOST_RACE_CODES,
      whenThereIsRoom(() => this.as(from).call('send', message)),
    );
    if (!accepted) return;
    taskHistory.refs.push(accepted.ref);
    taskHistory.closes.push(status);
  }
}
