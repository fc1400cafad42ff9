import { Command, InvalidArgumentError } from 'commander';
import type { UpOptions } from '../hosting/up';
import { integer } from '../options';

function port(text: string): number {
  if (integer(text) > 65_535) throw new InvalidArgumentError('It must be a port, 65535 at most.');
  return integer(text);
}

export const command = (): Command =>
  new Command('up')
    .description('start NATS, Redis and every service on this machine')
    .option('--data <dir>', 'where to keep data, secrets and logs', '.remit')
    .option('--port <n>', 'for HTTP and WebSocket; 0 for any (default: the first free from 8080)', port)
    .option('--nats-port <n>', 'for NATS; 0 for any (default: the first free from 4222)', port)
    .option('--demo', 'also show a worker and a verifier on a task; needs git, and no model')
    .addHelpText(
      'after',
      `
Ctrl-C stops everything, and the next start finds the same data.
REMIT_* settings in the environment apply.

Examples:
  remit up --demo
  REMIT_RATE_LIMIT=1000 remit up --data /tmp/trial --port 9000`,
    )
    .action(async (options: UpOptions) => {
      const { up } = await import('../hosting/up.js');
      await up(options);
    });
