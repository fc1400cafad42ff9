import { randomBytes, randomUUID } from 'node:crypto';
import { connect } from '#sdk';
import type { BenchBus } from '../bench-bus';
import { a2aCaller, startWorker, mcpCaller } from '../interop';
import { medianMs } from '../timing';
import { taskFor } from '../workload';
import { LARGE_TEXT } from './wide-cases';

export interface Row {
  operation: string;
  size?: string;
  /** The median, in ms, by door. */
  taken: Record<string, number>;
}

const LARGE_FILE_BYTES = 50 * 1024 ** 2;

/** What is not an operation of every door: file transfers, A2A's methods and MCP's tools. */
export async function timeInterop(bus: BenchBus, samples: number): Promise<Row[]> {
  const rows: Row[] = [];
  const time = async (
    door: string,
    operation: string,
    size: string,
    action: (run: number) => unknown,
  ): Promise<void> => void rows.push({ operation, size, taken: { [door]: await medianMs(samples, action) } });
  const caller = await bus.register('visitor', { signed: false, trust_level: 2 });
  await startWorker(bus, 'host');

  const { artifacts } = await connect(caller);
  for (const [size, bytes] of [
    ['1 KB', 1000],
    ['50 MiB', LARGE_FILE_BYTES],
  ] as const) {
    const files = Array.from({ length: samples }, () => randomBytes(bytes));
    const hashes: string[] = [];
    await time('SDK', 'uploadArtifact', size, async (run) =>
      hashes.push((await artifacts.put(files[run] as Buffer)).sha256),
    );
    await time('SDK', 'downloadArtifact', size, (run) => artifacts.get(hashes[run] as string));
  }

  const a2a = await a2aCaller(caller, 'host');
  const mcp = await mcpCaller(caller);
  for (const [size, description] of [
    ['600 bytes', taskFor('')],
    ['400 KB', LARGE_TEXT],
  ] as const) {
    const { id } = await a2a.send(randomUUID(), description);
    await time('A2A', 'SendMessage to its result', size, () => a2a.send(randomUUID(), description));
    await time('A2A', 'GetTask', size, () => a2a.getTask(id));
    await time('MCP', 'delegate to its result', size, () => mcp('delegate', { to: 'host', description }));
    await time('MCP', 'send_message', size, () => mcp('send_message', { to: 'leaf', body: description }));
  }
  await time('A2A', 'ListTasks', 'half of them 400 KB', () => a2a.listTasks());
  await time('MCP', 'find_agents', '1,000 agents', () => mcp('find_agents', { search: 'x' }));
  return rows;
}
