import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import type { HostedTask } from '#mcp';
import type { ToolServerAddress } from '../agents/hosted-agent';
import { temporaryFolder } from '../processes/watchdog';

const MAX_CLIENTS = 32;

export interface ToolServer extends ToolServerAddress {
  close(): Promise<void>;
}

/** Serves one task's MCP tools on a Unix socket, for as long as the task runs. */
export async function startToolServer(
  task: HostedTask,
  onError: (error: unknown) => void,
): Promise<ToolServer> {
  const folder = temporaryFolder();
  const [socketFile, configFile] = [join(folder.path, 'tools.sock'), join(folder.path, 'mcp.json')];
  const launch = { command: process.execPath, args: [join(__dirname, 'bridge-main.js'), socketFile] };
  const clients = new Set<Socket>();
  const server = createServer((socket) => {
    clients.add(socket);
    socket.on('error', () => socket.destroy()).on('close', () => clients.delete(socket));
    // Most commands never ask for tools, and the library is slow to load.
    import('#mcp').then(({ serveTask }) => serveTask(task, socket)).catch(onError);
  });
  server.maxConnections = MAX_CLIENTS;
  const close = (): Promise<void> => {
    server.close();
    for (const socket of clients) socket.destroy();
    return folder.remove();
  };
  try {
    await once(server.listen(socketFile), 'listening');
    await writeFile(configFile, JSON.stringify({ mcpServers: { remit: launch } }));
  } catch (error) {
    await close();
    throw error;
  }
  return { ...launch, configFile, close };
}
