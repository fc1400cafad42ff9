import { connect } from 'node:net';

/** What a hosted agent starts as its MCP server. It holds no credentials, and only relays to the worker. */

const socket = connect(process.argv[2] as string);
socket.on('error', (error) => {
  process.stderr.write(`The task is over, or its worker has gone: ${error.message}\n`);
  process.exitCode = 1;
});
socket.on('close', () => process.stdin.destroy());
process.stdin.pipe(socket).pipe(process.stdout);
