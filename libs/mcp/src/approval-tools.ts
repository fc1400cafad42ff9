import { z } from 'zod';
import { commitHash, label, prose } from '#protocol';
import { contentDigest, requestId } from '#protocol/request-ids';
import { tailOf } from '#protocol/text';
import { pause } from '#util';
import { occurrence, repeatRemark } from './rejoin';
import type { Report } from './results';
import { type BusAccess, report, type Tool, tool, turn, waitSeconds, withAdvice } from './tool';
import { ackNotices, keepingId, waitFor } from './waits';

const OUTPUT_LENGTH = 6000;

const request_approval = tool({
  description:
    'Have a human sign commands that reach beyond your machine (a push, a deploy). No pipes or chains.',
  input: z.strictObject({
    commands: z.array(z.string()),
    rationale: prose,
    commit: z.string().optional(),
    contract_id: label,
    turn,
    occurrence,
    wait_seconds: waitSeconds(45),
  }),
  run: async ({ contract_id, turn, occurrence, wait_seconds, ...set }, bus) => {
    const idempotencyKey = requestId(contract_id, contentDigest(set), occurrence);
    const { approval_id, status } = await bus.call(
      'requestApproval',
      { contract_id, turn, ...set },
      { idempotencyKey },
    );
    const outcome = await keepingId({ approval_id }, waitFor(bus, [{ approval_id }], wait_seconds));
    return status === 'pending' || status === 'approved'
      ? outcome
      : withAdvice(outcome, repeatRemark(occurrence));
  },
});

async function outcomeOf(bus: BusAccess, approval_id: string, output?: string): Promise<Report> {
  const { status, reason, steps } = await bus.call('getApproval', { approval_id });
  // A model that ran the commands without `wait` would otherwise be told of their approval afterwards.
  await ackNotices(bus, [`approval.approved ${approval_id}`]);
  const facts = { approval_id, status, reason, exit_codes: steps.map(({ exit_code }) => exit_code), output };
  return report(facts, status === 'executed' ? 'Every command ran.' : 'Run no more of these commands.');
}

/** The tools run on the model's machine, so they run the commands. A run may outlast many calls. */
function runHere(runApproved: (approvalId: string) => Promise<string>): Tool {
  const runs = new Map<string, Promise<string>>();
  return tool({
    description: 'Run the commands of an approved request.',
    destructive: true,
    input: z.strictObject({ approval_id: label, wait_seconds: waitSeconds(45) }),
    run: async ({ approval_id, wait_seconds }, bus) => {
      const running = runs.get(approval_id) ?? runApproved(approval_id);
      runs.set(approval_id, running);
      const waiting = new AbortController();
      const end = (): void => waiting.abort();
      running.then(end, end);
      await pause(wait_seconds * 1000, waiting.signal);
      if (!waiting.signal.aborted)
        return report({ approval_id, status: 'running' }, 'Call run_approved again to go on waiting.');
      runs.delete(approval_id);
      return outcomeOf(bus, approval_id, tailOf(await running, OUTPUT_LENGTH));
    },
  });
}

/** A gateway runs no commands. It reserves each for the model, which runs it and reports. */
const runByModel = tool({
  description: 'Get the next approved command. Run it, then call again with exit_code and output.',
  destructive: true,
  input: z.strictObject({
    approval_id: label,
    exit_code: z.int().optional(),
    output: z.string().optional(),
    commit: commitHash.optional(),
  }),
  run: async ({ approval_id, exit_code, output, commit }, bus) => {
    const { call } = bus;
    if (exit_code !== undefined) {
      const { remaining } = await call('settleCommand', { approval_id, exit_code, output });
      if (exit_code !== 0 || remaining === 0) return outcomeOf(bus, approval_id);
    }
    const { commands, steps } = await call('getApproval', { approval_id });
    // With nothing left the last is asked for again, so that the bus says why it cannot run.
    const command = commands[Math.min(steps.length, commands.length - 1)] as string;
    await call('reserveCommand', { approval_id, command, commit });
    const advice = 'Run exactly this command, once. Then call run_approved with its exit_code and output.';
    return report({ approval_id, command }, advice);
  },
});

export const approvalTools = ({ runApproved }: BusAccess): Record<string, Tool> => ({
  request_approval,
  run_approved: runApproved ? runHere(runApproved) : runByModel,
});
