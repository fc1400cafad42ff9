import { z } from 'zod';
import { byList, check, checkRun, CLOSING_STATES, commitHash, label, prose, WORK_PHASES } from '#protocol';
import { finalizeRequest } from '#protocol/finalize-request';
import { readLeniently, schemaOf } from './arguments';
import { report, tool, turn } from './tool';

const contract_id = label;

const findings = z.array(z.union([z.string(), z.looseObject({})])).optional();

/** Enough of the envelope for a model to write it. The bus checks the rest, and names each problem. */
const patch = z.looseObject({
  work_phase: z.enum(WORK_PHASES).optional(),
  agent_status: z
    .looseObject({ pending_steps: z.array(z.string()).optional(), next_action: z.string().optional() })
    .optional(),
  evidence_report: z
    .looseObject({
      ...byList(() => findings),
      verification: z
        .looseObject({})
        .optional()
        .describe('{"result":"pass","type":"command","command":…}, or type "self_review" with "reviewed".'),
    })
    .optional()
    .describe('Lists only grow. A run is "npm test -> exit 0", an edited file {"path":…,"changed":true}.'),
  report_prose: z.string().optional(),
});

const readPatch = (given: object): z.output<typeof patch> =>
  check(patch, readLeniently(schemaOf(patch), given), 'INVALID_REQUEST');

export const contractTools = {
  write_contract: tool({
    description: 'Record your phase and evidence as you work. A turn that is cut resumes from this.',
    input: z.strictObject({ contract_id, patch, turn }),
    run: async ({ patch, ...write }, { call }) => report(await call('fillContract', { ...write, patch })),
  }),

  finalize_contract: tool({
    description:
      'End your turn. COMPLETE needs evidence and a verification, and sends `result`. NEEDS_INPUT asks the delegator ' +
      '(patch.input_request: {question, options}), BLOCKED the humans (patch.agent_status.next_action).',
    input: z.strictObject({
      contract_id,
      state: z.enum(CLOSING_STATES),
      result: z.unknown().optional(),
      confidence: z.number().min(0).max(1).optional(),
      // Listing its fields a second time would cost every model a thousand characters.
      patch: z.looseObject({}).optional().describe('As in write_contract.'),
      turn,
    }),
    run: async ({ state: closing, patch, result, ...close }, { call }) => {
      const { contract_id, state, status, task_id, assurance, approval_id } = await call('finalizeContract', {
        ...close,
        ...finalizeRequest({ state: closing, patch: patch && readPatch(patch), result }),
      });
      return report({ contract_id, state, status, task_id, assurance, approval_id });
    },
  }),

  read_contract: tool({
    description: "Read a contract's goal, state and evidence.",
    input: z.strictObject({ contract_id }),
    readOnly: true,
    run: async (id, { call }) => {
      const { timeline, timeline_start, counts, ...contract } = await call('getContract', id);
      return report(contract, undefined, id);
    },
  }),

  answer_contract: tool({
    description: 'Answer the question of an agent whose task you delegated (NEEDS_INPUT). Its work resumes.',
    input: z.strictObject({ contract_id, answer: prose }),
    forDelegators: true,
    run: async (answer, { call }) => {
      const { contract_id, state, task_id } = await call('answerContract', answer);
      return report({ contract_id, state, task_id });
    },
  }),

  verify_contract: tool({
    description: "Judge another agent's work, after checking it yourself.",
    input: z.strictObject({
      contract_id,
      close: z.int().min(1).describe('From the notice.'),
      result: z.enum(['pass', 'fail']),
      evidence: prose,
      commit: commitHash.optional(),
      checks: z.array(checkRun).optional(),
    }),
    run: async (verdict, { call }) => {
      const { contract_id, state, task_id, assurance } = await call('verifyContract', verdict);
      return report({ contract_id, state, task_id, assurance });
    },
  }),
};
