import { type JSONRPCMessage, parseJSONRPCMessage, type Transport } from '@modelcontextprotocol/server';
import { parseJson } from '#protocol';
import { eachLine } from '#tlog';

/** MCP on standard input and output. The library's own transport rounds each number to a double. */
export class StdioTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onerror?: (error: Error) => void;
  onclose?: () => void;

  start(): Promise<void> {
    process.stdout.on('error', () => void this.close());
    void eachLine(process.stdin.setEncoding('utf8'), (line) => this.receive(line))
      .catch((error: Error) => this.onerror?.(error))
      .finally(() => this.onclose?.());
    return Promise.resolve();
  }

  send(message: JSONRPCMessage): Promise<void> {
    return new Promise((resolve, reject) =>
      process.stdout.write(`${JSON.stringify(message)}\n`, (error) => (error ? reject(error) : resolve())),
    );
  }

  close(): Promise<void> {
    process.stdin.destroy();
    return Promise.resolve();
  }

  private receive(line: string): void {
    try {
      this.onmessage?.(parseJSONRPCMessage(parseJson(line)));
    } catch (error) {
      this.onerror?.(error as Error);
    }
  }
}
