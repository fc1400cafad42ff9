import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { ClaimKeeper } from './claim-keeper';
import { createServer } from './server';
import { StdioTransport } from './stdio-transport';
import type { BusAccess } from './tool';

/** Answers one request of streamable HTTP, whose caller is known and whose body is read. */
export function serveHttp(
  bus: BusAccess,
  request: IncomingMessage,
  response: ServerResponse,
  body: unknown,
): Promise<void> {
  const handler = createMcpHandler(() => createServer(bus));
  // The adapter would put the body through JSON.stringify, which refuses a bigint, so the body goes around it.
  const adapter = toNodeHandler({
    fetch: (asked, options) => handler.fetch(asked, { ...options, parsedBody: body }),
  });
  return adapter(request, response, null);
}

/** Serves one session, which is an instance of its identity's pool. Resolves when its client has gone. */
export async function serveStandardStreams(
  bus: Pick<BusAccess, 'call' | 'download' | 'runApproved'>,
): Promise<void> {
  const member = { instance: `mcp-${randomUUID()}` };
  const claims = new ClaimKeeper(bus.call);
  const session: BusAccess = { ...bus, member, onClaim: (receipt) => claims.keep(receipt) };
  serveStdio(() => createServer(session), { transport: new StdioTransport() });
  await Promise.race([once(process.stdin, 'close'), once(process, 'SIGTERM'), once(process, 'SIGINT')]);
  await claims.release();
}
