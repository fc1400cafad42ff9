import type { Duplex } from 'node:stream';
import { serveStdio, StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';
import { prose, quote, RemitError } from '#protocol';
import { contractTools } from './contract-tools';
import { delegationTools } from './delegation-tools';
import { readingTools } from './reading-tools';
import { createServer } from './server';
import { type BusAccess, report, type Tool, tool } from './tool';

/** The tools of an agent that `remit worker` hosts. They act as the worker's identity, on one task only. */

export interface HostedTask {
  id: string;
  bus: BusAccess;
  note(kind: 'finding' | 'gap', text: string): Promise<void>;
}

const INSTRUCTIONS =
  'These tools act on the task that you were given. The worker that hosts you keeps its record, runs its checks and hands it in.';

/** `base` without these arguments, which always have these values. */
const withFixed = (base: Tool, fixed: Record<string, unknown>): Tool => ({
  ...base,
  input: z.strictObject(
    Object.fromEntries(Object.entries(base.input.shape).filter(([key]) => !(key in fixed))),
  ),
  run: (input, bus) => base.run({ ...input, ...fixed }, bus),
});

/** `base`, refused unless each id among its arguments belongs to the task or to one of its sub-tasks. */
const confined = (base: Tool, taskId: string): Tool => ({
  ...base,
  run: async (input, bus) => {
    const { call } = bus;
    const owners: Record<string, (id: string) => Promise<string | null>> = {
      task_id: async (id) => (await call('getTask', { id })).parent_task_id,
      contract_id: async (contract_id) => (await call('getContract', { contract_id })).parent_task_id,
      escalation_id: async (id) => (await call('getEscalation', { id })).task_id,
      approval_id: async (approval_id) => (await call('getApproval', { approval_id })).task_id,
    };
    for (const [name, ownerOf] of Object.entries(owners)) {
      for (const id of [input[name] ?? [], input[`${name}s`] ?? []].flat() as string[])
        if ((await ownerOf(id)) !== taskId)
          throw new RemitError('FORBIDDEN', `${quote(id)} is not a part of your task.`);
    }
    return base.run(input, bus);
  },
});

function toolsFor(task: HostedTask): Record<string, Tool> {
  const { find_agents, delegate, wait, steer_task, cancel_task, ask_human } = delegationTools;
  return {
    find_agents,
    delegate: withFixed(delegate, { parent_task_id: task.id, new_tree: undefined }),
    wait: confined(wait, task.id),
    steer_task: confined(steer_task, task.id),
    cancel_task: confined(cancel_task, task.id),
    answer_contract: confined(contractTools.answer_contract, task.id),
    ask_human: withFixed(ask_human, { task_id: task.id }),
    read_artifact: readingTools.read_artifact,
    read_more: confined(withFixed(readingTools.read_more, { ref: undefined }), task.id),
    note: tool({
      description:
        'Put a finding on record, or a gap: something that you left undone or unchecked. Your delegator gets the gaps with your result.',
      input: z.strictObject({ kind: z.enum(['finding', 'gap']), text: prose.max(20_000) }),
      run: async ({ kind, text }) => {
        await task.note(kind, text);
        return report({ noted: kind });
      },
    }),
  };
}

/** Serves one client, which speaks as it would on standard streams. */
export function serveTask(task: HostedTask, stream: Duplex): void {
  const transport = new StdioServerTransport(stream, stream);
  serveStdio(() => createServer(task.bus, toolsFor(task), INSTRUCTIONS), { transport });
}
