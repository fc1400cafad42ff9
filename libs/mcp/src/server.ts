import {
  type CallToolResult,
  McpServer,
  ProtocolError,
  ProtocolErrorCode,
  type Tool as ListedTool,
} from '@modelcontextprotocol/server';
import { type AgentView, check, quote, RemitError, VERSION } from '#protocol';
import { approvalTools } from './approval-tools';
import { readLeniently, schemaOf } from './arguments';
import { contractTools } from './contract-tools';
import { delegationTools } from './delegation-tools';
import { INSTRUCTIONS, WORKING_GUIDE } from './guide';
import { mailTools } from './mail-tools';
import { readingTools } from './reading-tools';
import { explainRefusal } from './refusals';
import { errorResultOf, resultOf } from './results';
import { teamTools } from './team-tools';
import type { BusAccess, Tool } from './tool';

const TOOLS = { ...delegationTools, ...mailTools, ...contractTools, ...teamTools, ...readingTools };

function mayUse({ role, trust_level }: AgentView, { readOnly, forDelegators }: Tool): boolean {
  if (role === 'auditor') return readOnly === true;
  return !forDelegators || role === 'human' || trust_level >= 2;
}

function describe(name: string, { description, input, readOnly, destructive }: Tool): ListedTool {
  // With no annotations, a host takes a tool for destructive.
  const harmless = readOnly ? { readOnlyHint: true } : { destructiveHint: false, openWorldHint: false };
  const annotations = destructive ? undefined : harmless;
  return { name, description, inputSchema: schemaOf(input) as ListedTool['inputSchema'], annotations };
}

async function listTools(bus: BusAccess, tools: Record<string, Tool>): Promise<ListedTool[]> {
  // A host asks once, when it starts. If the bus is away then, too many tools are better than none.
  const me = await bus.call('whoami', {}).catch(() => undefined);
  return Object.entries(tools)
    .filter(([, tool]) => !me || mayUse(me.agent, tool))
    .map(([name, tool]) => describe(name, tool));
}

async function callTool(bus: BusAccess, tool: Tool, given: object): Promise<CallToolResult> {
  try {
    const input = check(tool.input, readLeniently(schemaOf(tool.input), given), 'INVALID_REQUEST');
    return resultOf(await tool.run(input, bus));
  } catch (error) {
    return errorResultOf(error instanceof RemitError ? explainRefusal(error) : String(error));
  }
}

/** An MCP server that acts on the bus as one identity. It keeps no state. */
export function createServer(
  bus: BusAccess,
  tools: Record<string, Tool> = { ...TOOLS, ...approvalTools(bus) },
  instructions = INSTRUCTIONS,
): McpServer {
  const mcp = new McpServer(
    { name: 'remit', version: VERSION },
    {
      instructions,
      capabilities: { tools: { listChanged: false }, prompts: { listChanged: false } },
    },
  );
  mcp.server.setRequestHandler('tools/list', async () => ({ tools: await listTools(bus, tools) }));
  // A tool that is not listed can still be called, so that the bus says why the identity may not use it.
  mcp.server.setRequestHandler('tools/call', ({ params: { name, arguments: given = {} } }) => {
    if (!Object.hasOwn(tools, name))
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool ${quote(name)}.`);
    return callTool(bus, tools[name] as Tool, given);
  });
  // The guide is about keeping a contract by hand.
  if (!('write_contract' in tools)) return mcp;
  mcp.registerPrompt(
    'working_guide',
    { description: 'How to take a task on the Remit bus, keep its contract and close it.' },
    () => ({ messages: [{ role: 'user', content: { type: 'text', text: WORKING_GUIDE } }] }),
  );
  return mcp;
}
