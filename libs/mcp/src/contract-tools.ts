import { z } from 'zod';
import {
  byList,
  checkRun,
  CLOSING_STATES,
  commandSet,
  commitHash,
  label,
  prose,
  WORK_PHASES,
} from '#protocol';
import { finalizeRequest } from '#protocol/finalize-request';
import { contentDigest, requestId } from '#protocol/request-ids';
import { occurrence, repeatRemark } from './rejoin';
import { report, tool, turn, waitSeconds } from './tool';
import { keepingId, waitForApproval } from './waits';

const contract_id = label.describe('It comes with the task.');

const findings = z.array(z.union([z.string(), z.looseObject({})])).optional();

/** Enough of the envelope for a model to write it. The bus checks the rest, and names each problem. */
const patch = z
  .looseObject({
    work_phase: z.enum(WORK_PHASES).optional().describe('Declare it before that work.'),
    agent_status: z
      .looseObject({ pending_steps: z.array(z.string()).optional(), next_action: z.string().optional() })
      .optional(),
    evidence_report: z
      .looseObject({
        ...byList(() => findings),
        verification: z
          .looseObject({ result: z.string().optional(), type: z.string().optional() })
          .optional()
          .describe(
            'COMPLETE needs one: {"result":"pass","type":"command","command":"npm test"}, or ' +
              '{"result":"pass","type":"self_review","reviewed":"what you checked"}.',
          ),
      })
      .optional()
      .describe(
        'Lists gain what is new; nothing is erased. patterns_checked holds searches, even fruitless ones. ' +
          'Record a run in commands_run as "npm test -> exit 0", and an edit in files_checked as {"path","changed":true}.',
      ),
    report_prose: z.string().optional().describe('Your reasoning, for the next reader.'),
    input_request: z
      .looseObject({ question: z.string(), options: z.array(z.string()) })
      .optional()
      .describe('For NEEDS_INPUT.'),
  })
  .describe('A part of the contract, merged into it.');

export const contractTools = {
  write_contract: tool({
    description:
      'Record your phase and evidence in your contract as you work, not at the end. It is durable at once, shows that you are ' +
      'alive, and is what you resume from if your turn is cut.',
    input: z.strictObject({ contract_id, patch, turn }),
    run: async ({ patch, ...write }, { call }) => report(await call('fillContract', { ...write, patch })),
  }),

  finalize_contract: tool({
    description:
      'End your turn on a task. COMPLETE needs evidence and a passed verification, and sends `result` to the delegator. ' +
      'NEEDS_VERIFICATION hands the result to a verifier, NEEDS_INPUT asks the delegator (patch.input_request), BLOCKED asks the ' +
      'humans (patch.agent_status.next_action); their answer comes through receive.',
    input: z.strictObject({
      contract_id,
      state: z.enum(CLOSING_STATES),
      result: z.unknown().optional().describe('Any JSON: what the delegator gets.'),
      confidence: z.number().min(0).max(1).optional(),
      patch: patch.optional(),
      turn,
    }),
    run: async ({ state: closing, patch, result, ...close }, { call }) => {
      const { contract_id, state, status, task_id, assurance, approval_id } = await call('finalizeContract', {
        ...close,
        ...finalizeRequest({ state: closing, patch, result }),
      });
      return report({ contract_id, state, status, task_id, assurance, approval_id });
    },
  }),

  read_contract: tool({
    description:
      "Read a contract's goal, state and evidence: your own, or that of work that you delegated or must verify.",
    input: z.strictObject({ contract_id }),
    readOnly: true,
    run: async (id, { call }) => {
      const { timeline, timeline_start, counts, ...contract } = await call('getContract', id);
      return report(contract);
    },
  }),

  answer_contract: tool({
    description: 'Answer the question of an agent whose task you delegated (NEEDS_INPUT). Its work resumes.',
    input: z.strictObject({ contract_id, answer: prose }),
    run: async (answer, { call }) => {
      const { contract_id, state, task_id } = await call('answerContract', answer);
      return report({ contract_id, state, task_id });
    },
  }),

  verify_contract: tool({
    description:
      "Give a verdict on another agent's work (NEEDS_VERIFICATION), after checking it yourself. A fail reopens it.",
    input: z.strictObject({
      contract_id,
      close: z
        .int()
        .min(1)
        .describe(
          'What you judged: `close` from the notice, or from the contract as you read it before checking.',
        ),
      result: z.enum(['pass', 'fail']),
      evidence: prose.describe('What you checked and saw.'),
      commit: commitHash.optional().describe('The commit that you checked.'),
      checks: z.array(checkRun).optional().describe("Your own runs of the task's checks."),
    }),
    run: async (verdict, { call }) => {
      const { contract_id, state, task_id, assurance } = await call('verifyContract', verdict);
      return report({ contract_id, state, task_id, assurance });
    },
  }),

  request_approval: tool({
    description:
      'Ask a human to sign the exact commands that reach beyond your machine (a push, a pull request, a deploy) before you run ' +
      'any. No chaining, pipes or redirects. If the wait ends first, call wait with its approval_id.',
    input: commandSet.extend({ contract_id, turn, occurrence, wait_seconds: waitSeconds(45) }),
    run: async ({ contract_id, turn, occurrence, wait_seconds, ...set }, bus) => {
      const idempotencyKey = requestId(contract_id, contentDigest(set), occurrence);
      const { approval_id, status } = await bus.call(
        'requestApproval',
        { contract_id, turn, ...set },
        { idempotencyKey },
      );
      const outcome = await keepingId({ approval_id }, waitForApproval(bus, approval_id, wait_seconds));
      return status === 'pending' || status === 'approved'
        ? outcome
        : `${outcome}\n${repeatRemark(occurrence)}`;
    },
  }),
};
