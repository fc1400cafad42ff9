import type { Command } from 'commander';
import type { CallOperation } from '#protocol/calls';
import { Artifacts } from '#sdk/artifacts';
import { action, clientCommand, examples } from '../session';

export function command(): Command {
  return clientCommand('mcp', 'serve the MCP tools on standard input and output, as one identity')
    .addHelpText('after', examples('claude mcp add remit -- remit mcp --creds "$PWD/coder.creds.json"'))
    .action(
      action(async ({ client }) => {
        const { serveStandardStreams } = await import('#mcp');
        const artifacts = new Artifacts(client.credentials);
        const { runApproved } = await import('#sdk/contracts/command-runner');
        const call: CallOperation = (operation, params, options) => client.call(operation, params, options);
        await serveStandardStreams({
          call,
          runApproved: async (id) =>
            (await runApproved(call, id, { artifacts })).ran.map(({ output }) => output).join('\n'),
          download: (sha256) => Promise.resolve(artifacts.stream(sha256)),
        });
        // A long poll that is still open would take mail for a client that has gone.
        process.stdout.write('', () => process.exit());
      }),
    );
}
