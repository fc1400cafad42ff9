import { type CallToolResult, McpServer } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { type ErrorCode, RemitError, roundTypedNumbers, VERSION } from '#protocol';
import { contractTools } from './contract-tools';
import { delegationTools } from './delegation-tools';
import { INSTRUCTIONS, WORKING_GUIDE } from './guide';
import { mailTools } from './mail-tools';
import type { BusAccess, Tool } from './tool';

const TOOLS = { ...delegationTools, ...mailTools, ...contractTools };

/** The bus's own messages speak of HTTP. These say the way out in tools. */
const REPAIRS: Partial<Record<ErrorCode, string>> = {
  UNKNOWN_RECIPIENT: 'Call find_agents for the ids that exist.',
  CONTRACT_NOT_FINALIZED:
    'Call finalize_contract with your evidence and the result; it answers the task too.',
  CONTRACT_REJECTED: 'Nothing was changed. Mend each problem and call again.',
  CHILDREN_OPEN: 'Call wait or cancel_task for each open sub-task first.',
  INSTRUCTION_UNREAD: 'Call receive with {"take_task":false}, follow the instruction, then call this again.',
  PARENT_REQUIRED: 'Pass parent_task_id to delegate.',
  TASK_EXISTS: 'If it is yours, call wait with its task_id.',
  LEASE_LOST: 'Call receive: the task comes again with its new turn.',
  BAD_SIGNATURE:
    'No argument can mend this. Tell your operator to connect you with `remit mcp`, which signs.',
  TOO_LARGE: 'If you have a shell, `remit artifact put FILE` prints a url to send instead.',
  UNAVAILABLE: 'Make the same call again in a moment.',
};

function refusal({ code, message, details = [] }: RemitError): CallToolResult {
  const more = details
    .filter((each) => !message.includes(each.message))
    .map((each) => `- ${each.code}: ${each.message}`);
  const text = [`${code}: ${message}`, ...more, REPAIRS[code]].filter(Boolean).join('\n');
  return { isError: true, content: [{ type: 'text', text }] };
}

/** An MCP server that acts on the bus as one identity. It keeps no state. */
export function createServer(
  bus: BusAccess,
  tools: Record<string, Tool> = TOOLS,
  instructions = INSTRUCTIONS,
): McpServer {
  const server = new McpServer(
    { name: 'remit', version: VERSION },
    {
      instructions,
      capabilities: { tools: { listChanged: false }, prompts: { listChanged: false } },
    },
  );
  for (const [name, tool] of Object.entries(tools)) {
    const { description, readOnly = false } = tool;
    const inputSchema = z.preprocess((input) => roundTypedNumbers(tool.input, input), tool.input);
    const annotations = {
      readOnlyHint: readOnly,
      destructiveHint: name === 'cancel_task',
      openWorldHint: false,
    };
    server.registerTool(name, { description, inputSchema, annotations }, async (input) => {
      try {
        return { content: [{ type: 'text', text: await tool.run(input, bus) }] };
      } catch (error) {
        if (error instanceof RemitError) return refusal(error);
        throw error;
      }
    });
  }
  // The guide is about keeping a contract by hand.
  if (!('write_contract' in tools)) return server;
  server.registerPrompt(
    'working_guide',
    { description: 'How to take a task on the Remit bus, keep its contract and close it.' },
    () => ({ messages: [{ role: 'user', content: { type: 'text', text: WORKING_GUIDE } }] }),
  );
  return server;
}
