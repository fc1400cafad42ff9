import { RemitError } from '#protocol/errors';
import { shorten, tailOf } from '#protocol/text';
import type { Agent, TaskContext } from '#sdk';
import type { ActionOutcome, Permission } from '../agents/hosted-agent';
import type { TaskControl } from './task-control';
import type { TaskRecord } from './task-record';

const RATIONALE_LENGTH = 2000;
const OUTPUT_LENGTH = 32 * 1024;
const UNKNOWN_EXIT = -1;

/** Puts single commands to the humans, and keeps each grant's record. The task shows `waiting` meanwhile. */
export class Approvals {
  constructor(
    private readonly bus: Agent,
    private readonly context: TaskContext,
    private readonly record: TaskRecord,
    private readonly control: TaskControl,
    private readonly log: (text: string) => void,
  ) {}

  /**
   * `command` is one plain command. A grant is good for one run, and with `commit` for that commit alone. If the
   * command ran before the worker restarted, it is refused, unless it `mustRun`, as a check must.
   */
  request(
    command: string,
    rationale: string,
    { commit, mustRun }: { commit?: string; mustRun?: boolean } = {},
  ): Promise<Permission> {
    return this.record.inTurn(async (contract): Promise<Permission> => {
      try {
        const set = { commands: [command], rationale: shorten(rationale, RATIONALE_LENGTH), commit };
        this.log(`asks a human to approve: ${command}`);
        let approval = await contract.requestApproval(set);
        while (mustRun && approval.steps.length > 0) approval = await contract.requestApproval(set);
        const {
          approval_id,
          status,
          reason,
          steps: [earlier],
        } = approval;
        if (earlier) {
          const outcome = `exit ${earlier.exit_code ?? 'unknown'}`;
          return {
            allowed: false,
            reason: `it already ran for this task (${outcome}). Ask again to run it once more`,
          };
        }
        if (status !== 'approved')
          return { allowed: false, reason: `its approval was ${status}${reason ? `: ${reason}` : ''}` };
        await this.control.untilResumed();
        const { turn } = this.context.delegation;
        await this.bus.call('reserveCommand', {
          approval_id,
          command,
          commit,
          contract_id: contract.id,
          turn,
        });
        return { allowed: true, settle: (outcome) => this.settle(approval_id, outcome) };
      } catch (error) {
        if (!(error instanceof RemitError) || this.context.signal.aborted) throw error;
        return { allowed: false, reason: `it could not be approved: ${error.message}` };
      }
    });
  }

  private async settle(
    approval_id: string,
    { succeeded, exitCode, output = '' }: ActionOutcome,
  ): Promise<void> {
    const outcome = {
      exit_code: exitCode ?? (succeeded ? 0 : UNKNOWN_EXIT),
      output: tailOf(output, OUTPUT_LENGTH),
    };
    await this.record.inTurn(() => this.bus.call('settleCommand', { approval_id, ...outcome }));
  }
}
