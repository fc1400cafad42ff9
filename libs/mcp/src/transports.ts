import type { IncomingMessage, ServerResponse } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { createServer } from './server';
import { StdioTransport } from './stdio-transport';
import type { Port } from './tool';

/** Answers one request of streamable HTTP, whose caller is known and whose body is read. */
export function serveHttp(
  port: Port,
  request: IncomingMessage,
  response: ServerResponse,
  body: unknown,
): Promise<void> {
  const handler = createMcpHandler(() => createServer(port));
  // The adapter would put the body through JSON.stringify, which refuses a bigint, so the body goes around it.
  const adapter = toNodeHandler({
    fetch: (asked, options) => handler.fetch(asked, { ...options, parsedBody: body }),
  });
  return adapter(request, response, null);
}

export function serveStandardStreams(port: Port): void {
  serveStdio(() => createServer(port), { transport: new StdioTransport() });
}
